import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { ErrorCode, unlessMissing } from '../errors';
import {
  fixed,
  flags,
  noFlags,
  proceduresOf,
  slow,
  streamsOf,
  type Caller,
  type StreamCaller,
} from '../rpc/procedure';
import { array, bool, int, nothing, string, struct, uhyper, uint } from '../rpc/xdr';
import { needResults, pool, volume, type PoolRef, type VolumeRef } from './references';

// The values of libvirt-storage.h.
const onlyActive = fixed(uint, 2);
const POOL_STATES = ['inactive', 'building', 'running', 'degraded', 'inaccessible'] as const;

export interface VolumeInfo {
  /** The size that a guest sees. */
  capacityBytes: number;
  /** How much of the pool the volume takes so far. */
  allocationBytes: number;
}

const sizes = { capacityBytes: uhyper, allocationBytes: uhyper };

export function poolProcedures(rpc: Caller) {
  const call = proceduresOf(rpc, 'storage');
  const info = struct({ state: uint, ...sizes, availableBytes: uhyper });
  const getInfo = call('StoragePoolGetInfo', 87, [pool], info);

  return {
    listRunning: call('ConnectListAllStoragePools', 281, [needResults, onlyActive], array(pool)),
    lookupByName: unlessMissing(
      ErrorCode.noPool,
      call('StoragePoolLookupByName', 84, [string], pool),
    ),
    /** Finds the running pool that has this folder. */
    lookupByFolder: unlessMissing(
      ErrorCode.noPool,
      call('StoragePoolLookupByTargetPath', 391, [string], pool),
    ),
    define: call('StoragePoolDefineXML', 77, [string, noFlags], pool),
    /** Starts a pool with no definition. It outlasts a restart of libvirt, but not of the host. */
    createXml: call('StoragePoolCreateXML', 76, [string, flags({ build: 1 })], pool, slow),
    /** Makes a pool's directory. */
    build: call('StoragePoolBuild', 79, [pool, noFlags], nothing, slow),
    /** Starts a pool. */
    create: call('StoragePoolCreate', 78, [pool, noFlags], nothing, slow),
    /** Makes libvirt notice files and free space that have changed without it. */
    refresh: call('StoragePoolRefresh', 83, [pool, noFlags], nothing, slow),
    /** Stops a pool. No data is lost. */
    destroy: call('StoragePoolDestroy', 80, [pool], nothing),
    /** Removes the directory of a pool that is stopped and empty. */
    delete: call('StoragePoolDelete', 81, [pool, noFlags], nothing),
    undefine: call('StoragePoolUndefine', 82, [pool], nothing),
    getXml: call('StoragePoolGetXMLDesc', 88, [pool, flags({ inactive: 1 })], string),
    getAutostart: call('StoragePoolGetAutostart', 89, [pool], bool),
    setAutostart: call('StoragePoolSetAutostart', 90, [pool, bool], nothing),
    listVolumes: call(
      'StoragePoolListAllVolumes',
      282,
      [pool, needResults, noFlags],
      array(volume),
    ),
    async getInfo(ref: PoolRef) {
      const { state, ...bytes } = await getInfo(ref);
      return { state: POOL_STATES[state] ?? ('unknown' as const), ...bytes };
    },
  };
}

export function volumeProcedures(rpc: StreamCaller) {
  const [call, stream] = [proceduresOf(rpc, 'storage'), streamsOf(rpc, 'storage')];
  const getInfo = call('StorageVolGetInfo', 98, [volume], struct({ type: int, ...sizes }));
  // These take an offset and a length. A length of 0 means all that follows the offset.
  const upload = stream('StorageVolUpload', 208, [volume, uhyper, uhyper, noFlags]);
  const download = stream('StorageVolDownload', 209, [volume, uhyper, uhyper, noFlags]);

  return {
    /** A pool that is missing or stopped is an error, because it does not show that the volume is gone. */
    lookupByName: unlessMissing(
      ErrorCode.noVolume,
      call('StorageVolLookupByName', 95, [pool, string], volume),
    ),
    /** A qcow2 volume's `<allocation>` counts only with `preallocate`. */
    createXml: call(
      'StorageVolCreateXML',
      93,
      [pool, string, flags({ preallocate: 1 })],
      volume,
      slow,
    ),
    /** Makes a volume in the pool with the content of another, which no guest may be writing. */
    copy: call('StorageVolCreateXMLFrom', 125, [pool, string, volume, noFlags], volume, {
      endless: true,
    }),
    getXml: call('StorageVolGetXMLDesc', 99, [volume, noFlags], string),
    /** Grows a volume that no guest has open. */
    resize: call('StorageVolResize', 260, [volume, uhyper, noFlags], nothing, slow),
    delete: call('StorageVolDelete', 94, [volume, noFlags], nothing, slow),

    async getInfo(ref: VolumeRef): Promise<VolumeInfo> {
      const { capacityBytes, allocationBytes } = await getInfo(ref);
      return { capacityBytes, allocationBytes };
    },

    /**
     * Writes the file's own bytes, whatever its format, and makes it longer if need be. Resolves once
     * libvirt has written them all. libvirt then refreshes the pool by itself.
     */
    async upload(
      ref: VolumeRef,
      source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
      { offset = 0, signal }: { offset?: number; signal?: AbortSignal } = {},
    ): Promise<void> {
      const sink = await upload(ref, offset, 0);
      await pipeline(source, sink, { signal }).finally(() => sink.destroy());
    },

    /** Returns the file's own bytes. Read the stream to its end, or destroy it. */
    async download(ref: VolumeRef, { offset = 0, length = 0 } = {}): Promise<Readable> {
      const source = await download(ref, offset, length);
      return source.once('end', () => source.destroy());
    },
  };
}
