/** A resource and the objects that it names, read as the files of `softmetal apply` would be. */
import { ADOPT_ANNOTATION, keyOf, type Refusal, RequestError } from '@softmetal/contracts';
import {
  type LoadedFleet,
  ManifestError,
  type ObjectReference,
  type Problem,
  readManifestValue,
} from '@softmetal/manifests';
import type { Strings } from '../kubernetes/api';
import type { FleetKind, FleetResource } from './resource';

/** If `data` is absent, the object does not exist. */
export type Referenced = ObjectReference & { data?: Strings };

export interface Loaded {
  loaded: LoadedFleet;
  warnings: string[];
}

/**
 * Returns the resource without its annotations, where some tools keep a copy of it that includes
 * the password.
 */
export function manifestOf({ apiVersion, kind }: FleetKind, { metadata, spec }: FleetResource) {
  const { name, namespace, labels } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, labels }, spec };
}

export const adopts = ({ metadata }: FleetResource): boolean =>
  metadata.annotations[ADOPT_ANNOTATION] === 'true';

/**
 * Refuses references to other namespaces. Otherwise, whoever may create a fleet could have any
 * Secret copied into their own namespace.
 */
export function refuseOtherNamespaces(home: string, references: ObjectReference[]): void {
  const lines = references
    .filter(({ namespace }) => namespace !== home)
    .map(
      (reference) =>
        `${reference.kind} ${keyOf(reference)} is in another namespace; copy it to ${home}, ` +
        "or set the chart's annotator.allowCrossNamespaceReferences",
    );
  if (lines.length > 0) throw new RequestError('Refused', lines.join('\n'));
}

/** @throws RequestError that names each field which is wrong */
export function load(manifest: object, referenced: Referenced[]): Loaded {
  // Without the ConfigMap, the manifest reader would fall back to the default flavors, and so resize
  // machines that nobody asked to change.
  const missing = referenced.find(({ kind, data }) => kind === 'ConfigMap' && !data);
  if (missing) throw new RequestError('Invalid', `ConfigMap ${keyOf(missing)} does not exist`);

  const present = referenced.filter(({ data }) => data);
  const objects = present.map(({ kind, name, namespace, data }) => ({
    apiVersion: 'v1',
    kind,
    metadata: { name, namespace },
    data,
  }));
  const explain = ({ field, message }: Problem): string => {
    const [, index = '0', path = field] = PLACE_IN_LIST.exec(field) ?? [];
    const object = present[Number(index) - 1];
    const cause = message.replace(/is not in the files given(; add it to them)?/, 'does not exist');
    return [object && `${object.kind} ${keyOf(object)}`, path, cause].filter(Boolean).join(': ');
  };
  try {
    const { fleets, warnings } = readManifestValue([manifest, ...objects], 'the resource', {
      absentMayBeEmpty: true,
    });
    const [loaded] = fleets;
    if (!loaded) throw new Error('the reader found neither a fleet nor a problem');
    return { loaded, warnings: warnings.map(explain) };
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    throw new RequestError('Invalid', error.problems.map(explain).join('\n'));
  }
}

const PLACE_IN_LIST = /^\[(\d+)\]\.?(.*)$/s;

/** Formats the scheduler's refusals with the field paths of the resource, which may be a Vino. */
export function explainRefusals({ locate }: LoadedFleet, refusals: Refusal[]): string {
  return refusals
    .map(({ path, message }) => `${locate(path).field.replace(PLACE_IN_LIST, '$2')}: ${message}`)
    .join('\n');
}
