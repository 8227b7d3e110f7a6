import type { FleetRecord, Placement, Unplaced } from '@softmetal/contracts';
import type { PlanInput, PlannerMemory } from '@softmetal/planner';
import type { KnownHost } from './hosts';

/** What the last plan could not do. */
export interface Shortfall {
  unplaced: readonly Unplaced[];
  /** Placed machines whose change does not fit where they are. */
  unchanged: readonly Unplaced[];
}

interface World {
  fleets: ReadonlyMap<string, FleetRecord>;
  placements: ReadonlyMap<string, Placement>;
  hosts: ReadonlyMap<string, KnownHost>;
  memory: PlannerMemory;
}

/** All that the scheduler knows. Read it at once: the maps change with the next write. */
export type Snapshot = World & Shortfall;

export function planInputOf({
  fleets,
  placements,
  hosts,
  memory,
}: World): Omit<PlanInput, 'newUuid'> {
  return {
    fleets: [...fleets.values()],
    placements: [...placements.values()],
    hosts: [...hosts.values()].map(({ host }) => host),
    memory,
  };
}
