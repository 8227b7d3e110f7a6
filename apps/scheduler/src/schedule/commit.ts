import { randomUUID } from 'node:crypto';
import type { StateStore } from '@softmetal/bus';
import { keyOf } from '@softmetal/contracts';
import { plan, type PlanChecker, type PlannerMemory, type Violation } from '@softmetal/planner';
import { type KnownHost, released } from './hosts';
import { planInputOf, type Shortfall } from './snapshot';

/**
 * Brings the stored placements in line with the fleets. Each write holds the invariants by itself,
 * so this may be cut short anywhere, by a crash or by a ConflictError.
 */
export async function schedule(
  store: StateStore,
  known: ReadonlyMap<string, KnownHost>,
  memory: PlannerMemory,
  checker: PlanChecker,
): Promise<Shortfall> {
  // 1. Take back what the agents have removed, and what restarted machines held.
  for (const placement of store.placements.values()) {
    const report = known.get(placement.host)?.report;
    const freed = report && memory.awaitsRelease(placement) && released(placement, report);
    if (freed) await store.putPlacement(freed);
  }

  // 2. Plan, and have the checker look at the result.
  const { fleets, placements } = store;
  const input = planInputOf({ fleets, placements, hosts: known, memory });
  const planned = plan({ ...input, newUuid: () => randomUUID() });
  verify(checker.violations(placements, planned.placements, input.hosts));

  // 3. Commit, one host at a time.
  for (const placement of planned.placements) await store.putPlacement(placement);

  // 4. A fleet that is being deleted is gone once no host has a part of it.
  const present = new Set(
    [...store.placements.values()].flatMap(({ fleets }) => fleets.map(keyOf)),
  );
  for (const [key, record] of store.fleets) {
    if (record.state !== 'deleting' || present.has(key)) continue;
    await store.putFleet({ ...record, state: 'deleted' });
  }
  return { unplaced: planned.unplaced, unchanged: planned.unchanged };
}

function verify(violations: Violation[]): void {
  if (violations.length === 0) return;
  const messages = violations.map(({ message }) => message).join('; ');
  throw new Error(`the plan breaks an invariant, and was not committed: ${messages}`);
}
