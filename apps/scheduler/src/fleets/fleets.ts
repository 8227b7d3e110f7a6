import { Injectable, Logger } from '@nestjs/common';
import {
  type ApiReply,
  type ApiRequest,
  displayName,
  type FleetRecord,
  type FleetRef,
  keyOf,
  RequestError,
} from '@softmetal/contracts';
import {
  formatProblem,
  type LoadedFleet,
  readManifestValue,
  wholeFleet,
} from '@softmetal/manifests';
import { ImageSizes } from '../schedule/image-sizes';
import { Scheduler } from '../schedule/scheduler';
import { ClusterStore } from '../state/cluster-store';
import type { Snapshot } from '../state/snapshot';
import { page } from '../views/page';
import {
  admit,
  type Admitted,
  keyVersionOf,
  manifestOf,
  type Requester,
  refuseRequester,
} from './admission';
import { preview, removals } from './preview';

type Applied = ApiReply<'fleet.apply'>['fleets'][number];

/** Three quarters of a NATS message, which is enough for about 8,000 machines with one disk each. */
const MAX_REMOVED_BYTES = 768 * 1024;

/**
 * A check that a command is still current. It runs after the store is read and before it is
 * written, so a newer command either fails the check or makes the write conflict. Without it, an
 * old apply that arrived after a newer one could remove machines.
 */
export type Precondition = () => Promise<void>;

@Injectable()
export class Fleets {
  private readonly logger = new Logger('fleets');

  constructor(
    private readonly scheduler: Scheduler,
    private readonly store: ClusterStore,
    private readonly images: ImageSizes,
  ) {}

  /** If any fleet of the manifest is refused, none is stored. */
  async apply(
    manifest: unknown,
    requester: Requester = {},
    precondition?: Precondition,
  ): Promise<ApiReply<'fleet.apply'>> {
    const { fleets, warnings } = readManifestValue(manifest, 'manifest');
    // The results are kept across retries, because a retry finds the fleets of the first attempt
    // unchanged.
    const results = new Map<string, Applied>();
    await this.scheduler.transact(async (snapshot, writer) => {
      await precondition?.();
      for (const { record, current, removed } of admitManifest(fleets, snapshot, requester)) {
        const { namespace, name } = record.fleet.metadata;
        const key = keyOf({ namespace, name });
        const earlier = results.get(key);
        let result = earlier?.result ?? 'unchanged';
        if (record !== current) {
          await writer.putFleet(record);
          result = current && current.state !== 'deleted' ? 'configured' : 'created';
          this.logger.log(`${result} fleet ${displayName({ namespace, name })}`);
        }
        const { generation } = record;
        const all = [...(earlier?.removed ?? []), ...removed];
        results.set(key, { namespace, name, generation, result, removed: all });
      }
    });
    return {
      fleets: withinOneMessage([...results.values()]),
      warnings: warnings.map(formatProblem),
    };
  }

  async preview(manifest: unknown): Promise<ApiReply<'fleet.preview'>> {
    const { fleets } = readManifestValue(manifest, 'manifest');
    const snapshot = await this.store.read();
    const admitted = admitManifest(fleets, snapshot);
    const differs = admitted.some(({ record, current }) => record !== current);
    const records = admitted.map(({ record }) => this.images.measured(record, snapshot.hosts));
    return { ...preview(snapshot, await Promise.all(records)), differs };
  }

  async previewRemovals(
    request: ApiRequest<'resource.preview'>,
  ): Promise<ApiReply<'resource.preview'>> {
    const { fleets } = readManifestValue(request.manifest, 'manifest');
    const snapshot = await this.store.read();
    const changed = admitManifest(fleets, snapshot, request)
      .filter(({ record, current }) => record !== current)
      .map(({ record }) => record);
    const machines = changed.length > 0 ? removals(snapshot, changed) : [];
    return { ...page(machines, ({ uuid }) => uuid, request), differs: changed.length > 0 };
  }

  delete(
    ref: FleetRef,
    requester: Requester = {},
    precondition?: Precondition,
  ): Promise<ApiReply<'fleet.delete'>> {
    return this.scheduler.transact(async (snapshot, writer) => {
      await precondition?.();
      const record = changeable(snapshot, ref);
      const refusals = refuseRequester(record, requester);
      if (refusals.length > 0) throw RequestError.refusing(ref, refusals);
      if (record.state === 'deleting') return { ...ref, generation: record.generation };
      const generation = record.generation + 1;
      await writer.putFleet({ ...record, generation, state: 'deleting' });
      this.logger.log(`deleting fleet ${displayName(ref)}`);
      return { ...ref, generation };
    });
  }

  rotate(ref: FleetRef, precondition?: Precondition): Promise<FleetRef> {
    return this.scheduler.transact(async (snapshot, writer) => {
      await precondition?.();
      const record = changeable(snapshot, ref);
      const { credentials, generation, state } = record;
      if (credentials.sealedPassword !== undefined || state !== 'active') {
        const cause =
          state === 'active' ? 'has a password of your own: apply it with another' : `is ${state}`;
        throw new RequestError('Refused', `fleet ${displayName(ref)} ${cause}`);
      }
      const rotation = (credentials.rotation ?? 0) + 1;
      await writer.putFleet({
        ...record,
        generation: generation + 1,
        credentials: { ...credentials, rotation, keyVersion: keyVersionOf(snapshot.key) },
      });
      return ref;
    });
  }
}

/** Lists as many removed machines as fit, and counts the rest. A fleet that loses none has no list. */
function withinOneMessage(fleets: Applied[]): Applied[] {
  let bytes = 0;
  return fleets.map(({ removed: all = [], ...fleet }) => {
    if (all.length === 0) return fleet;
    const removed = all
      .map(({ name, host, disks }) => ({ name, host, disks }))
      .filter((machine) => (bytes += JSON.stringify(machine).length + 1) <= MAX_REMOVED_BYTES);
    return { ...fleet, removed, omitted: all.length - removed.length };
  });
}

/** Completes each of OpenShift's partial fleets from the stored one, and then admits the fleets. */
function admitManifest(
  loaded: LoadedFleet[],
  snapshot: Snapshot,
  requester: Requester = {},
): Admitted[] {
  refuseWhileHeld(snapshot);
  const fleets = loaded.map((each) => {
    const stored = snapshot.fleets.get(keyOf(each.fleet.metadata));
    return wholeFleet(each, stored && stored.state !== 'deleted' ? manifestOf(stored) : undefined);
  });
  return admit(fleets, snapshot, requester);
}

function refuseWhileHeld({ hold }: Snapshot): void {
  if (hold !== undefined) throw new RequestError('Unavailable', hold);
}

export function changeable(snapshot: Snapshot, ref: FleetRef): FleetRecord {
  refuseWhileHeld(snapshot);
  const record = snapshot.fleets.get(keyOf(ref));
  if (record && record.state !== 'deleted') return record;
  throw new RequestError('NotFound', `there is no fleet ${displayName(ref)}`);
}
