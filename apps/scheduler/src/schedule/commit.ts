import { randomUUID } from 'node:crypto';
import type { StateStore } from '@softmetal/bus';
import { keyOf, type Placement, type Unplaced } from '@softmetal/contracts';
import {
  addedViolations,
  checkInvariants,
  checkTransition,
  plan,
  release,
} from '@softmetal/planner';
import { goneMachines, type KnownHost } from './hosts';

/**
 * Brings the stored placements in line with the fleets. Each write holds the invariants by itself,
 * so this may be cut short anywhere, by a crash or by a ConflictError.
 */
export async function schedule(
  store: StateStore,
  known: ReadonlyMap<string, KnownHost>,
): Promise<Unplaced[]> {
  // 1. Take back what the agents have removed.
  for (const placement of store.placements.values()) {
    const report = known.get(placement.host)?.report;
    const released = report && release(placement, goneMachines(placement, report));
    if (released) await store.putPlacement(released);
  }

  // 2. Plan, and have the checker look at the result.
  const hosts = [...known.values()].map(({ host }) => host);
  const fleets = [...store.fleets.values()];
  const placements = [...store.placements.values()];
  const planned = plan({ fleets, hosts, placements, newUuid: () => randomUUID() });
  if (planned.placements.length > 0) verify(store.placements, planned.placements, known);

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
  return planned.unplaced;
}

/** A host can change under its machines, so only what the plan itself adds counts against it. */
function verify(
  before: ReadonlyMap<string, Placement>,
  changed: Placement[],
  known: ReadonlyMap<string, KnownHost>,
): void {
  const hosts = [...known.values()].map(({ host }) => host);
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
