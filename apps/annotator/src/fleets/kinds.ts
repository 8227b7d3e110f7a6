import { FLEET_API_VERSION, type Owner } from '@softmetal/contracts';
import { VINO_API_VERSION } from '@softmetal/manifests';

/** A kind of resource that describes a fleet. */
export interface FleetKind {
  kind: Owner;
  apiVersion: string;
  plural: string;
  finalizer: string;
}

export const FLEET: FleetKind = {
  kind: 'Fleet',
  apiVersion: FLEET_API_VERSION,
  plural: 'fleets',
  finalizer: 'softmetal.dev/fleet',
};

export const VINO: FleetKind = {
  kind: 'Vino',
  apiVersion: VINO_API_VERSION,
  plural: 'vinoes',
  finalizer: 'vino.airshipit.org',
};
