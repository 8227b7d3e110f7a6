import { ErrorCode, unlessMissing } from '../errors';
import { flagsOf, proceduresOf, type Caller } from '../rpc/procedure';
import { array, bool, nothing, string, struct, uhyper, uint } from '../rpc/xdr';
import { listArgs, pool, volume, xmlWithFlags, type PoolRef, type VolumeRef } from './references';

const procedure = proceduresOf('storage');
const withFlags = struct({ pool, flags: uint });
const slow = { slow: true };

const listAll = procedure('ConnectListAllStoragePools', 281, listArgs, array(pool));
const lookupByName = procedure('StoragePoolLookupByName', 84, string, pool);
const define = procedure('StoragePoolDefineXML', 77, xmlWithFlags, pool);
const createXml = procedure('StoragePoolCreateXML', 76, xmlWithFlags, pool, slow);
const build = procedure('StoragePoolBuild', 79, withFlags, nothing, slow);
const create = procedure('StoragePoolCreate', 78, withFlags, nothing, slow);
const refresh = procedure('StoragePoolRefresh', 83, withFlags, nothing, slow);
const destroy = procedure('StoragePoolDestroy', 80, pool, nothing);
const remove = procedure('StoragePoolDelete', 81, withFlags, nothing);
const undefine = procedure('StoragePoolUndefine', 82, pool, nothing);
const getXml = procedure('StoragePoolGetXMLDesc', 88, withFlags, string);
const getAutostart = procedure('StoragePoolGetAutostart', 89, pool, bool);
const setAutostart = procedure('StoragePoolSetAutostart', 90, struct({ pool, on: bool }), nothing);
const getInfo = procedure(
  'StoragePoolGetInfo',
  87,
  pool,
  struct({ state: uint, capacityBytes: uhyper, allocationBytes: uhyper, availableBytes: uhyper }),
);
const listVolumes = procedure(
  'StoragePoolListAllVolumes',
  282,
  struct({ pool, needResults: bool, flags: uint }),
  array(volume),
);

// The values of libvirt-storage.h.
const LIST_ACTIVE = 2;
const XML_FLAGS = { inactive: 1 };
const CREATE_FLAGS = { build: 1 };
const STATES = ['inactive', 'building', 'running', 'degraded', 'inaccessible'] as const;

export type PoolState = (typeof STATES)[number] | 'unknown';

export interface PoolInfo {
  state: PoolState;
  capacityBytes: number;
  allocationBytes: number;
  availableBytes: number;
}

export class Pools {
  constructor(private readonly rpc: Caller) {}

  listRunning(): Promise<PoolRef[]> {
    return this.rpc.call(listAll, { needResults: true, flags: LIST_ACTIVE });
  }

  lookupByName(name: string): Promise<PoolRef | undefined> {
    return unlessMissing(ErrorCode.noPool, this.rpc.call(lookupByName, name));
  }

  define(xml: string): Promise<PoolRef> {
    return this.rpc.call(define, { xml, flags: 0 });
  }

  /** Starts a pool with no definition. It outlasts a restart of libvirt, but not of the host. */
  createXml(xml: string, options: { build?: boolean } = {}): Promise<PoolRef> {
    return this.rpc.call(createXml, { xml, flags: flagsOf(CREATE_FLAGS, options) });
  }

  /** Makes its directory. */
  build(pool: PoolRef): Promise<void> {
    return this.rpc.call(build, { pool, flags: 0 });
  }

  /** Starts it. */
  create(pool: PoolRef): Promise<void> {
    return this.rpc.call(create, { pool, flags: 0 });
  }

  /** libvirt sees files and free space that changed behind its back only after this. */
  refresh(pool: PoolRef): Promise<void> {
    return this.rpc.call(refresh, { pool, flags: 0 });
  }

  /** Stops it. No data is lost. */
  destroy(pool: PoolRef): Promise<void> {
    return this.rpc.call(destroy, pool);
  }

  /** Removes the directory of a pool that is stopped and empty. */
  delete(pool: PoolRef): Promise<void> {
    return this.rpc.call(remove, { pool, flags: 0 });
  }

  undefine(pool: PoolRef): Promise<void> {
    return this.rpc.call(undefine, pool);
  }

  getXml(pool: PoolRef, options: { inactive?: boolean } = {}): Promise<string> {
    return this.rpc.call(getXml, { pool, flags: flagsOf(XML_FLAGS, options) });
  }

  getAutostart(pool: PoolRef): Promise<boolean> {
    return this.rpc.call(getAutostart, pool);
  }

  setAutostart(pool: PoolRef, on: boolean): Promise<void> {
    return this.rpc.call(setAutostart, { pool, on });
  }

  async getInfo(pool: PoolRef): Promise<PoolInfo> {
    const info = await this.rpc.call(getInfo, pool);
    return { ...info, state: STATES[info.state] ?? 'unknown' };
  }

  listVolumes(pool: PoolRef): Promise<VolumeRef[]> {
    return this.rpc.call(listVolumes, { pool, needResults: true, flags: 0 });
  }
}
