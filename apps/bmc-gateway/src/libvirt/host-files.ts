import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { finished, pipeline } from 'node:stream/promises';
import {
  buildXml,
  ErrorCode,
  type Libvirt,
  type PoolRef,
  raidVolumeName,
  readDomain,
  unlessMissing,
  type VolumeRef,
} from '@softmetal/libvirt';
import type { SecureBootKeys } from '../bmc/bios';
import { MediaError } from '../bmc/errors';
import type { ImageSlot, ImageSource, MachineFiles } from '../bmc/media';
import { HEAD_BYTES, kindOf, withDownload } from '../media/download';
import { efiDisk, MAX_PROGRAM_BYTES, PROGRAM_OFFSET } from '../media/efi-disk';
import type { MediaSettings } from '../media/settings';
import { imagesInUse, localFile, orUnavailable, type MediaPool } from './media-pool';
import { copyOf, SHARED_PREFIX } from './shared-images';

const IMAGE_SUFFIX = '.img';
/** How many chunks of 64 KiB are read ahead, so that the download continues during a write. */
const CHUNKS_AHEAD = 32;
/** libvirt raises no event when a snapshot or saved memory is deleted. */
const RECHECK_MS = 10_000;

/** How the name of an unshared image for this slot starts. Nothing in a name comes from a client. */
const imagePrefix = (uuid: string, slot: ImageSlot): string => `${uuid}-${slot}-`;

/** Whether this is one of the machine's own CD images, or a shared one. */
export const isDiscOf = (uuid: string, path: string): boolean =>
  [imagePrefix(uuid, 'cd'), SHARED_PREFIX].some((start) => posix.basename(path).startsWith(start));

/**
 * One machine's images, RAID volumes and UEFI variables. In the media folder, each file's name starts
 * with the machine's UUID. A shared CD is the exception: only the machine's claim on it has the UUID.
 */
export class HostFiles implements MachineFiles {
  /** The names of images that the BMC no longer wants, and that libvirt still needs. */
  readonly #retained = new Set<string>();
  #recheck: NodeJS.Timeout | undefined;

  constructor(
    private readonly uuid: string,
    private readonly libvirt: Libvirt,
    private readonly pool: MediaPool,
    private readonly settings: MediaSettings,
  ) {}

  async fetch(slot: ImageSlot, source: ImageSource, cancelled: AbortSignal): Promise<string> {
    // A copy that another machine was making may have failed, or been removed meanwhile.
    for (;;) {
      const path = await withDownload(source, this.settings, cancelled, (chunks, signal, version) =>
        orUnavailable(this.#store(slot, chunks, signal, version)),
      );
      if (path !== undefined) return path;
    }
  }

  read(source: ImageSource, cancelled: AbortSignal): Promise<void> {
    return withDownload(source, this.settings, cancelled, (chunks) =>
      finished(Readable.from(chunks).resume()),
    );
  }

  /** The file lies beside its first drive's, where the scheduler has set room aside for the drives. */
  async volumePath(id: string, drives: readonly string[]): Promise<string> {
    const { domains, pools } = this.libvirt;
    const ref = { uuid: this.uuid, name: this.uuid };
    const { disks } = readDomain(await orUnavailable(domains.getXml(ref, { inactive: true })));
    const file = disks.find(({ target }) => target === drives[0])?.file;
    const pool = file && (await orUnavailable(pools.lookupByFolder(posix.dirname(file))));
    if (file && pool && !file.startsWith('/dev/')) return raidVolumeName(file, drives, id);
    return orUnavailable(this.pool.pathFor(raidVolumeName(this.#driveless, drives, id)));
  }

  async createVolume(path: string, bytes: number): Promise<void> {
    const target = { format: { '@type': 'qcow2' }, compat: '1.1' };
    const xml = buildXml({
      volume: { name: posix.basename(path), capacity: bytes, allocation: 0, target },
    });
    await this.#inPoolOf(path, (pool) => this.libvirt.volumes.createXml(pool, xml));
  }

  /** A volume that lies beside its first drive counts only for as long as that drive exists. */
  hasVolume(path: string): Promise<boolean> {
    const { pools } = this.libvirt;
    const name = posix.basename(path);
    const drive = name.slice(0, name.lastIndexOf('.raid-'));
    const needed = drive === this.#driveless ? [name] : [name, drive];
    return this.#inPoolOf(path, async (pool) => {
      // libvirt refuses while a volume is being made, and then lists what it has seen before.
      await pools.refresh(pool).catch(() => undefined);
      const names = (await pools.listVolumes(pool)).map((volume) => volume.name);
      return needed.every((each) => names.includes(each));
    });
  }

  async removeVolume(path: string): Promise<boolean> {
    const { volumes } = this.libvirt;
    const name = posix.basename(path);
    if ((await orUnavailable(imagesInUse(this.libvirt, this.uuid))).has(name)) return false;
    await this.#inPoolOf(path, async (pool) => {
      const volume = await volumes.lookupByName(pool, name);
      // The agent removes a machine's volumes too.
      if (volume) await unlessMissing(ErrorCode.noVolume, volumes.delete)(volume);
    });
    return true;
  }

  remove(path: string): Promise<void> {
    return this.#removeImages((name) => name === posix.basename(path));
  }

  removeImagesBut(paths: readonly string[]): Promise<void> {
    const kept = paths.map((path) => posix.basename(path));
    return this.#removeImages((name) => name.endsWith(IMAGE_SUFFIX) && !kept.includes(name));
  }

  removeAll(): Promise<void> {
    return this.#remove(() => true);
  }

