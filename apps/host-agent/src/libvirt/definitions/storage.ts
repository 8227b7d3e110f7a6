import { posix } from 'node:path';
import {
  type Disk,
  diskSerial,
  diskVolumeName,
  mebibytes,
  MiB,
  volumePrefix,
} from '@softmetal/contracts';
import { buildXml, diskPoolOf, raidDrivesOf } from '@softmetal/libvirt';
import type { Assignment } from '../../placement/assignments';

export interface VolumePlace {
  folder: string;
  name: string;
  path: string;
}

export interface WantedDisk extends VolumePlace, Omit<Disk, 'size' | 'folder'> {
  serial: string;
  /** Such as vda. */
  target: string;
  /** 0 for a disk that takes its image's size. */
  capacityBytes: number;
}

export interface MachineVolumes {
  /** The prefix of these volumes' names, which no other machine has. */
  prefix: string;
  disks: WantedDisk[];
  ignition: VolumePlace | undefined;
  cloudInit: VolumePlace | undefined;
}

/** What a disk is cloned from. */
export interface Base {
  path: string;
  format: 'qcow2' | 'raw';
  capacityBytes: number;
}

export function poolXml(folder: string): string {
  const target = { path: posix.resolve(folder) };
  return buildXml({ pool: { '@type': 'dir', ...diskPoolOf(folder), target } });
}

/** Such a disk is a PCI device of its own. */
export const isOnPci = ({ bus }: Pick<Disk, 'bus'>): boolean => bus === 'virtio' || bus === 'nvme';

const letterOf = (index: number): string => String.fromCharCode('a'.charCodeAt(0) + index);
const indexOf = (target: string): number => target.charCodeAt(2) - 'a'.charCodeAt(0);

/**
 * Names contain part of the UUID, so that a machine never finds the disk of an earlier one with its
 * name.
 */
export function volumesOf({ fleet, machine, shape }: Assignment, poolDir: string): MachineVolumes {
  const owner = { namespace: fleet.namespace, name: machine.name, uuid: machine.uuid };
  const prefix = volumePrefix(owner);
  const place = (name: string, folder = poolDir): VolumePlace => ({
    folder,
    name,
    path: posix.join(folder, name),
  });
  return {
    prefix,
    disks: shape.disks.map(({ size, folder, ...disk }, index) => ({
      ...disk,
      ...place(diskVolumeName(owner, index), folder),
      serial: disk.serial ?? diskSerial(machine.uuid, index),
      target: (isOnPci(disk) ? 'vd' : 'sd') + letterOf(index),
      capacityBytes: size ? mebibytes(size) * MiB : 0,
    })),
    ignition:
      (shape.ignition ?? shape.ignitionVolume) === undefined
        ? undefined
        : place(`${prefix}ignition.json`),
    cloudInit: shape.cloudInit && place(`${prefix}cidata.iso`),
  };
}

const DISK_NAME = /^(.*_[0-9a-f]{8}_)\d+\.qcow2(\.raid-.+)?$/;

/** A RAID volume counts too, because its name starts with that of a disk. */
export const isMachineDisk = (name: string): boolean => DISK_NAME.test(name);

/**
 * Of a pool's volumes, returns those that grow into the room which the planner has set aside for
 * machines' disks. A RAID volume takes over the room of its drives, so their old data counts as used.
 */
export function plannedVolumes<Volume extends { name: string }>(volumes: Volume[]): Volume[] {
  const hidden = new Set(
    volumes.flatMap(({ name }) =>
      raidDrivesOf(name).map((target) => `${DISK_NAME.exec(name)?.[1]}${indexOf(target)}.qcow2`),
    ),
  );
  return volumes.filter(({ name }) => isMachineDisk(name) && !hidden.has(name));
}

export function diskXml(
  { name, capacityBytes, sparse }: Pick<WantedDisk, 'name' | 'capacityBytes' | 'sparse'>,
  base: Base | undefined,
): string {
  return buildXml({
    volume: {
      name,
      capacity: capacityBytes,
      allocation: sparse ? 0 : capacityBytes,
      target: { format: { '@type': 'qcow2' }, compat: '1.1' },
      backingStore: base && { path: base.path, format: { '@type': base.format } },
    },
  });
}

export function fileXml(name: string, sizeBytes: number): string {
  const target = { format: { '@type': 'raw' } };
  return buildXml({ volume: { name, capacity: sizeBytes, allocation: 0, target } });
}
