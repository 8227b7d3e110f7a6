import { compareNames, keyOf } from '@softmetal/contracts';
import type { FleetRecord, Host, PlacedFleet, Placement } from '@softmetal/contracts';
import { same } from './canonical';
import type { World } from './demand/batches';
import { demandsOf, wantedFleets, type WantedFleet } from './demand/demand';
import { asksFor } from './demand/names';
import { fixedFieldChanges } from './demand/networks';

/** All that the planner is told. */
export interface State {
  fleets: readonly FleetRecord[];
  hosts: readonly Host[];
  placements: readonly Placement[];
}

/** The state in the planner's terms, with placements that follow the records. */
export function worldOf(state: State): World {
  const fleets = wantedFleets(state.fleets);
  const hosts = state.hosts.toSorted((a, b) => compareNames(a.name, b.name));
  const placements = new Map(state.placements.map((old) => [old.host, followRecords(old, fleets)]));
  return { fleets, hosts, demands: demandsOf(fleets.values(), hosts), placements };
}

/**
 * Carries the records' settings into a placement, and tombstones the machines that are no longer
 * asked for. It frees nothing. Returns the placement itself if nothing differs.
 */
function followRecords(placement: Placement, wanted: ReadonlyMap<string, WantedFleet>) {
  const fleets = placement.fleets.map((placed) => {
    const fleet = wanted.get(keyOf(placed));
    return fleet ? followSettings(tombstone(placed, fleet, placement), fleet) : placed;
  });
  return withFleets(placement, fleets);
}

export function withFleets(placement: Placement, fleets: PlacedFleet[]): Placement {
  const isSame = fleets.every((fleet, i) => fleet === placement.fleets[i]);
  return isSame ? placement : { ...placement, fleets };
}

function tombstone(placed: PlacedFleet, fleet: WantedFleet, { host, generation }: Placement) {
  const machines = placed.machines.map((machine) => {
    const set = fleet.sets.get(machine.set);
    const stays = set && asksFor(fleet.name, set, host, machine);
    if (stays || machine.tombstone !== undefined) return machine;
    return { ...machine, tombstone: generation + 1 };
  });
  const isSame = machines.every((machine, i) => machine === placed.machines[i]);
  return isSame ? placed : { ...placed, machines };
}

function followSettings(placed: PlacedFleet, fleet: WantedFleet): PlacedFleet {
  if (fleet.isDeleting) return placed;
  const networks = placed.networks.map((network) => {
    const spec = fleet.networks.get(network.name)?.spec;
    if (!spec || fixedFieldChanges(network, spec).length > 0) return network;
    const { address, dhcpBlock } = network;
    return { ...spec, ...(address && { address }), ...(dhcpBlock && { dhcpBlock }) };
  });
  const { vmBridge: oldBridge, ...rest } = placed;
  const { vmBridge } = fleet.spec;
  const next = { credentials: fleet.credentials, networks: inFleetOrder(networks, fleet) };
  const isSame =
    vmBridge === oldBridge &&
    same(next, { credentials: placed.credentials, networks: placed.networks });
  return isSame ? placed : { ...rest, ...next, ...(vmBridge && { vmBridge }) };
}

/** Networks that the fleet has dropped come last. */
export function inFleetOrder<T extends { name: string }>(networks: T[], fleet: WantedFleet): T[] {
  const names = [...fleet.networks.keys()];
  const position = ({ name }: T) => (fleet.networks.has(name) ? names.indexOf(name) : names.length);
  return networks.toSorted((a, b) => position(a) - position(b));
}
