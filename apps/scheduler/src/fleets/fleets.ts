import { Injectable, Logger } from '@nestjs/common';
import {
  type ApiReply,
  displayName,
  type FleetRecord,
  type FleetRef,
  keyOf,
  RequestError,
} from '@softmetal/contracts';
import { ClusterKey } from '@softmetal/credentials';
import { formatProblem, type LoadedFleet, readManifestValue } from '@softmetal/manifests';
import { refuseChange } from '@softmetal/planner';
import { Scheduler } from '../schedule/scheduler';
import { planInputOf, type Snapshot } from '../schedule/snapshot';
import { preview } from './preview';
import { recordFor } from './record';

type Applied = ApiReply<'fleet.apply'>['fleets'][number];

@Injectable()
export class Fleets {
  private readonly logger = new Logger('fleets');

  constructor(
    private readonly scheduler: Scheduler,
    private readonly key: ClusterKey,
  ) {}

  /** If any fleet of the manifest is refused, none is stored. */
  async apply(manifest: unknown): Promise<ApiReply<'fleet.apply'>> {
    const { fleets, warnings } = readManifestValue(manifest, 'manifest');
    // Outlives a retry, which finds the fleets that the first try stored unchanged.
    const results = new Map<string, Applied>();
    await this.scheduler.transact(async (store, snapshot) => {
      const records = this.admit(fleets, snapshot);
      for (const record of records) {
        const { namespace, name } = record.fleet.metadata;
        const key = keyOf({ namespace, name });
        const current = store.fleets.get(key);
        let result = results.get(key)?.result ?? 'unchanged';
        if (record !== current) {
          await store.putFleet(record);
          result = current?.state === 'active' ? 'configured' : 'created';
          this.logger.log(`${result} fleet ${displayName({ namespace, name })}`);
        }
        results.set(key, { namespace, name, generation: record.generation, result });
      }
    });
    return { fleets: [...results.values()], warnings: warnings.map(formatProblem) };
  }

  preview(manifest: unknown): Promise<ApiReply<'fleet.preview'>> {
    const { fleets } = readManifestValue(manifest, 'manifest');
    return this.scheduler.read((snapshot) => preview(snapshot, this.admit(fleets, snapshot)));
  }

  delete(ref: FleetRef): Promise<FleetRef> {
    return this.scheduler.transact(async (store) => {
      const record = store.fleets.get(keyOf(ref));
      if (!record || record.state === 'deleted') {
        throw new RequestError('NotFound', `there is no fleet ${displayName(ref)}`);
      }
      if (record.state === 'active') {
        await store.putFleet({ ...record, generation: record.generation + 1, state: 'deleting' });
        this.logger.log(`deleting fleet ${displayName(ref)}`);
      }
      return ref;
    });
  }

  /** Checks each fleet against the stored ones, and against those before it in the manifest. */
  private admit(loaded: LoadedFleet[], snapshot: Snapshot): FleetRecord[] {
    const all = new Map(snapshot.fleets);
    const state = planInputOf(snapshot);
    return loaded.map(({ fleet }) => {
      const current = all.get(keyOf(fleet.metadata));
      const record = recordFor(fleet, current, this.key);
      if (record === current) return record;
      const refusals =
        current?.state === 'deleting'
          ? [{ path: ['metadata', 'name'], message: 'it is being deleted: wait until it is gone' }]
          : refuseChange({ ...state, next: fleet, fleets: [...all.values()] });
      if (refusals.length > 0) throw RequestError.refusing(fleet.metadata, refusals);
      all.set(keyOf(fleet.metadata), record);
      return record;
    });
  }
}
