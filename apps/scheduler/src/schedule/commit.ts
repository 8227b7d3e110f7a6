import { randomUUID } from 'node:crypto';
import type { StateStore } from '@softmetal/bus';
import { type Host, keyOf, type Placement } from '@softmetal/contracts';
import { addedViolations, checkInvariants, checkTransition, plan } from '@softmetal/planner';
import { bound, type KnownHost, released } from './hosts';
import { planInputOf, type Shortfall, worldOf } from './snapshot';

/**
 * Brings the stored placements in line with the fleets. Each write holds the invariants by itself,
 * so this may be cut short anywhere, by a crash or by a ConflictError.
 */
export async function schedule(
  store: StateStore,
  known: ReadonlyMap<string, KnownHost>,
): Promise<Shortfall> {
  const commit = (placement: Placement): Promise<void> =>
    store.putPlacement(
      bound(placement, store.placements.get(placement.host), known.get(placement.host)),
    );

  // 1. Take back what the agents have removed, and what restarted machines held.
  for (const placement of store.placements.values()) {
    const report = known.get(placement.host)?.report;
    const freed = report && released(placement, report);
    if (freed) await commit(freed);
  }

  // 2. Plan, and have the checker look at the result.
  const input = planInputOf(worldOf(store, known));
  const planned = plan({ ...input, newUuid: () => randomUUID() });
  if (planned.placements.length > 0)
    verify(new Map(input.placements.map((each) => [each.host, each])), planned.placements, [
      ...input.hosts,
    ]);

  // 3. Commit, one host at a time.
  for (const placement of planned.placements) await commit(placement);

  // 4. A fleet that is being deleted is gone once no host has a part of it.
  const present = new Set(
    [...worldOf(store, known).placements.values()].flatMap(({ fleets }) => fleets.map(keyOf)),
  );
  for (const [key, record] of store.fleets) {
    if (record.state !== 'deleting' || present.has(key)) continue;
    await store.putFleet({ ...record, state: 'deleted' });
  }
  return { unplaced: planned.unplaced, unchanged: planned.unchanged };
}

/** A host can change under its machines, so only what the plan itself adds counts against it. */
function verify(before: ReadonlyMap<string, Placement>, changed: Placement[], hosts: Host[]): void {
  const after = new Map([...before, ...changed.map((next) => [next.host, next] as const)]);
  const violations = [
    ...addedViolations(
      checkInvariants([...before.values()], hosts),
      checkInvariants([...after.values()], hosts),
    ),
    ...changed.flatMap((next) => checkTransition(before.get(next.host), next)),
  ];
  if (violations.length === 0) return;
  const messages = violations.map(({ message }) => message).join('; ');
  throw new Error(`the plan breaks an invariant, and was not committed: ${messages}`);
}
