/** Decides whether a fleet may be stored, and makes its record. */
import {
  ADOPT_ANNOTATION,
  type Fleet,
  type FleetRecord,
  keyOf,
  type Owner,
  type Refusal,
  RequestError,
  type Usage,
} from '@softmetal/contracts';
import type { ClusterKey } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { refuseEmptyFields, type WholeFleet } from '@softmetal/manifests';
import {
  canonicalJson,
  chooseIndexes,
  machinesRemovedBy,
  refuseChange,
  type RemovedMachine,
} from '@softmetal/planner';
import { planInputOf, type Snapshot } from '../state/snapshot';

/** A fleet's record has to fit in one NATS message, and in one page of a list. */
const MAX_FLEET_KIB = 700;

export interface Admitted {
  record: FleetRecord;
  /** The record that it replaces, or the same one if nothing changes. */
  current: FleetRecord | undefined;
  removed: RemovedMachine[];
}

/**
 * Checks each fleet against the stored ones, and against those before it in the manifest.
 *
 * @throws RequestError with the refusals of the first fleet that may not be applied
 */
export function admit(fleets: WholeFleet[], snapshot: Snapshot, requester: Requester): Admitted[] {
  const all = new Map(snapshot.fleets);
  const state = planInputOf(snapshot);
  return fleets.map(({ fleet, asWritten }) => {
    const refuse = (refusals: Refusal[]): void => {
      if (refusals.length > 0) throw RequestError.refusing(fleet.metadata, refusals);
    };
    const current = all.get(keyOf(fleet.metadata));
    refuse(refuseRequester(current, requester));
    const { owner, usage } = requester;
    const indexes =
      usage && chooseIndexes({ next: fleet, current, placements: state.placements, usage });
    const record = recordFor(fleet, current, snapshot.key, { owner, indexes });
    if (record === current) return { record, current, removed: [] };

    const records = [...all.values()].map(asActive);
    const change = { ...state, next: asWritten.fleet, indexes, fleets: records };
    const removed = machinesRemovedBy(change);
    refuse(refuseEmptyFields(asWritten, current?.fleet, removed));
    if (current?.state === 'deleting') {
      refuse([
        { path: ['metadata', 'name'], message: 'it is being deleted: wait until it is gone' },
      ]);
    }
    refuse(refuseChange(change));
    all.set(keyOf(fleet.metadata), record);
    return { record, current, removed };
  });
}

/** A recovered fleet holds its subnets and bridges, just as an active one does. */
const asActive = (record: FleetRecord): FleetRecord =>
  record.state === 'recovered' ? { ...record, state: 'active' } : record;

/** Returns the record to store for `fleet`. That is `current` itself if nothing has changed. */
function recordFor(
  fleet: Fleet,
  current: FleetRecord | undefined,
  key: ClusterKey,
  { owner, indexes }: Pick<FleetRecord, 'owner' | 'indexes'> = {},
): FleetRecord {
  const { credentials: login, secretRef, ...bmc } = fleet.spec.bmc;
  const sealedPassword = sealedPasswordOf(fleet, key);
  const live = current?.state === 'deleted' ? undefined : current;
  const before = live?.credentials;
  const keepsPassword =
    before && sealedPassword === (before.sealedPassword && key.reseal(before.sealedPassword));
  const record: FleetRecord = {
    format: indexes ? 2 : 1,
    generation: current?.generation ?? 0,
    state: 'active',
    fleet: { ...fleet, spec: { ...fleet.spec, bmc } },
    credentials: {
      username: login?.username ?? 'admin',
      sealedPassword,
      rotation: current?.credentials.rotation,
      keyVersion: keepsPassword ? before.keyVersion : keyVersionOf(key),
    },
    owner,
    indexes,
    imageMiB: live?.imageMiB,
    snapshots: live?.snapshots,
    operation: live?.operation,
  };
  if (Buffer.byteLength(JSON.stringify(record)) > MAX_FLEET_KIB * 1024) {
    const message = `the fleet is over ${MAX_FLEET_KIB} KiB, with its defaults; split it`;
    throw RequestError.refusing(fleet.metadata, [{ path: ['spec'], message }]);
  }
  if (current && canonicalJson(record) === canonicalJson(current)) return current;
  return { ...record, generation: record.generation + 1 };
}

/** Version 1 is stored as an absent field, so that a record without the field counts as unchanged. */
export const keyVersionOf = ({ version }: ClusterKey): number | undefined =>
  version > 1 ? version : undefined;

function sealedPasswordOf({ metadata, spec }: Fleet, key: ClusterKey): string | undefined {
  const { password, sealedPassword } = spec.bmc.credentials ?? {};
  if (password !== undefined) return key.seal(password);
  try {
    return sealedPassword === undefined ? undefined : key.seal(key.unseal(sealedPassword));
  } catch (error) {
    const path = ['spec', 'bmc', 'credentials', 'sealedPassword'];
    throw RequestError.refusing(metadata, [
      { path, message: `${messageOf(error)}; give password` },
    ]);
  }
}

/** Returns the fleet in a form that can be applied again without changing its credentials. */
export function manifestOf({
  fleet,
  credentials: { rotation, keyVersion, ...credentials },
}: FleetRecord): Fleet {
  return { ...fleet, spec: { ...fleet.spec, bmc: { ...fleet.spec.bmc, credentials } } };
}

/** Identifies who asks for a change. The CLI and commands on the bus have no owner. */
export interface Requester {
  owner?: Owner;
  adopt?: boolean;
  /** Without it, a lower count removes the highest indexes. */
  usage?: Usage;
}

/**
 * A fleet has one owner. This returns no refusal if the requester may change or delete the fleet.
 */
export function refuseRequester(
  current: FleetRecord | undefined,
  { owner, adopt }: Requester,
): Refusal[] {
  if (!current || current.state === 'deleted' || current.owner === owner) return [];
  // Placements do not record who owned a fleet, so whoever applies a recovered fleet becomes its
  // owner.
  if ((adopt === true || current.state === 'recovered') && !current.owner) return [];
  const message = current.owner
    ? `the fleet belongs to the Kubernetes ${current.owner} of this name; change or delete that with kubectl, ` +
      'or, if its cluster is gone, run "softmetal delete" with --force'
    : 'a fleet of this name was applied outside Kubernetes; ' +
      `to take it over, add the annotation ${ADOPT_ANNOTATION}: "true"`;
  return [{ path: ['metadata', 'name'], message }];
}
