/** Finds the machines that a request names. */
import {
  DEFAULT_NAMESPACE,
  displayName,
  type Feature,
  type FleetRef,
  keyOf,
  type MachineReport,
  type MachineView,
  type PlacedFleet,
  type PlacedMachine,
  type Placement,
  RequestError,
  type Targets,
} from '@softmetal/contracts';
import { hasLabels } from '@softmetal/planner';
import { memoize } from '../memoize';
import type { AssessedHost } from '../state/hosts';
import type { Snapshot } from '../state/snapshot';
import { machinesOn, machineView } from '../views/machines';

export interface Selected {
  placement: Placement;
  fleet: PlacedFleet;
  machine: PlacedMachine;
  view: MachineView;
  report: MachineReport | undefined;
}

const reportsOf = memoize(
  ({ report }: AssessedHost) => new Map(report.machines.map((each) => [each.uuid, each])),
);

function selectOn(
  placement: Placement,
  snapshot: Snapshot,
  isWanted: (fleet: PlacedFleet, machine: PlacedMachine) => boolean,
): Selected[] {
  const wanted = placement.fleets.flatMap((fleet) =>
    fleet.machines
      .filter((machine) => isWanted(fleet, machine))
      .map((machine) => ({ fleet, machine })),
  );
  if (wanted.length === 0) return [];
  const states = new Map(machinesOn(placement, snapshot).map((state) => [state.uuid, state]));
  const host = snapshot.hosts.get(placement.host);
  return wanted.flatMap(({ fleet, machine }) => {
    const state = states.get(machine.uuid);
    const report = host && reportsOf(host).get(machine.uuid);
    return state ? { placement, fleet, machine, report, view: machineView(state, snapshot) } : [];
  });
}

/** Takes a machine's name or its UUID. */
export function find(snapshot: Snapshot, ref: FleetRef): Selected {
  for (const placement of snapshot.placements.values()) {
    const [found] = selectOn(
      placement,
      snapshot,
      ({ namespace }, { name, uuid }) =>
        namespace === ref.namespace && (name === ref.name || uuid === ref.name),
    );
    if (found) return found;
  }
  const waiting = snapshot.plan.unplaced.find((machine) => keyOf(machine) === keyOf(ref));
  const namesake = [...snapshot.placements.values()]
    .flatMap(({ fleets }) => fleets)
    .find(({ machines }) => machines.some(({ name }) => name === ref.name));
  const hint = namesake ? `; did you mean ${keyOf({ ...namesake, name: ref.name })}?` : '';
  const message = waiting
    ? `${displayName(ref)} is not placed yet: ${waiting.message}`
    : `there is no machine ${displayName(ref)}${hint}`;
  throw new RequestError('NotFound', message);
}

/** Returns the machines that meet every one of the conditions. One that is being removed meets none. */
export function select(
  snapshot: Snapshot,
  targets: Partial<Targets>,
  { mayBeEmpty = false } = {},
): Selected[] {
  const { machines, selector = {}, fleet: name } = targets;
  const namespace = targets.namespace ?? (name === undefined ? undefined : DEFAULT_NAMESPACE);
  const isInFleet = (fleet: PlacedFleet) =>
    fleet.namespace === (namespace ?? fleet.namespace) && fleet.name === (name ?? fleet.name);
  const candidates = machines
    ? machines
        .map((ref) => find(snapshot, ref))
        .filter(({ fleet }) => name === undefined || isInFleet(fleet))
    : [...snapshot.placements.values()].flatMap((placement) =>
        selectOn(placement, snapshot, isInFleet),
      );
  const selected = candidates.filter(
    ({ machine, view: { labels } }) =>
      machine.tombstone === undefined && hasLabels(selector, labels),
  );
  if (selected.length === 0 && !mayBeEmpty)
    throw new RequestError('NotFound', 'no machine matches');
  return [...new Map(selected.map((each) => [each.machine.uuid, each])).values()];
}

/** A request to a silent agent would only time out, and hold up the commands that wait behind it. */
export function requireAgent(
  view: MachineView,
  feature: Feature | undefined,
  { hosts }: Snapshot,
): void {
  const host = hosts.get(view.host);
  if (host?.silent !== false) {
    const advice = feature === undefined ? '; use its BMC' : '';
    throw new RequestError(
      'Unavailable',
      `${displayName(view)}: the agent of ${view.host} is silent${advice}`,
    );
  }
  if (feature && !host.host.features?.includes(feature))
    throw new RequestError(
      'Refused',
      `${displayName(view)}: the agent of ${view.host} is too old for ${feature}: upgrade softmetal there`,
    );
}
