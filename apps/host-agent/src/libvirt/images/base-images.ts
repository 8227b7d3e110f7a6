import { EventEmitter } from 'node:events';
import { createReadStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Injectable, Logger } from '@nestjs/common';
import {
  imageKey,
  isIgnition,
  MiB,
  RequestError,
  type Image,
  type ImageSize,
} from '@softmetal/contracts';
import { download, readStart } from '@softmetal/download';
import { messageOf } from '@softmetal/errors';
import { Libvirt, parseXml, type VolumeRef } from '@softmetal/libvirt';
import { agentFolder, Settings } from '../../settings';
import { MachineError, NotReadyError } from '../converge/errors';
import { Storage } from '../converge/storage';
import { isMachineDisk, type Base } from '../definitions/storage';
import { digest } from '../ledger';
import { capacityOf, formatOf, HEADER_BYTES, isQcow } from './format';

interface Fetch {
  url: string;
  progress: string;
  failure?: { message: string; retryAtMs: number };
}

const MAX_IGNITION_MIB = 16;
const PROGRESS_PERIOD_MS = 2000;
/** A retry may cost a whole download, so the delay grows with the time that the failure took. */
const MIN_RETRY_MS = 30_000;
const MEASUREMENT_CACHE_MS = 60_000;

/** A URL's query may hold a token. */
const redact = (url: string): string => url.replace(/\?.*/, '');

/**
 * Stores the images that disks are cloned from. Downloads run in the background, one for each
 * checksum.
 */
