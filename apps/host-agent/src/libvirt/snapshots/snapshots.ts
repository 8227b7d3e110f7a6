/**
 * A snapshot is a copy of each of a machine's files, beside its disks. A restored disk is a new, empty
 * layer over its copy, so a restore takes the same time whatever the disk holds.
 */
import { posix } from 'node:path';
import pLimit from 'p-limit';
import { formatMebibytes, GiB, MiB } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import {
  buildXml,
  ErrorCode,
  isLibvirtError,
  type Libvirt,
  LibvirtError,
  parseXml,
  type PoolRef,
  type VolumeRef,
} from '@softmetal/libvirt';
import { type HostBackend, OperationError, type SavedFiles } from '../../backend';
import type { Assignment } from '../../placement/assignments';
import type { Storage } from '../converge/storage';
import type { Volumes } from '../converge/volumes';
import { domainRefOf } from '../definitions/domain';
import { diskXml, isMachineDisk, type MachineVolumes, volumesOf } from '../definitions/storage';
import type { Ledger } from '../ledger';
import { inPlace, statePlacesOf } from './state-files';

/** A copy's name is the machine's prefix, this, the snapshot's ID, a dash, and what it is a copy of. */
const MARK = 'snapshot-';

/** One machine is saved at a time, so that each finds the room that the others have left. */
const oneAtATime = pLimit(1);

interface Found {
  pool: PoolRef;
  volume: VolumeRef;
  /** Its name, without the machine's prefix. */
  rest: string;
}

export class Snapshots {
  constructor(
    private readonly libvirt: Libvirt,
    private readonly parts: {
      storage: Storage;
      volumes: Volumes;
      ledger: Ledger;
      settings: { poolDir: string; diskOvercommit: number };
    },
  ) {}

  save(
    ...[target, { snapshot, mediaDirs }]: Parameters<HostBackend['saveFiles']>
  ): Promise<SavedFiles> {
    return oneAtATime(async () => {
      const { libvirt } = this;
      const { poolDir, wanted } = this.placeOf(target);
      const start = `${MARK}${snapshot}-`;
      const own = await this.list(poolDir, wanted);
      // These are from an attempt that was cut short.
      for (const { volume } of own.filter(({ rest }) => rest.startsWith(start)))
        await libvirt.volumes.delete(volume);
      const disks = own.filter(({ volume }) => isMachineDisk(volume.name));
      const lost = wanted.disks.find(
        ({ name }) => !disks.some(({ volume }) => volume.name === name),
      );
      if (lost) throw new OperationError(`its disk ${lost.path} is missing`);
      await this.requireRoom(disks);

      const copies: VolumeRef[] = [];
      const copy = async (volume: VolumeRef, pool: PoolRef, rest: string): Promise<void> => {
        copies.push(await this.copy(volume, pool, wanted.prefix + start + rest).catch(asFinal));
      };
      for (const { volume, pool, rest } of disks) await copy(volume, pool, rest);
      const home = await this.parts.storage.pool(poolDir);
      for (const place of await statePlacesOf(libvirt, domainRefOf(target), mediaDirs)) {
        await inPlace(libvirt, place, async (_pool, files) => {
          for (const file of files)
            await copy(file, home, `${place.key}-${file.name.slice(place.stem.length)}`);
        });
      }
      const sizes = await Promise.all(copies.map((each) => libvirt.volumes.getInfo(each)));
      return {
        files: copies.length,
        bytes: sizes.reduce((sum, size) => sum + size.allocationBytes, 0),
      };
    });
  }

  async reset(
    ...[target, { from, mediaDirs }]: Parameters<HostBackend['resetFiles']>
  ): Promise<void> {
    const { libvirt } = this;
    const { poolDir, wanted } = this.placeOf(target);
    const own = await this.list(poolDir, wanted);
    const start = from && `${MARK}${from.snapshot}-`;
    const copies = own.flatMap((each) =>
      start && each.rest.startsWith(start) ? { ...each, rest: each.rest.slice(start.length) } : [],
    );
    if (from && copies.length !== from.files) {
      throw new OperationError(
        `${copies.length} of the ${from.files} files of its snapshot are left, so nothing was changed`,
      );
    }

    for (const { volume } of own)
      if (isMachineDisk(volume.name)) await libvirt.volumes.delete(volume);
    const layers = new Set<string>();
    for (const { pool, volume, rest } of copies) {
      const name = wanted.prefix + rest;
      if (!isMachineDisk(name)) continue;
      const { capacityBytes: saved } = await libvirt.volumes.getInfo(volume);
      // A disk that has grown since keeps its new size.
      const capacityBytes = Math.max(
        saved,
        wanted.disks.find((disk) => disk.name === name)?.capacityBytes ?? 0,
      );
      const base = { path: volume.key, format: 'qcow2', capacityBytes } as const;
      await libvirt.volumes.createXml(pool, diskXml({ name, capacityBytes, sparse: true }, base));
      layers.add(name);
    }
    for (const disk of wanted.disks)
      if (!layers.has(disk.name)) await this.parts.volumes.create(disk);
    if (!from) await this.parts.volumes.ensureSeeds(target, wanted, { isNew: true });

    // libvirt makes the files that are missing from their templates, at the next start.
    for (const place of await statePlacesOf(libvirt, domainRefOf(target), mediaDirs)) {
      await inPlace(libvirt, place, async (pool, files) => {
        for (const file of files) await libvirt.volumes.delete(file);
        for (const { volume, rest } of copies.filter(({ rest }) =>
          rest.startsWith(`${place.key}-`),
        ))
          await this.copy(volume, pool, place.stem + rest.slice(place.key.length + 1));
      });
    }
  }

