import type {
  Fleet,
  FleetRecord,
  Host,
  PlacedFleet,
  PlacedMachine,
  Placement,
} from '@softmetal/contracts';

export interface Change {
  next: Fleet;
  fleets: readonly FleetRecord[];
  placements: readonly Placement[];
  /** A narrower hostSelector is refused while machines are on a host whose labels are unknown. */
  hosts?: readonly Host[];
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
  machines: [PlacedMachine, ...PlacedMachine[]];
}
