import { stringify } from 'yaml';
import type { FleetRef, FleetView } from '@softmetal/contracts';
import { fleetLabels } from '@softmetal/metal3';
import type { FleetKind } from './kinds';

const MAX_NAME = 253;

export function configMapRefOf({ kind }: FleetKind, { name, namespace }: FleetRef): FleetRef {
  const suffix = `-${kind.toLowerCase()}`;
  return { name: name.slice(0, MAX_NAME - suffix.length).replace(/\.$/, '') + suffix, namespace };
}

/** The fleet in force, less what may hold a password: its login and its first-boot documents. */
export function configMapOf(kind: FleetKind, view: FleetView) {
  const { status, spec, ...head } = view;
  const { credentials, ...bmc } = spec.bmc;
  const machineSets = spec.machineSets.map(({ ignition, cloudInit, ...set }) => set);
  return {
    metadata: { ...configMapRefOf(kind, view.metadata), labels: fleetLabels(view.metadata.name) },
    data: { 'fleet.yaml': stringify({ ...head, spec: { ...spec, bmc, machineSets } }) },
  };
}
