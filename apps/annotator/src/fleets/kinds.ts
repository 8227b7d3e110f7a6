import type { Owner } from '@softmetal/contracts';

/** A kind of resource that describes a fleet. */
export interface FleetKind {
  kind: Owner;
  apiVersion: string;
  plural: string;
  finalizer: string;
}

export const FLEET: FleetKind = {
  kind: 'Fleet',
  apiVersion: 'softmetal.dev/v1',
  plural: 'fleets',
  finalizer: 'softmetal.dev/fleet',
};

export const VINO: FleetKind = {
  kind: 'Vino',
  apiVersion: 'airship.airshipit.org/v1',
  plural: 'vinoes',
  finalizer: 'vino.airshipit.org',
};
