/** The machines that are asked for and not yet placed. */
import { keyOf, type FleetRef, type Host, type Placement } from '@softmetal/contracts';
import type { Demand, WantedFleet } from './demand';
import { countOf, machineName } from './names';

export interface World {
  fleets: ReadonlyMap<string, WantedFleet>;
  /** In name order. */
  hosts: readonly Host[];
  demands: readonly Demand[];
  placements: ReadonlyMap<string, Placement>;
}

export interface NewMachine {
  name: string;
  index: number;
}

/** Machines that are alike in their needs and in the hosts they may go to. */
export interface Batch {
  demand: Demand;
  hosts: readonly Host[];
  machines: NewMachine[];
}

export interface NameHolder {
  fleet: FleetRef;
  set: string;
  isRemoving: boolean;
}

export function nameHolders(placements: Iterable<Placement>): Map<string, NameHolder> {
  const holders = new Map<string, NameHolder>();
  for (const fleet of [...placements].flatMap(({ fleets }) => fleets)) {
    for (const { name, set, tombstone } of fleet.machines) {
      const isRemoving = tombstone !== undefined;
      holders.set(keyOf({ namespace: fleet.namespace, name }), { fleet, set, isRemoving });
    }
  }
  return holders;
}

/** The machines that the demands lack, by fleet, set, host (with perHost) and index. */
export function missingMachines({ demands, placements }: World): Batch[] {
  const holders = nameHolders(placements.values());
  const batch = (demand: Demand, hosts: readonly Host[]): Batch => {
    const { fleet, set } = demand;
    const machines = Array.from({ length: countOf(set) }, (_, index) => ({
      name: machineName(fleet.name, set, hosts[0]?.name ?? '*', index),
      index,
    })).filter(({ name }) => {
      const holder = holders.get(keyOf({ namespace: fleet.namespace, name }));
      return (
        !holder || holder.isRemoving || holder.fleet.name !== fleet.name || holder.set !== set.name
      );
    });
    return { demand, hosts, machines };
  };
  const liveSets = new Set(
    [...holders.values()].filter((h) => !h.isRemoving).map((h) => `${keyOf(h.fleet)}/${h.set}`),
  );
  return demands
    .flatMap((demand) => {
      const { fleet, set, hosts } = demand;
      if (set.perHost === undefined) return [batch(demand, hosts)];
      if (hosts.length > 0) return hosts.map((host) => batch(demand, [host]));
      // A perHost set that is nowhere must show as waiting, not as complete.
      return liveSets.has(`${fleet.key}/${set.name}`) ? [] : [batch(demand, [])];
    })
    .filter(({ machines }) => machines.length > 0);
}