@Injectable()
export class BaseImages extends EventEmitter<{ changed: [] }> {
  private readonly logger = new Logger('images');
  private readonly fetches = new Map<string, Fetch>();
  /** By `imageKey`, the sizes in bytes of images that are not downloaded yet. */
  private readonly measurements = new Map<string, Promise<number>>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly libvirt: Libvirt,
    private readonly settings: Settings,
  ) {
    super();
  }

  /** Throws NotReadyError while the image is being downloaded. */
  async find(image: Image, storage: Storage): Promise<Base> {
    const base = await this.findStored(image, storage);
    if (base) return base;

    const { url = '', sha256 = '' } = image;
    let fetch = this.fetches.get(sha256);
    if (!fetch || (fetch.failure && (fetch.url !== url || Date.now() > fetch.failure.retryAtMs))) {
      fetch = { url, progress: `downloading ${redact(url)}` };
      this.fetches.set(sha256, fetch);
      void this.fetch(sha256, fetch);
    }
    if (fetch.failure) throw new MachineError('ImageUnusable', fetch.failure.message);
    throw new NotReadyError('Downloading', fetch.progress);
  }

  /** The size of a disk that is cloned from the image. Of a URL, only the first bytes are read. */
  async measure(image: Image): Promise<ImageSize> {
    try {
      const base = await this.findStored(image, new Storage(this.libvirt, { rescan: false }));
      const bytes = base?.capacityBytes ?? (await this.measureRemote(image));
      return { sizeMiB: Math.max(Math.ceil(bytes / MiB), 1) };
    } catch (error) {
      const what = image.url === undefined ? '' : `${redact(image.url)}: `;
      throw new RequestError('Unavailable', what + messageOf(error));
    }
  }

  /** Only an Ignition config is handed over, so that no guest is shown another volume's data. */
  async readIgnition(name: string): Promise<Buffer> {
    const volume = await this.existingVolume(name, undefined, 'Ignition');
    const content = await buffer(
      await this.libvirt.volumes.download(volume, { length: MAX_IGNITION_MIB * MiB }),
    );
    if (isIgnition(content.toString())) return content;
    const cause = `is not JSON with ignition.version, of ${MAX_IGNITION_MIB} MiB at most`;
    throw new MachineError('ImageUnusable', `the Ignition volume ${name} ${cause}`);
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Returns undefined for an image that has not been downloaded. */
  private async findStored(
    { url, sha256, volume, pool }: Image,
    storage: Storage,
  ): Promise<Base | undefined> {
    if (url === undefined || sha256 === undefined) {
      return this.describe(await this.existingVolume(volume ?? '', pool, 'base'));
    }
    // The `.complete` volume is made last, so that an interrupted upload does not count.
    const complete = await storage.find(this.settings.poolDir, `base-${sha256}.complete`);
    const base = complete && (await storage.find(this.settings.poolDir, `base-${sha256}`));
    return base && this.describeByHeader(base, await this.headerOf(base));
  }

  private async headerOf(volume: VolumeRef): Promise<Buffer> {
    return buffer(await this.libvirt.volumes.download(volume, { length: HEADER_BYTES }));
  }

  /**
   * Goes by the image's header, because libvirt calls an uploaded volume raw until it has rescanned the
   * pool. It does that in the background, and not at all if a volume is being made just then.
   */
  private async describeByHeader(volume: VolumeRef, header: Buffer): Promise<Base> {
    const info = await this.libvirt.volumes.getInfo(volume);
    const capacityBytes = capacityOf(header, info.capacityBytes);
    return { path: volume.key, format: formatOf(header), capacityBytes };
  }

  /**
   * Caches the answer for a while, so that the scheduler's retry need not wait for a slow server
   * again.
   */
  private measureRemote(image: Image): Promise<number> {
    const key = imageKey(image);
    const earlier = this.measurements.get(key);
    if (earlier) return earlier;
    const measurement = readStart(image.url ?? '', HEADER_BYTES, this.stopping.signal).then(
      ({ start, totalBytes }) => capacityOf(start, totalBytes),
    );
    const forget = () => this.measurements.delete(key);
    measurement.then(() => setTimeout(forget, MEASUREMENT_CACHE_MS).unref(), forget);
    this.measurements.set(key, measurement);
    return measurement;
  }

  private async fetch(sha256: string, fetch: Fetch): Promise<void> {
    const { url } = fetch;
    const path = join(agentFolder(this.settings), 'downloads', `${sha256}-${digest(url)}`);
    const startedAtMs = Date.now();
    const ticker = setInterval(() => this.emit('changed'), PROGRESS_PERIOD_MS);
    const onProgress = (bytes: number, totalBytes: number | undefined): void => {
      const of = totalBytes === undefined ? '' : ` of ${Math.ceil(totalBytes / MiB)}`;
      fetch.progress = `downloading ${redact(url)}: ${Math.floor(bytes / MiB)}${of} MiB`;
    };
    try {
      await download({ url, sha256, path, signal: this.stopping.signal, onProgress });
      await this.store(path, `base-${sha256}`).finally(() => rm(path));
      this.fetches.delete(sha256);
      this.logger.log(`downloaded ${redact(url)}`);
    } catch (error) {
      const retryAtMs = Date.now() + Math.max(MIN_RETRY_MS, 10 * (Date.now() - startedAtMs));
      fetch.failure = {
        message: `cannot use the image ${redact(url)}: ${messageOf(error)}`,
        retryAtMs,
      };
      this.logger.warn(fetch.failure.message);
    }
    clearInterval(ticker);
    this.emit('changed');
  }

  private async store(path: string, name: string): Promise<void> {
    formatOf(await buffer(createReadStream(path, { end: HEADER_BYTES - 1 })));
    const storage = new Storage(this.libvirt, { rescan: false });
    const { size } = await stat(path);
    // A marker may be left from a copy that was deleted by hand, and must not make this one look
    // complete.
    await storage.removeAll(this.settings.poolDir, `${name}.complete`);
    await storage.write(this.settings.poolDir, name, {
      sizeBytes: size,
      open: () => createReadStream(path),
    });
    await storage.write(this.settings.poolDir, `${name}.complete`, Buffer.alloc(0));
  }

  private async existingVolume(
    name: string,
    poolName: string | undefined,
    use: 'base' | 'Ignition',
  ): Promise<VolumeRef> {
    const { pools } = this.libvirt;
    const found: VolumeRef[] = [];
    for (const pool of await pools.listRunning()) {
      if (pool.name !== (poolName ?? pool.name)) continue;
      // The pool's owner may have copied the file in since libvirt last scanned it.
      await pools.refresh(pool).catch(() => undefined);
      found.push(
        ...(await pools.listVolumes(pool)).filter((volume) =>
          [volume.name, volume.key].includes(name),
        ),
      );
    }
    const [only, second] = found;
    if (only && isMachineDisk(only.name)) {
      const cause = "is a machine's disk, which changes, and goes with that machine: copy it first";
      throw new MachineError('ImageUnusable', `the ${use} volume ${name} ${cause}`);
    }
    if (only && !second) return only;
    const problem = second
      ? `is in the pools ${found.map(({ pool }) => pool).join(' and ')}: ${use === 'base' ? 'name one with "pool"' : 'give its path'}`
      : `is in no running pool${poolName === undefined ? '' : ` called ${poolName}`}`;
    throw new MachineError('ImageUnusable', `the ${use} volume ${name} ${problem}`);
  }

  private async describe(volume: VolumeRef): Promise<Base> {
    const root = parseXml(await this.libvirt.volumes.getXml(volume));
    const target = root.child('target');
    const stated = target?.child('format')?.attribute('type');
    const header = stated === 'raw' && (await this.headerOf(volume));
    if (header && isQcow(header)) return this.describeByHeader(volume, header);

    const found = stated ?? 'raw';
    const backed = root.child('backingStore')?.child('path') !== undefined;
    if (backed || !['qcow2', 'raw', 'iso'].includes(found)) {
      const cause = backed ? 'names a backing file' : `is ${found}`;
      const remedy = 'flatten it with "qemu-img convert -O qcow2"';
      throw new MachineError('ImageUnusable', `the base volume ${volume.name} ${cause}: ${remedy}`);
    }
    const format = found === 'qcow2' ? 'qcow2' : 'raw';
    const path = target?.child('path')?.text ?? volume.key;
    return { path, format, capacityBytes: Number(root.child('capacity')?.text) };
  }
}
