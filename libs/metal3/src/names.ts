import { createHash } from 'node:crypto';
import {
  type Fleet,
  type MachineView,
  scalars,
  SIMULATED_LABEL,
  SOURCE_ANNOTATION,
} from '@softmetal/contracts';
import { type FleetSource, RenderError, type RenderContext } from './source';

/** These labels are on every object that we write. A value of over 63 characters is shortened. */
export const LABELS = {
  fleet: 'softmetal.dev/fleet',
  /** The machine's UUID. */
  machine: 'softmetal.dev/machine',
  set: 'softmetal.dev/set',
  host: 'softmetal.dev/host',
} as const;

/** Set to "true" on a BareMetalHost, it lets the host go even while it is in use, and before others. */
export const REMOVE_ANNOTATION = 'softmetal.dev/remove';

export const SECRET_SUFFIXES = { credentials: '-credentials', networkData: '-network-data' };

const MAX_NAME = 253 - SECRET_SUFFIXES.networkData.length;
/** Metal3 names a host `<namespace>~<name>` in Ironic. */
const MAX_IRONIC_NAME = 255;
const MAX_LABEL_VALUE = 63;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/;

/** The suffix is a hash, so that texts which differ only after the cut stay different. */
function shorten(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const suffix = `-${createHash('sha256').update(text).digest('hex').slice(0, 10)}`;
  return text.slice(0, limit - suffix.length).replace(/[-_.]+$/, '') + suffix;
}

const isVino = ({ metadata }: Fleet) => metadata.annotations?.[SOURCE_ANNOTATION] === 'Vino';

export function bareMetalHostName(
  { fleet }: FleetSource,
  machine: Pick<MachineView, 'name'>,
): string {
  const { namespace } = fleet.metadata;
  const name = isVino(fleet) ? `${namespace}-${machine.name}` : machine.name;
  return shorten(name, Math.min(MAX_NAME, MAX_IRONIC_NAME - `${namespace}~`.length));
}

/** Selects one fleet's objects within its namespace. */
export function fleetLabels(fleetName: string): Record<string, string> {
  return { [LABELS.fleet]: shorten(fleetName, MAX_LABEL_VALUE) };
}

export function ownLabels({ fleet, machine }: RenderContext): Record<string, string> {
  const { name, namespace } = fleet.metadata;
  return {
    ...fleetLabels(name),
    [LABELS.machine]: machine.uuid,
    [LABELS.set]: machine.set,
    [LABELS.host]: shorten(machine.host, MAX_LABEL_VALUE),
    ...(machine.simulated && { [SIMULATED_LABEL]: 'true' }),
    ...(isVino(fleet) && {
      'vino.airshipit.org/cr-name': shorten(name, MAX_LABEL_VALUE),
      'vino.airshipit.org/cr-namespace': namespace,
    }),
  };
}

/** A host outside Kubernetes may have labels that Kubernetes would not take. */
export function copiedLabels({ fleet, host }: RenderContext): Record<string, string> {
  const keys = fleet.spec.bareMetalHosts?.nodeLabelKeysToCopy ?? [];
  const copies = Object.entries(host.labels)
    .filter(([key]) => keys.includes(key))
    .map(([key, value]) => {
      if (LABEL_VALUE.test(value)) return [key, shorten(value, MAX_LABEL_VALUE)] as const;
      throw new RenderError(
        `${host.name} has the label ${key}=${JSON.stringify(value)}, which is no label value in Kubernetes; change it, or take it out of nodeLabelKeysToCopy`,
      );
    });
  return Object.fromEntries(copies);
}

/**
 * Whether an annotation of a fleet goes onto its BareMetalHosts. Keys under softmetal.dev/ do not,
 * except REMOVE_ANNOTATION. Nor does a key that Kubernetes would refuse, which a set is allowed to have.
 */
export function isPassedOn(key: string): boolean {
  const [, prefix, name = ''] = /^(?:(.*)\/)?([^/]+)$/.exec(key.toLowerCase()) ?? [];
  if (prefix === 'softmetal.dev') return key === REMOVE_ANNOTATION;
  const hasValidPrefix = prefix === undefined || scalars.dnsName.safeParse(prefix).success;
  return hasValidPrefix && name !== '' && name.length <= MAX_LABEL_VALUE && LABEL_VALUE.test(name);
}

export function annotationsOf({ fleet, set }: RenderContext): Record<string, string> | undefined {
  const all = { ...fleet.spec.bareMetalHosts?.annotations, ...set.annotations };
  const entries = Object.entries(all).filter(([key]) => isPassedOn(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
