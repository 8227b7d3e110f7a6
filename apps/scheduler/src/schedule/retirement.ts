import type { Placement } from '@softmetal/contracts';

/** Should the host ever come back, under any installation, it removes what it has. */
export function tombstoned(placement: Placement): Placement {
  const generation = placement.generation + 1;
  const fleets = placement.fleets.map((fleet) => ({
    ...fleet,
    machines: fleet.machines.map((machine) => ({
      ...machine,
      tombstone: machine.tombstone ?? generation,
    })),
  }));
  return { ...placement, generation, installation: undefined, fleets };
}

const disowned = new WeakMap<Placement, Placement>();

/**
 * A retired host's placement, as the planner sees it: in a namespace that no fleet can have. Its
 * machines' names are then free, and their addresses still taken.
 */
export function asDisowned(placement: Placement): Placement {
  const seen = disowned.get(placement) ?? {
    ...placement,
    fleets: placement.fleets.map((fleet) => ({
      ...fleet,
      namespace: `retired:${placement.host}:${fleet.namespace}`,
    })),
  };
  disowned.set(placement, seen);
  return seen;
}
