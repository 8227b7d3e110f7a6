import {
  type ApiReply,
  bmcEndpoints,
  keyOf,
  type ListRequest,
  type MachineReport,
  type MachineView,
  type Placement,
  type Unplaced,
} from '@softmetal/contracts';
import { describeMachines } from '@softmetal/planner';
import type { KnownHost } from '../schedule/hosts';
import type { Snapshot } from '../schedule/snapshot';
import { page } from './page';

type Status = Pick<MachineView, 'phase' | 'power' | 'pending' | 'reason' | 'message'>;

function statusOf(removing: boolean, host?: KnownHost, seen?: MachineReport): Status {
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

export function machinesOn(placement: Placement, { hosts, fleets }: Snapshot): MachineView[] {
  const host = hosts.get(placement.host);
  const reports = new Map(host?.report.machines.map((seen) => [seen.uuid, seen]));
  const placed = new Map(
    placement.fleets.flatMap(({ machines }) => machines.map((machine) => [machine.uuid, machine])),
  );
  return describeMachines(placement).map(({ tombstone, ...machine }) => {
    const record = fleets.get(keyOf({ namespace: machine.namespace, name: machine.fleet }));
    const own = placed.get(machine.uuid);
    const seen = reports.get(machine.uuid);
    return {
      ...machine,
      interfaces: machine.interfaces.map((nic) =>
        seen?.borrowedNetworks?.includes(nic.network) ? { ...nic, ip: undefined } : nic,
      ),
      ...statusOf(tombstone !== undefined, host, seen),
      labels: record?.fleet.spec.machineSets.find(({ name }) => name === machine.set)?.labels ?? {},
      bmc: host && own && bmcEndpoints(host.report.bmc.address, own),
    };
  });
}

export function listMachines(snapshot: Snapshot, request: ListRequest): ApiReply<'machines.list'> {
  const placed = [...snapshot.placements.values()].flatMap((on) => machinesOn(on, snapshot));
  const wanted = [...placed, ...snapshot.unplaced].filter(
    ({ namespace, fleet }) =>
      namespace === (request.namespace ?? namespace) && fleet === (request.fleet ?? fleet),
  );
  // A machine that waits for its name to come free shares it with the one that holds it.
  const key = (item: (typeof wanted)[number]): string =>
    `${keyOf(item)} ${'uuid' in item ? item.uuid : item.fleet}`;
  const { items, ...cursor } = page(wanted, key, request);
  return {
    items: items.filter((item) => 'uuid' in item),
    unplaced: items.filter((item): item is Unplaced => !('uuid' in item)),
    ...cursor,
  };
}
