import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { ErrorCode, unlessMissing } from '../errors';
import { proceduresOf, type StreamCaller } from '../rpc/procedure';
import { int, nothing, string, struct, uhyper, uint } from '../rpc/xdr';
import { pool, volume, type PoolRef, type VolumeRef } from './references';

const procedure = proceduresOf('storage');
const slow = { slow: true };

const lookupByName = procedure(
  'StorageVolLookupByName',
  95,
  struct({ pool, name: string }),
  volume,
);
const remove = procedure('StorageVolDelete', 94, struct({ volume, flags: uint }), nothing, slow);
const createXml = procedure(
  'StorageVolCreateXML',
  93,
  struct({ pool, xml: string, flags: uint }),
  volume,
  slow,
);
const getXml = procedure('StorageVolGetXMLDesc', 99, struct({ volume, flags: uint }), string);
const resize = procedure(
  'StorageVolResize',
  260,
  struct({ volume, capacityBytes: uhyper, flags: uint }),
  nothing,
  slow,
);
const getInfo = procedure(
  'StorageVolGetInfo',
  98,
  volume,
  struct({ type: int, capacityBytes: uhyper, allocationBytes: uhyper }),
);

/** A length of 0 means all that follows the offset. */
const range = struct({ volume, offset: uhyper, length: uhyper, flags: uint });
const upload = procedure('StorageVolUpload', 208, range, nothing);
const download = procedure('StorageVolDownload', 209, range, nothing);

export interface VolumeInfo {
  /** The size that a guest sees. */
  capacityBytes: number;
  /** What it takes of the pool so far. */
  allocationBytes: number;
}

export class Volumes {
  constructor(private readonly rpc: StreamCaller) {}

  /** A pool that is missing or stopped is an error: it does not show that the volume is gone. */
  lookupByName(pool: PoolRef, name: string): Promise<VolumeRef | undefined> {
    return unlessMissing(ErrorCode.noVolume, this.rpc.call(lookupByName, { pool, name }));
  }

  /** A qcow2 volume's `<allocation>` counts only with `preallocate`. */
  createXml(pool: PoolRef, xml: string, { preallocate = false } = {}): Promise<VolumeRef> {
    return this.rpc.call(createXml, { pool, xml, flags: Number(preallocate) });
  }

  getXml(volume: VolumeRef): Promise<string> {
    return this.rpc.call(getXml, { volume, flags: 0 });
  }

  /** Only grows it, and only while no guest has it open. */
  resize(volume: VolumeRef, capacityBytes: number): Promise<void> {
    return this.rpc.call(resize, { volume, capacityBytes, flags: 0 });
  }

  delete(volume: VolumeRef): Promise<void> {
    return this.rpc.call(remove, { volume, flags: 0 });
  }

  async getInfo(volume: VolumeRef): Promise<VolumeInfo> {
    const { capacityBytes, allocationBytes } = await this.rpc.call(getInfo, volume);
    return { capacityBytes, allocationBytes };
  }

  /**
   * Writes the file's own bytes, whatever its format, and makes it longer if need be. Resolves once
   * libvirt has written them all. libvirt then refreshes the pool by itself.
   */
  async upload(
    volume: VolumeRef,
    source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    { offset = 0, signal }: { offset?: number; signal?: AbortSignal } = {},
  ): Promise<void> {
    const stream = await this.rpc.openStream(upload, { volume, offset, length: 0, flags: 0 });
    await pipeline(source, stream, { signal }).finally(() => stream.destroy());
  }

  /** The file's own bytes. Read it to its end, or destroy it. */
  async download(volume: VolumeRef, { offset = 0, length = 0 } = {}): Promise<Readable> {
    const stream = await this.rpc.openStream(download, { volume, offset, length, flags: 0 });
    return stream.once('end', () => stream.destroy());
  }
}
