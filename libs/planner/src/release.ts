import type { PlacedFleet, PlacedMachine, Placement } from '@softmetal/contracts';

/**
 * Frees the tombstoned machines that the agent has reported gone (invariant 4), with whatever only
 * they used. A machine without a tombstone stays, whatever is reported (invariant 3).
 */
export function release(
  placement: Placement,
  goneUuids: ReadonlySet<string>,
): Placement | undefined {
  const isGone = ({ uuid, tombstone }: PlacedMachine) =>
    tombstone !== undefined && goneUuids.has(uuid);
  if (!placement.fleets.some(({ machines }) => machines.some(isGone))) return undefined;
  const fleets = placement.fleets
    .map((fleet) =>
      keeping(
        fleet,
        fleet.machines.filter((machine) => !isGone(machine)),
      ),
    )
    .filter(({ machines }) => machines.length > 0);
  return { ...placement, generation: placement.generation + 1, fleets };
}

function keeping(fleet: PlacedFleet, machines: PlacedMachine[]): PlacedFleet {
  const networks = new Set(machines.flatMap(({ interfaces }) => interfaces.map((i) => i.network)));
  return {
    ...fleet,
    networks: fleet.networks.filter(({ name }) => networks.has(name)),
    shapes: pick(
      fleet.shapes,
      machines.map(({ shape }) => shape),
    ),
    sharedCpus: pick(
      fleet.sharedCpus,
      machines.filter(({ cpus }) => !cpus).map(({ cell }) => String(cell)),
    ),
    machines,
  };
}

function pick<T>(record: Record<string, T>, keys: string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => keys.includes(key)));
}
