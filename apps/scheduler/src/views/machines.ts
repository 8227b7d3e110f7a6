import {
  type ApiReply,
  type ApiRequest,
  bmcEndpoints,
  displayName,
  type FleetRef,
  isSimulated,
  isUnderWay,
  keyOf,
  type MachineReport,
  type MachineView,
  OPERATION_REASON,
  type Placement,
  RequestError,
  SIMULATED_LABEL,
  simulatedEndpoints,
  type Unplaced,
} from '@softmetal/contracts';
import { describeMachines, explain } from '@softmetal/planner';
import { memoize } from '../memoize';
import type { AssessedHost } from '../state/hosts';
import { type LastPlan, planInputOf, type Snapshot } from '../state/snapshot';
import { inKeyOrder, pageOfSorted } from './page';

type Status = Pick<MachineView, 'phase' | 'power' | 'pending' | 'reason' | 'message'>;

function statusOf(removing: boolean, host?: AssessedHost, seen?: MachineReport): Status {
  if (!host || host.silent) {
    const message = host?.host.unavailable ?? 'its agent has not reported';
    return { phase: removing ? 'Removing' : 'Unknown', reason: 'HostSilent', message };
  }
  const { unavailable } = host.host;
  if (!seen)
    return {
      phase: removing ? 'Removing' : unavailable ? 'Unknown' : 'Placed',
      message: unavailable,
    };
  const { phase, power, pending, reason, message } = seen;
  return {
    phase: removing || phase === 'Removed' ? 'Removing' : phase,
    power,
    pending,
    reason,
    message,
  };
}

const UNDER_WAY = {
  phase: 'Preparing',
  reason: OPERATION_REASON,
  message: 'its disks are being copied or replaced',
} as const;

/** A machine's view without its labels, which come from the fleet's record. */
export type MachineState = Omit<MachineView, 'labels'>;

const statesOn = memoize((placement: Placement, host: AssessedHost | undefined): MachineState[] => {
  const reports = new Map(host?.report.machines.map((seen) => [seen.uuid, seen]));
  const placed = new Map(
    placement.fleets.flatMap(({ machines, shapes }) =>
      machines.map((machine) => [
        machine.uuid,
        { ...machine, vendor: shapes[machine.shape]?.bmc?.vendor },
      ]),
    ),
  );
  return describeMachines(placement).map(({ tombstone, ...machine }) => {
    const own = placed.get(machine.uuid);
    const seen = reports.get(machine.uuid);
    const status = statusOf(tombstone !== undefined, host, seen);
    const linksDown = machine.interfaces
      .filter(({ mac }) => seen?.linksDown?.includes(mac))
      .map(({ name }) => name);
    return {
      ...machine,
      interfaces: machine.interfaces.map((nic) =>
        seen?.borrowedNetworks?.includes(nic.network) ? { ...nic, ip: undefined } : nic,
      ),
      ...status,
      // The agent may not have seen the operation yet.
      ...(isUnderWay(own?.operation) && status.phase === 'Ready' && UNDER_WAY),
      ...(host && isSimulated(host.host)
        ? {
            simulated: true,
            bmc:
              seen?.ports &&
              simulatedEndpoints(
                host.report.bmc.address,
                { ...machine, ports: seen.ports },
                own?.vendor,
              ),
          }
        : { bmc: host && own && bmcEndpoints(host.report.bmc.address, own, own.vendor) }),
      faults: seen?.faults,
      linksDown: linksDown.length > 0 ? linksDown : undefined,
      operation: own?.operation,
    };
  });
});

export const machinesOn = (placement: Placement, { hosts }: Snapshot): readonly MachineState[] =>
  statesOn(placement, hosts.get(placement.host));

export function machineView({ bmc, ...machine }: MachineState, { fleets }: Snapshot): MachineView {
  const record = fleets.get(keyOf({ namespace: machine.namespace, name: machine.fleet }));
  const set = record?.fleet.spec.machineSets.find(({ name }) => name === machine.set);
  const labels = { ...set?.labels, ...(machine.simulated && { [SIMULATED_LABEL]: 'true' }) };
  return { ...machine, labels, bmc };
}

