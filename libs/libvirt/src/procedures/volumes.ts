import { ErrorCode, unlessMissing } from '../errors';
import { proceduresOf, type Caller } from '../rpc/procedure';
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
const getPath = procedure('StorageVolGetPath', 100, volume, string);
const createXml = procedure(
  'StorageVolCreateXML',
  93,
  struct({ pool, xml: string, flags: uint }),
  volume,
  slow,
);
const getInfo = procedure(
  'StorageVolGetInfo',
  98,
  volume,
  struct({ type: int, capacityBytes: uhyper, allocationBytes: uhyper }),
);

export interface VolumeInfo {
  /** The size that a guest sees. */
  capacityBytes: number;
  /** What it takes of the pool so far. */
  allocationBytes: number;
}

export class Volumes {
  constructor(private readonly rpc: Caller) {}

  /** A pool that is missing or stopped is an error: it does not show that the volume is gone. */
  lookupByName(pool: PoolRef, name: string): Promise<VolumeRef | undefined> {
    return unlessMissing(ErrorCode.noVolume, this.rpc.call(lookupByName, { pool, name }));
  }

  createXml(pool: PoolRef, xml: string): Promise<VolumeRef> {
    return this.rpc.call(createXml, { pool, xml, flags: 0 });
  }

  delete(volume: VolumeRef): Promise<void> {
    return this.rpc.call(remove, { volume, flags: 0 });
  }

  async getInfo(volume: VolumeRef): Promise<VolumeInfo> {
    const { capacityBytes, allocationBytes } = await this.rpc.call(getInfo, volume);
    return { capacityBytes, allocationBytes };
  }

  getPath(volume: VolumeRef): Promise<string> {
    return this.rpc.call(getPath, volume);
  }
}