  /**
   * Removes the copies of the snapshots that the fleet no longer has. The backing file of a
   * restored disk stays until that disk is replaced. Returns whether it has removed any.
   */
  async removeDropped(target: Assignment): Promise<boolean> {
    const { snapshots } = target.fleet;
    if (!snapshots) return false;
    const { poolDir, wanted } = this.placeOf(target);
    const own = await this.list(poolDir, wanted, { isShared: true });
    const dropped = own.filter(
      ({ rest }) =>
        rest.startsWith(MARK) && !snapshots.some(({ id }) => rest.startsWith(`${MARK}${id}-`)),
    );
    if (dropped.length === 0) return false;
    const disks = own.filter(({ volume }) => isMachineDisk(volume.name));
    const bases = await Promise.all(disks.map(({ volume }) => this.baseOf(volume)));
    const unused = dropped.filter(({ volume }) => !bases.includes(volume.key));
    for (const { volume } of unused) await this.libvirt.volumes.delete(volume);
    return unused.length > 0;
  }

  private placeOf(target: Assignment): { poolDir: string; wanted: MachineVolumes } {
    const { poolDir } = this.parts.ledger.machines.get(target.machine.uuid) ?? this.parts.settings;
    return { poolDir, wanted: volumesOf(target, poolDir) };
  }

  /** Every volume of the machine. A shared listing is the one from the start of the pass. */
  private async list(
    poolDir: string,
    { prefix, disks }: MachineVolumes,
    { isShared = false } = {},
  ): Promise<Found[]> {
    const { storage } = this.parts;
    const found: Found[] = [];
    for (const folder of new Set(
      [poolDir, ...disks.map(({ folder }) => folder)].map((each) => posix.resolve(each)),
    )) {
      const pool = await storage.pool(folder);
      const all = isShared
        ? (await storage.listing(folder)).values()
        : await this.libvirt.pools.listVolumes(pool);
      for (const volume of all)
        if (volume.name.startsWith(prefix))
          found.push({ pool, volume, rest: volume.name.slice(prefix.length) });
    }
    return found;
  }

  private async baseOf(volume: VolumeRef): Promise<string | undefined> {
    return parseXml(await this.libvirt.volumes.getXml(volume))
      .child('backingStore')
      ?.child('path')?.text;
  }

  /** The copy has the format and the owner of the original, and depends on no other file. */
  private async copy(volume: VolumeRef, pool: PoolRef, name: string): Promise<VolumeRef> {
    const { volumes } = this.libvirt;
    const original = parseXml(await volumes.getXml(volume));
    const old = original.child('target');
    const type = old?.child('format')?.attribute('type') === 'qcow2' ? 'qcow2' : 'raw';
    const permissions = Object.fromEntries(
      ['mode', 'owner', 'group'].map((field) => [
        field,
        old?.child('permissions')?.child(field)?.text,
      ]),
    );
    const target = {
      format: { '@type': type },
      permissions,
      compat: type === 'qcow2' ? '1.1' : undefined,
    };
    const capacity = original.child('capacity')?.text;
    return volumes.copy(
      pool,
      buildXml({ volume: { name, capacity, allocation: 0, target } }),
      volume,
    );
  }

  /** A snapshot may not take the room that the planner has promised to machines' disks. */
  private async requireRoom(disks: Found[]): Promise<void> {
    const { pools, volumes } = this.libvirt;
    const { storage, ledger, settings } = this.parts;
    const home = await storage.pool(settings.poolDir);
    let neededBytes = 0;
    for (const { volume } of disks.filter(({ pool }) => pool.uuid === home.uuid)) {
      const [{ capacityBytes, allocationBytes }, path] = [
        await volumes.getInfo(volume),
        await this.baseOf(volume),
      ];
      const pool = path && (await pools.lookupByFolder(posix.dirname(path)));
      const base = pool && (await volumes.lookupByName(pool, posix.basename(path)));
      const baseBytes = base ? (await volumes.getInfo(base)).allocationBytes : 0;
      neededBytes += Math.min(capacityBytes, allocationBytes + baseBytes);
    }
    const promised = [...ledger.machines.values()]
      .flatMap(({ diskBytes }) => diskBytes)
      .reduce((a, b) => a + b, 0);
    const freeBytes =
      (await storage.roomGiB(settings.poolDir)) * GiB - promised / settings.diskOvercommit;
    if (neededBytes === 0 || neededBytes <= freeBytes) return;
    const size = (bytes: number) => formatMebibytes(Math.max(0, Math.ceil(bytes / MiB)));
    throw new OperationError(
      `its snapshot needs up to ${size(neededBytes)}, and ${settings.poolDir} has ${size(freeBytes)} that no disk has been promised`,
    );
  }
}

/** A copy that libvirt refuses, as on a full disk, fails for good. Only a busy pool is worth a retry. */
function asFinal(error: unknown): never {
  const isFinal =
    error instanceof LibvirtError && !isLibvirtError(error, ErrorCode.operationInvalid);
  throw isFinal ? new OperationError(messageOf(error)) : error;
}
