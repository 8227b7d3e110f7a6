import { randomUUID } from 'node:crypto';
import { type FleetRecord, keyOf, type Preview } from '@softmetal/contracts';
import { diffPlacements, plan } from '@softmetal/planner';
import { planInputOf, type Snapshot } from '../schedule/snapshot';

const MAX_LISTED = 500;

/** Plans with `records` in place of the stored ones, and stores nothing. */
export function preview(snapshot: Snapshot, records: FleetRecord[]): Preview {
  const replaced = new Map(records.map((record) => [keyOf(record.fleet.metadata), record]));
  const input = planInputOf({ ...snapshot, fleets: new Map([...snapshot.fleets, ...replaced]) });
  const planned = plan({ ...input, newUuid: () => randomUUID() });
  const { added, changed, removed } = diffPlacements(input.placements, planned.placements);
  const unplaced = planned.unplaced.filter(({ namespace, fleet }) =>
    replaced.has(keyOf({ namespace, name: fleet })),
  );

  let omitted = 0;
  const first = <T>(items: T[]): T[] => {
    omitted += Math.max(0, items.length - MAX_LISTED);
    return items.slice(0, MAX_LISTED);
  };
  const lists = {
    added: first(added),
    changed: first(changed),
    removed: first(removed),
    unplaced: first(unplaced),
  };
  return { ...lists, omitted };
}
