import { GiB, MiB } from '@softmetal/contracts';
import type { Libvirt, PoolRef } from '@softmetal/libvirt';
import { poolOf, poolXml, volumeXml, type WantedVolume } from '../definitions/storage';
import { Fault } from './fault';

/** Pools and volumes, for the length of one pass: each pool is checked once. */
export class Storage {
  private readonly pools = new Map<string, Promise<PoolRef>>();

  /** With `rescan`, files that came or went behind libvirt's back are noticed. */
  constructor(
    private readonly libvirt: Libvirt,
    private readonly options: { rescan: boolean },
  ) {}

  pool(folder: string): Promise<PoolRef> {
    const { name } = poolOf(folder);
    const pool = this.pools.get(name) ?? this.ensurePool(folder);
    this.pools.set(name, pool);
    return pool;
  }

  /** What is free, plus what our volumes take: the planner subtracts their full sizes. */
  async roomGiB(folder: string): Promise<number> {
    const pool = await this.pool(folder);
    let bytes = (await this.libvirt.pools.getInfo(pool)).availableBytes;
    for (const volume of await this.libvirt.pools.listVolumes(pool)) {
      bytes += (await this.libvirt.volumes.getInfo(volume)).allocationBytes;
    }
    return Math.floor(bytes / GiB);
  }

  /** For a disk that may hold data: if it has vanished, a blank one must not take its place. */
  async expect({ folder, name, path }: WantedVolume): Promise<void> {
    if (await this.libvirt.volumes.lookupByName(await this.pool(folder), name)) return;
    throw new Fault(
      'DiskMissing',
      `its disk ${path} has vanished: restore the file, or remove the machine and add it again`,
    );
  }

  async create(wanted: WantedVolume): Promise<void> {
    const { volumes } = this.libvirt;
    const pool = await this.pool(wanted.folder);
    const existing = await volumes.lookupByName(pool, wanted.name);
    if (existing) {
      // Less than any disk can be: qemu-img was cut short before it wrote the header.
      if ((await volumes.getInfo(existing)).capacityBytes >= MiB) return;
      await volumes.delete(existing);
    }
    await volumes.createXml(pool, volumeXml(wanted));
  }

  async remove({ folder, name }: WantedVolume): Promise<void> {
    // A pool that never came to be holds nothing, and must not block the removal.
    if (!(await this.libvirt.pools.lookupByName(poolOf(folder).name))) return;
    const volume = await this.libvirt.volumes.lookupByName(await this.pool(folder), name);
    if (volume) await this.libvirt.volumes.delete(volume);
  }

  private async ensurePool(folder: string): Promise<PoolRef> {
    const { pools } = this.libvirt;
    const wanted = poolOf(folder);
    const pool = (await pools.lookupByName(wanted.name)) ?? (await pools.define(poolXml(folder)));
    if (pool.uuid !== wanted.uuid) {
      throw new Fault('NameTaken', `a storage pool called ${pool.name} exists, and is not ours`);
    }
    if ((await pools.getInfo(pool)).state !== 'running') {
      try {
        await pools.build(pool);
        await pools.create(pool);
      } catch (error) {
        await pools.undefine(pool);
        throw error;
      }
    } else if (this.options.rescan) {
      await pools.refresh(pool);
    }
    if (!(await pools.getAutostart(pool))) await pools.setAutostart(pool, true);
    return pool;
  }
}