  /** The builds with and without Secure Boot start from different variables, so each has a file. After a reset of the keys, libvirt makes a new one from its template. */
  async nvramPath({ secureBoot }: { secureBoot: boolean }, keys?: SecureBootKeys): Promise<string> {
    if (!secureBoot) return this.pool.pathFor(`${this.uuid}-vars.fd`);
    const stem = `${this.uuid}-secure-vars`;
    const file = keys ? `${stem}-${keys.resets}.fd` : `${stem}.fd`;
    if (keys) await this.#remove((name) => name.startsWith(stem) && name !== file);
    return this.pool.pathFor(file);
  }

  /** How the name of a RAID volume starts if it cannot lie beside its first drive. */
  get #driveless(): string {
    return `${this.uuid}-disk`;
  }

  /** If the path's folder has no pool any more, this uses the media pool, where the volume is not found. */
  async #inPoolOf<T>(path: string, use: (pool: PoolRef) => Promise<T>): Promise<T> {
    const folder = posix.dirname(path);
    const pool =
      folder !== this.pool.folder &&
      (await orUnavailable(this.libvirt.pools.lookupByFolder(folder)));
    return orUnavailable(pool ? use(pool) : this.pool.use(use));
  }

  /** An image that is in use is removed later, when it no longer is. */
  async #removeImages(unwanted: (name: string) => boolean): Promise<void> {
    const inUse = await imagesInUse(this.libvirt, this.uuid);
    await this.#remove((name) => {
      if (!unwanted(name)) return false;
      if (inUse.has(name)) this.#retained.add(name);
      return !inUse.has(name);
    });
    this.#scheduleRecheck();
  }

  #scheduleRecheck(): void {
    clearTimeout(this.#recheck);
    if (this.#retained.size === 0) return;
    this.#recheck = setTimeout(() => {
      this.#removeRetained().then(
        () => this.#scheduleRecheck(),
        // After an outage of libvirt, the sweep that follows its return starts this again.
        () => this.libvirt.connected && this.#scheduleRecheck(),
      );
    }, RECHECK_MS).unref();
  }

  async #removeRetained(): Promise<void> {
    const retained = [...this.#retained];
    const inUse = await imagesInUse(this.libvirt, this.uuid);
    const unused = retained.filter((name) => !inUse.has(name));
    if (unused.length > 0) await this.#remove((name) => unused.includes(name));
    for (const name of unused) this.#retained.delete(name);
  }

  #remove(unwanted: (name: string) => boolean): Promise<void> {
    return this.pool.remove((name) => name.startsWith(`${this.uuid}-`) && unwanted(copyOf(name)));
  }

  /** Returns undefined if a shared copy could not be claimed. The download must then start again. */
  async #store(
    slot: ImageSlot,
    chunks: AsyncGenerator<Buffer, void>,
    signal: AbortSignal,
    versionOf: () => string | undefined,
  ): Promise<string | undefined> {
    const { head, whole } = await peek(chunks);
    const kind = kindOf(head);
    if (kind === 'container') {
      throw new MediaError(
        'refused',
        'a medium is an ISO or a raw image: convert this one with qemu-img',
      );
    }
    const write = (volume: VolumeRef) =>
      slot === 'http' && kind === 'efi-program'
        ? this.#storeProgram(volume, whole, signal)
        : this.#storeImage(volume, whole, signal);
    // Only CDs are shared, because no guest can write to one.
    const version = slot === 'cd' ? versionOf() : undefined;
    const { shared } = this.pool;
    if (version !== undefined && shared.has(version)) {
      await chunks.return();
      return shared.claim(version, this.uuid, signal);
    }
    const prefix = version === undefined ? imagePrefix(this.uuid, slot) : SHARED_PREFIX;
    const name = prefix + randomBytes(6).toString('hex') + IMAGE_SUFFIX;
    const copy = async () => {
      const volume = await this.pool.create(name);
      await write(volume);
      return volume.key;
    };
    try {
      return await (version === undefined ? copy() : shared.add(version, this.uuid, name, copy));
    } catch (error) {
      // If libvirt is away, the sweep that follows its return removes the file.
      await this.remove(name).catch(() => undefined);
      throw error;
    }
  }

  /** Writing the file ourselves saves sending each byte through libvirtd. */
  async #storeImage(
    volume: VolumeRef,
    chunks: AsyncIterable<Buffer>,
    signal: AbortSignal,
  ): Promise<void> {
    const file = await localFile(volume.key);
    if (file)
      await pipeline(Readable.from(chunks, { highWaterMark: CHUNKS_AHEAD }), file, { signal });
    else await this.libvirt.volumes.upload(volume, chunks, { signal });
  }

  async #storeProgram(
    volume: VolumeRef,
    chunks: AsyncIterable<Buffer>,
    signal: AbortSignal,
  ): Promise<void> {
    const { volumes } = this.libvirt;
    let bytes = 0;
    async function* counted() {
      for await (const chunk of chunks) {
        if ((bytes += chunk.length) > MAX_PROGRAM_BYTES) {
          throw new MediaError('too-large', `the program has more than ${MAX_PROGRAM_BYTES} bytes`);
        }
        yield chunk;
      }
    }
    await volumes.upload(volume, counted(), { offset: PROGRAM_OFFSET, signal });
    const { header, sizeBytes } = efiDisk(bytes);
    await volumes.upload(volume, [header], { signal });
    // A byte past the end gives the file its size, and leaves the free space a hole.
    await volumes.upload(volume, [Buffer.alloc(1)], { offset: sizeBytes, signal });
  }
}

async function peek(
  chunks: AsyncGenerator<Buffer, void>,
): Promise<{ head: Buffer; whole: AsyncIterable<Buffer> }> {
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const next = await chunks.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole() {
    yield head;
    yield* chunks;
  }
  return { head, whole: whole() };
}
