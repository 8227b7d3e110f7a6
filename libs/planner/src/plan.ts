import { compareNames, type Placement, type Unplaced } from '@softmetal/contracts';
import { emptyPlacement, renumber, withNewMachines, withSharedCpus } from './assemble';
import { assign } from './assign/assign';
import { groupBy, ranked } from './collections';
import { missingMachines } from './demand/batches';
import { summarize } from './explain';
import { planningStateOf, type State } from './apply-records';
import { attachHosts, connectHosts } from './overlays';
import { type BlockedResize, resize } from './resize/resize';

export interface PlanInput extends State {
  /** Called once for each machine that the plan places. */
  newUuid: (machine: { namespace: string; name: string }) => string;
}

export interface Plan {
  /** The placements that changed, in host order. Each has its next generation. */
  placements: Placement[];
  unplaced: Unplaced[];
  /** Placed machines that keep an earlier shape, because the new one does not fit where they are. */
  unchanged: Unplaced[];
}

/**
 * A plan only adds machines' claims and tombstones; `release` alone frees them. So the old placements with any
 * subset of the new ones hold invariant 1, and a scheduler may crash between two commits.
 */
export function plan(input: PlanInput): Plan {
  // 1. Apply the records: new settings, tombstones for what is no longer asked for, and the hosts
  // that overlays list.
  const current = attachHosts(planningStateOf(input));

  // 2. Change the placed machines. They cannot move, so they choose before new ones.
  const { planning, blocked } = resize(current);
  const { hosts, upToDate } = planning;

  // 3. Fit the machines that are missing.
  const batches = missingMachines(planning);
  const assignment = assign(planning, batches);
  const unplaced = batches.flatMap((batch) => summarize(batch, assignment, hosts.length));

  // 4. Give them UUIDs and addresses, in the order of the files.
  const newMachines = batches.flatMap((batch) => {
    const { demand } = batch;
    return ranked(assignment.allocated.get(batch) ?? [], ({ index }) => [index]).map(
      (allocation) => {
        const uuid = input.newUuid({ namespace: demand.fleet.namespace, name: allocation.name });
        return { demand, allocation, uuid };
      },
    );
  });
  renumber(newMachines.map(({ allocation }) => allocation));

  // 5. Write them into their hosts' placements.
  const placements = new Map(planning.placements);
  const newMachinesByHost = groupBy(newMachines, ({ allocation }) => allocation.host);
  for (const host of hosts) {
    const added = newMachinesByHost.get(host.name);
    const placement = placements.get(host.name);
    if (!added && (!placement || upToDate.has(placement))) continue;
    const grown = withNewMachines(placement ?? emptyPlacement(host.name), added ?? []);
    placements.set(host.name, withSharedCpus(grown, assignment.capacity(host), planning));
  }

  // 6. Give each host of an overlay the list of its peers.
  connectHosts(placements, planning);

  // Later plans may skip the placements that this one has left as they are.
  const blockedHosts = new Set(blocked.map(({ placement }) => placement.host));
  for (const old of input.placements) {
    if (placements.get(old.host) === old && !blockedHosts.has(old.host)) upToDate.add(old);
  }

  const untouched = new Set(input.placements);
  const changed = [...placements.values()]
    .filter((placement) => !untouched.has(placement))
    .map((placement) => ({ ...placement, generation: placement.generation + 1 }))
    .sort((a, b) => compareNames(a.host, b.host));
  // A blocked resize's message quotes what the whole plan leaves free, so new machines outdate it.
  const isStale = blocked.length > 0 && newMachines.length > 0;
  const unchanged = (isStale ? resize({ ...planning, placements }).blocked : blocked).map(
    asUnplaced,
  );
  return { placements: changed, unplaced, unchanged };
}

function asUnplaced({ machine, demand: { fleet }, reason, message }: BlockedResize): Unplaced {
  const { name, set } = machine;
  return { name, namespace: fleet.namespace, fleet: fleet.name, set, reason, message };
}
