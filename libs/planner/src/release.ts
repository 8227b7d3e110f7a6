import type { PlacedMachine, Placement } from '@softmetal/contracts';
import { withMachines } from './claims';

/** The machines that the agent saw with nothing pending, in its report on `generation`. */
export interface Settled {
  generation: number;
  uuids: ReadonlySet<string>;
}

/**
 * Frees what the agent has reported unused (invariant 4): tombstoned machines that are gone, and
 * the former claims of settled ones. A machine without a tombstone stays, whatever is reported
 * (invariant 3). Undefined if there is nothing to free.
 */
export function release(
  placement: Placement,
  goneUuids: ReadonlySet<string>,
  settled?: Settled,
): Placement | undefined {
  const isGone = ({ uuid, tombstone }: PlacedMachine) =>
    tombstone !== undefined && goneUuids.has(uuid);
  const fleets = placement.fleets.map((fleet) => {
    const machines = fleet.machines
      .filter((machine) => !isGone(machine))
      .map((machine) => (settled?.uuids.has(machine.uuid) ? settle(machine, settled) : machine));
    const isSame = fleet.machines.every((machine, i) => machine === machines[i]);
    return isSame ? fleet : withMachines(fleet, machines);
  });
  if (fleets.every((fleet, i) => fleet === placement.fleets[i])) return undefined;
  return {
    ...placement,
    generation: placement.generation + 1,
    fleets: fleets.filter(({ machines }) => machines.length > 0),
  };
}

/** A report says nothing of a change that came after it. */
function settle(machine: PlacedMachine, { generation }: Settled): PlacedMachine {
  const { held = [], ...rest } = machine;
  const later = held.filter((claims) => claims.generation > generation);
  if (later.length === held.length) return machine;
  return later.length > 0 ? { ...rest, held: later } : rest;
}