type Entry =
  Unplaced | { namespace: string; name: string; fleet: string; uuid: string; placement: Placement };

/** The name alone is not unique: a machine can wait for a name that another still holds. */
const entryKey = (entry: Entry): string =>
  `${keyOf(entry)} ${'uuid' in entry ? entry.uuid : entry.fleet}`;

const entriesOn = memoize((placement: Placement): Entry[] =>
  placement.fleets.flatMap(({ namespace, name: fleet, machines }) =>
    machines.map(({ name, uuid }) => ({ namespace, name, fleet, uuid, placement })),
  ),
);

/** No report changes the order, so one sort serves all pages until the next write or plan. */
const allInOrder = memoize((placements: Snapshot['placements'], unplaced: LastPlan['unplaced']) =>
  inKeyOrder([...[...placements.values()].flatMap((on) => entriesOn(on)), ...unplaced], entryKey),
);

/** Sorts only the machines that are asked for by host or by name. */
function entriesFor({ placements, plan }: Snapshot, { hosts, names }: ApiRequest<'machines.list'>) {
  if (!hosts && !names) return allInOrder(placements, plan.unplaced);
  const named = names && new Set(names);
  const isNamed = ({ name }: Entry): boolean => named?.has(name) ?? true;
  const placed = [...new Set(hosts ?? placements.keys())].flatMap((host) => {
    const placement = placements.get(host);
    return placement ? entriesOn(placement).filter(isNamed) : [];
  });
  return inKeyOrder([...placed, ...plan.unplaced.filter(isNamed)], entryKey);
}

const inFleet = memoize(
  (all: ReturnType<typeof entriesFor>, namespace: string | undefined, fleet: string | undefined) =>
    all.filter(
      ({ item }) =>
        item.namespace === (namespace ?? item.namespace) && item.fleet === (fleet ?? item.fleet),
    ),
);

export function listMachines(
  snapshot: Snapshot,
  request: ApiRequest<'machines.list'>,
): ApiReply<'machines.list'> {
  const wanted = inFleet(entriesFor(snapshot, request), request.namespace, request.fleet);
  const { items, ...cursor } = pageOfSorted(wanted, request, (entry) => {
    if (!('uuid' in entry)) return entry;
    const machine = machinesOn(entry.placement, snapshot).find(({ uuid }) => uuid === entry.uuid);
    if (!machine) throw new Error(`${entry.name} is not in its own placement`);
    return machineView(machine, snapshot);
  });
  return {
    items: items.filter((item) => 'uuid' in item),
    unplaced: items.filter((item): item is Unplaced => !('uuid' in item)),
    ...cursor,
  };
}

export function machinePhases(snapshot: Snapshot): string[] {
  const placed = [...snapshot.placements.values()].flatMap((on) => machinesOn(on, snapshot));
  return [...placed.map(({ phase }) => phase), ...snapshot.plan.unplaced.map(() => 'Unplaced')];
}

/** This many obstacles show the pattern, and still fit in one message. */
const MAX_OBSTACLES = 1000;

export function describeMachine(snapshot: Snapshot, ref: FleetRef): ApiReply<'machine.describe'> {
  const unplaced = snapshot.plan.unplaced.find((machine) => keyOf(machine) === keyOf(ref));
  if (unplaced) {
    const obstacles = explain({ ...planInputOf(snapshot), machine: ref });
    return { unplaced, obstacles: obstacles.slice(0, MAX_OBSTACLES) };
  }
  const machine = [...snapshot.placements.values()]
    .flatMap((placement) => machinesOn(placement, snapshot))
    .find((view) => keyOf(view) === keyOf(ref) || view.uuid === ref.name);
  if (!machine) throw new RequestError('NotFound', `there is no machine ${displayName(ref)}`);
  return { machine: machineView(machine, snapshot), obstacles: [] };
}
