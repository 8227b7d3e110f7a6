import { FLEET_API_VERSION, keyOf, SOURCE_ANNOTATION } from '@softmetal/contracts';
import { type Document, isList, isMapping, valueAt } from '../document';
import { isEmpty, NAMESPACE_PATH } from '../empty-fields';
import { readFleet } from '../fleet/read-fleet';
import { Findings, type Path, type Problem } from '../problem';
import { type Context, findResource, type LoadedFleet } from '../resources';
import { flatten, validate } from '../schema/validate';
import { Conversion } from './conversion';
import { convertNode } from './machine-sets';
import { convertNetworks } from './networks';
import { Vino } from './vino';

export function readVino(document: Document, context: Context): LoadedFleet | undefined {
  const { findings } = context;
  const errorsBefore = findings.errors.length;
  const { data, known } = validate(Vino, document, findings, 'warn');
  if (data) return convert(data, document, context);

  const malformed = findings.errors.slice(errorsBefore).map(({ field }) => field);
  const rest = salvage(known);
  const further = new Findings();
  if (rest) convert(rest, document, { ...context, findings: further });
  // A field that salvage() dropped would be reported again, as missing.
  const isNew = ({ field }: Problem) => !malformed.some((path) => isWithin(path, field));
  findings.errors.push(...further.errors.filter(isNew));
  return undefined;
}

const isWithin = (field: string, parent: string) =>
  field === parent || field.startsWith(`${parent}.`) || field.startsWith(`${parent}[`);

function convert(vino: Vino, document: Document, context: Context): LoadedFleet | undefined {
  const conversion = new Conversion(vino, document, context);
  const { metadata, spec } = vino;

  if (!isBlank(spec.daemonSetOptions)) {
    const message = "has no effect; the chart's image.repository and image.tag set the images";
    conversion.warn(['spec', 'daemonSetOptions'], message);
  }

  conversion.trace(['spec', 'hostSelector'], ['spec', 'nodeSelector']);
  conversion.trace(['spec', 'cpuExclude'], ['spec', 'configuration', 'cpuExclude']);
  conversion.trace(['spec', 'machineSets'], ['spec', 'nodes']);
  conversion.trace(['spec', 'bareMetalHosts'], ['spec']);
  const { nodeLabelKeysToCopy } = spec;
  const { networks, networkOf } = convertNetworks(conversion);
  const fleet = {
    apiVersion: FLEET_API_VERSION,
    kind: 'Fleet',
    metadata: {
      ...metadata,
      annotations: { ...metadata.annotations, [SOURCE_ANNOTATION]: 'Vino' },
    },
    spec: {
      hostSelector: spec.nodeSelector,
      cpuExclude: spec.configuration.cpuExclude,
      vmBridge: spec.vmBridge,
      bmc: convertLogin(conversion),
      bareMetalHosts: nodeLabelKeysToCopy.length > 0 ? { nodeLabelKeysToCopy } : undefined,
      networks,
      machineSets: spec.nodes.map((node, index) => convertNode(node, index, networkOf, conversion)),
    },
  };
  const loaded = readFleet({ value: fleet, locate: (path) => conversion.locate(path) }, context);
  const emptyFields = [
    ...(isEmpty(document, NAMESPACE_PATH) ? [NAMESPACE_PATH] : []),
    ...(isEmpty(document, ['spec', 'nodes'], context) ? [['spec', 'machineSets']] : []),
    ...[...spec.nodes.keys()]
      .filter((index) => isEmpty(document, ['spec', 'nodes', index, 'count'], context))
      .map((index) => ['spec', 'machineSets', index, 'perHost']),
  ];
  return loaded && { ...loaded, emptyFields, vino: { nodes: spec.nodes, networks: spec.networks } };
}

/** Go writes an unset daemonSetOptions as { namespacedName: {} }. */
function isBlank(options: unknown): boolean {
  if (!isMapping(options)) return options === undefined;
  return Object.values(options).every(
    (value) => isMapping(value) && Object.keys(value).length === 0,
  );
}

/** ViNO itself never read redfishCredentialSecret, so files name Secrets that do not exist. */
function convertLogin(conversion: Conversion) {
  const { bmcCredentials, configuration } = conversion.vino.spec;
  const path = ['spec', 'configuration', 'redfishCredentialSecret'];
  const secretRef = conversion.resolve(configuration.redfishCredentialSecret);
  conversion.trace(['spec', 'bmc'], ['spec', 'bmcCredentials']);
  conversion.trace(['spec', 'bmc', 'credentials'], ['spec', 'bmcCredentials']);
  conversion.trace(['spec', 'bmc', 'secretRef'], path);

  if (secretRef && bmcCredentials) {
    conversion.warn(path, 'is not used: bmcCredentials gives the login');
  } else if (secretRef) {
    if (findResource(conversion.context, 'Secret', secretRef)) return { secretRef };
    const cause = `Secret ${keyOf(secretRef)} is not in the files given`;
    conversion.warn(path, `${cause}, so each machine gets a password of its own`);
  }
  return { credentials: bmcCredentials };
}

/** If one of these fields were dropped, the fields that depend on it would be reported in its place. */
const ESSENTIAL = new Set<unknown>(['networks', 'nodes', 'networkInterfaces', 'type']);

/** A field that is dropped can leave its parent incomplete, and so on upwards. */
const MAX_ROUNDS = 4;

/**
 * Returns a malformed Vino without its malformed fields, so that the rules across the others can be
 * checked in the same run. The result only serves to find errors, and must never become a fleet.
 */
function salvage(malformed: unknown): Vino | undefined {
  const value = structuredClone(malformed);
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const { data, error } = Vino.safeParse(value);
    if (data) return data;
    const paths = flatten(error.issues).map(({ path }) => path);
    if (!paths.every((path, index) => mend(value, path, `unnamed-${index}`))) break;
  }
  return undefined;
}

function mend(vino: unknown, path: Path, standIn: string): boolean {
  const key = path.at(-1);
  if (key === undefined || ESSENTIAL.has(key)) return false;
  const above = path.slice(0, -1);
  const parent = valueAt(vino, above);
  if (isList(parent)) return mend(vino, above, standIn);
  // The field has been dropped already, along with an earlier one.
  if (!isMapping(parent)) return true;
  // No field refers to the Vino or to a node by its name.
  const isFreeName = key === 'name' && (path[0] === 'metadata' || path.at(-3) === 'nodes');
  if (isFreeName) return Reflect.set(parent, key, standIn);
  return key in parent ? Reflect.deleteProperty(parent, key) : mend(vino, above, standIn);
}
