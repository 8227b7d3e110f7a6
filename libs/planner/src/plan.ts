import { compareNames } from '@softmetal/contracts';
import type { FleetRecord, Host, Placement, Unplaced } from '@softmetal/contracts';
import { withArrivals, withSharedCpus } from './assemble';
import { Assignment } from './assign';
import { groupBy, ranked } from './collections';
import { missingMachines, type Batch, type World } from './demand/batches';
import { demandsOf, wantedFleets } from './demand/demand';
import { summarize } from './explain/summary';
import { followRecords } from './follow';
import { renumber } from './renumber';

export interface PlanInput {
  fleets: readonly FleetRecord[];
  hosts: readonly Host[];
  placements: readonly Placement[];
  /** Called once for each machine that the plan places. */
  newUuid: (machine: { namespace: string; name: string }) => string;
}

export interface Plan {
  /** Only those that changed, each with the next generation, in host order. */
  placements: Placement[];
  unplaced: Unplaced[];
  /** Placed machines that keep an earlier shape, because the new one does not fit where they are. */
  unchanged: Unplaced[];
}

/**
 * A plan only adds claims and tombstones; `release` alone frees. So the old placements with any
 * subset of the new ones hold invariant 1, and a scheduler may crash between two commits.
 */
export function plan(input: PlanInput): Plan {
  const fleets = wantedFleets(input.fleets);
  const hosts = input.hosts.toSorted((a, b) => compareNames(a.name, b.name));

  // 1. Follow the records: new settings, and tombstones for what is no longer asked for.
  const placements = new Map(input.placements.map((old) => [old.host, followRecords(old, fleets)]));
  const world = { fleets, hosts, placements };

  // 2. Fit the machines that are missing.
  const batches = missingMachines(demandsOf(fleets.values(), hosts), world);
  const assignment = assign(world, batches);
  const unplaced = batches.flatMap((batch) => summarize(batch, assignment, hosts.length));

  // 3. Identify them, in the order of the files.
  const arrivals = batches.flatMap((batch) => {
    const { demand } = batch;
    return ranked(assignment.admitted.get(batch) ?? [], ({ index }) => [index]).map((admission) => {
      const uuid = input.newUuid({ namespace: demand.fleet.namespace, name: admission.name });
      return { demand, admission, uuid };
    });
  });
  renumber(arrivals.map(({ admission }) => admission));

  // 4. Write them into their hosts' placements.
  const arrivalsByHost = groupBy(arrivals, ({ admission }) => admission.host);
  for (const host of hosts) {
    const added = arrivalsByHost.get(host.name);
    if (!added && !placements.has(host.name)) continue;
    const grown = withArrivals(placements.get(host.name) ?? emptyPlacement(host), added ?? []);
    placements.set(host.name, withSharedCpus(grown, assignment.ledger(host), fleets));
  }

  const untouched = new Set(input.placements);
  const changed = [...placements.values()]
    .filter((placement) => !untouched.has(placement))
    .map((placement) => ({ ...placement, generation: placement.generation + 1 }))
    .sort((a, b) => compareNames(a.host, b.host));
  return { placements: changed, unplaced, unchanged: [] };
}

/** Spreads, unless packing tightly places more. */
export function assign(world: World, batches: Batch[]): Assignment {
  const spread = new Assignment(world, batches, 'spread');
  if (spread.waiting.size === 0 || spread.placedCount === 0) return spread;
  const packed = new Assignment(world, batches, 'pack');
  return packed.placedCount > spread.placedCount ? packed : spread;
}

function emptyPlacement({ name }: Host): Placement {
  return { format: 1, host: name, generation: 0, fleets: [] };
}
