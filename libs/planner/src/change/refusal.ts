import type {
  Fleet,
  FleetRecord,
  Host,
  PlacedFleet,
  PlacedMachine,
  Placement,
} from '@softmetal/contracts';
import type { Sample } from '../memory/census';
import type { PlannerMemory } from '../memory/memory';

export interface Change {
  next: Fleet;
  fleets: readonly FleetRecord[];
  placements: readonly Placement[];
  /** On a host that is absent here, a narrower hostSelector is refused and a resize waits. */
  hosts?: readonly Host[];
  /** As for `plan`, with which it may be shared. */
  memory?: PlannerMemory;
}

export interface Refusal {
  /** Into the Fleet, from its root. */
  path: (string | number)[];
  message: string;
}

/** The fleet's part of one placement, with the machines that would outlive the change. */
export interface Survivors {
  placement: Placement;
  host?: Host;
  fleet: PlacedFleet;
  /** One of each cohort, which is enough for most rules. */
  samples: [Sample, ...Sample[]];
  machines: () => PlacedMachine[];
}
