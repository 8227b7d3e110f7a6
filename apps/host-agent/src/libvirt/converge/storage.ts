import { Readable } from 'node:stream';
import { GiB } from '@softmetal/contracts';
import {
  diskPoolOf,
  ErrorCode,
  type Libvirt,
  type PoolRef,
  unlessMissing,
  type VolumeRef,
} from '@softmetal/libvirt';
import { fileXml, plannedVolumes, poolXml } from '../definitions/storage';
import { MachineError } from './errors';

export type Content = Buffer | { sizeBytes: number; open: () => Readable };

/** The gateway may delete a RAID volume just after we have listed it. */
const unlessDeleted = <T>(call: (volume: VolumeRef) => Promise<T>) =>
  unlessMissing(ErrorCode.noVolume, call);

/** Gives access to pools and volumes during one pass, and checks each pool only once. */
export class Storage {
  private readonly pools = new Map<string, Promise<PoolRef>>();

  private readonly listings = new Map<string, Promise<Map<string, VolumeRef>>>();

  /** With `rescan`, libvirt looks for files that were added or removed without it. */
  constructor(
    private readonly libvirt: Libvirt,
    readonly options: { rescan: boolean },
  ) {}

  pool(folder: string): Promise<PoolRef> {
    const { name } = diskPoolOf(folder);
    const pool = this.pools.get(name) ?? this.ensurePool(folder);
    this.pools.set(name, pool);
    return pool;
  }

  /**
   * Returns the free space plus what our volumes take, because the planner subtracts their full
   * sizes.
   */
  async roomGiB(folder: string): Promise<number> {
    const pool = await this.pool(folder);
    let bytes = (await this.libvirt.pools.getInfo(pool)).availableBytes;
    const disks = plannedVolumes(await this.libvirt.pools.listVolumes(pool));
    const infoOf = unlessDeleted((disk) => this.libvirt.volumes.getInfo(disk));
    for (const disk of disks) bytes += (await infoOf(disk))?.allocationBytes ?? 0;
    return Math.floor(bytes / GiB);
  }

  async find(folder: string, name: string): Promise<VolumeRef | undefined> {
    return this.libvirt.volumes.lookupByName(await this.pool(folder), name);
  }

  /** The volumes that are older than this pass, by name. All machines share one listing. */
  listing(folder: string): Promise<ReadonlyMap<string, VolumeRef>> {
    const listing =
      this.listings.get(folder) ??
      this.pool(folder)
        .then((pool) => this.libvirt.pools.listVolumes(pool))
        .then((volumes) => new Map(volumes.map((volume) => [volume.name, volume])));
    this.listings.set(folder, listing);
    return listing;
  }

  /** Makes a volume with this content, in place of any with its name. libvirt does the writing. */
  async write(folder: string, name: string, content: Content): Promise<void> {
    const { volumes } = this.libvirt;
    const { sizeBytes, open } = Buffer.isBuffer(content)
      ? { sizeBytes: content.length, open: () => Readable.from(content) }
      : content;
    const stale = await this.find(folder, name);
    if (stale) await volumes.delete(stale);
    const volume = await volumes.createXml(await this.pool(folder), fileXml(name, sizeBytes));
    if (sizeBytes > 0) await volumes.upload(volume, open());
  }

  async removeAll(folder: string, prefix: string): Promise<void> {
    const { pools, volumes } = this.libvirt;
    // A pool that was never made holds nothing, and must not block the removal.
    if (!(await pools.lookupByName(diskPoolOf(folder).name))) return;
    for (const volume of await pools.listVolumes(await this.pool(folder))) {
      if (volume.name.startsWith(prefix)) await unlessDeleted(volumes.delete)(volume);
    }
  }

  /** Undefines a pool of ours that is empty. Its folder stays, because it may be the user's. */
  async removePoolIfEmpty(folder: string): Promise<void> {
    const { pools } = this.libvirt;
    const wanted = diskPoolOf(folder);
    if ((await pools.lookupByName(wanted.name))?.uuid !== wanted.uuid) return;
    const pool = await this.pool(folder);
    if ((await pools.listVolumes(pool)).length > 0) return;
    this.pools.delete(pool.name);
    await pools.destroy(pool);
    await pools.undefine(pool);
  }

  private async ensurePool(folder: string): Promise<PoolRef> {
    const { pools } = this.libvirt;
    const wanted = diskPoolOf(folder);
    const existing = await pools.lookupByName(wanted.name);
    const pool = existing ?? (await pools.define(poolXml(folder)));
    if (pool.uuid !== wanted.uuid) {
      throw new MachineError(
        'NameTaken',
        `a storage pool called ${pool.name} exists, and is not ours`,
      );
    }
    if ((await pools.getInfo(pool)).state !== 'running') {
      try {
        await pools.build(pool);
        await pools.create(pool);
      } catch (error) {
        // A pool that ran before stays defined, so that its disks are not reported as removed.
        if (!existing || !(await pools.getAutostart(pool))) await pools.undefine(pool);
        throw error;
      }
    } else if (this.options.rescan) {
      // libvirt refuses while a volume is being made. The next rescan tries again.
      await pools.refresh(pool).catch(() => undefined);
    }
    if (!(await pools.getAutostart(pool))) await pools.setAutostart(pool, true);
    return pool;
  }
}
