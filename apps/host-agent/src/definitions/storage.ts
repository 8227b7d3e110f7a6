import { posix } from 'node:path';
import { v5 as uuidFromName } from 'uuid';
import { domainName, mebibytes, MiB } from '@softmetal/contracts';
import { buildXml, type PoolRef } from '@softmetal/libvirt';
import type { Assignment } from '../placement/assignments';
import { digest } from './digest';

export interface WantedVolume {
  folder: string;
  name: string;
  path: string;
  capacityBytes: number;
  sparse: boolean;
}

/** A pool has no <metadata>, so its mark is its UUID, which follows from its folder. */
export function poolOf(folder: string): PoolRef {
  const path = posix.resolve(folder);
  return {
    name: `softmetal-${digest(path).slice(0, 8)}`,
    uuid: uuidFromName(`https://softmetal.dev/pool${path}`, uuidFromName.URL),
  };
}

export function poolXml(folder: string): string {
  const target = { path: posix.resolve(folder) };
  return buildXml({ pool: { '@type': 'dir', ...poolOf(folder), target } });
}

/** Names hold part of the UUID, so that a machine never finds the disk of an earlier namesake. */
export function volumesOf({ fleet, machine, shape }: Assignment, poolDir: string): WantedVolume[] {
  const domain = domainName({ namespace: fleet.namespace, name: machine.name });
  return shape.disks.map(({ size, sparse, folder = poolDir }, index) => {
    const name = `${domain}-${machine.uuid.slice(0, 8)}-${index}.qcow2`;
    const path = posix.join(folder, name);
    return { folder, name, path, capacityBytes: mebibytes(size) * MiB, sparse };
  });
}

export function volumeXml({ name, capacityBytes, sparse }: WantedVolume): string {
  return buildXml({
    volume: {
      name,
      capacity: capacityBytes,
      allocation: sparse ? 0 : capacityBytes,
      target: { format: { '@type': 'qcow2' }, compat: '1.1' },
    },
  });
}
