/**
 * OpenShift's files each hold a part of a cluster, so the fleet that they give is merged into the
 * stored one. A machine is removed only if the merge annotation names its set, pool or MachineSet.
 */
import * as z from 'zod';
import {
  displayName,
  type Fleet,
  isManaged,
  type MachineSet,
  type Network,
  RequestError,
} from '@softmetal/contracts';
import { documentOf, parseJson } from '../document';
import { readFleet } from '../fleet/read-fleet';
import { Findings } from '../problem';
import type { LoadedFleet } from '../resources';
import { configOf, GROUP_ANNOTATION, isFromOpenShift } from './machine';

/** Marks a fleet as a part. It lists the stored sets and groups to remove, unless the part has them. */
const MERGE_ANNOTATION = 'softmetal.dev/merge';

const Dropped = z.object({ groups: z.array(z.string()), sets: z.array(z.string()) });
type Dropped = z.infer<typeof Dropped>;

export const mergeAnnotation = (dropped: Dropped) => ({
  [MERGE_ANNOTATION]: JSON.stringify(dropped),
});

export const isPart = ({ metadata }: Fleet): boolean =>
  metadata.annotations?.[MERGE_ANNOTATION] !== undefined;

const refusal = ({ metadata }: Fleet, path: string[], message: string) =>
  RequestError.refusing(metadata, [{ path: ['metadata', ...path], message }]);

function droppedBy(part: Fleet): Dropped {
  const { data } = Dropped.safeParse(parseJson(part.metadata.annotations?.[MERGE_ANNOTATION]));
  if (data) return data;
  const message = 'must be JSON with the lists "groups" and "sets"';
  throw refusal(part, ['annotations', MERGE_ANNOTATION], message);
}

/** Returns the partial fleet that removes the machines which `part` describes. */
export function removalOf(part: Fleet): Fleet {
  const { metadata, spec } = part;
  const dropped = { ...droppedBy(part), sets: spec.machineSets.map(({ name }) => name) };
  return {
    ...part,
    metadata: {
      ...metadata,
      annotations: { ...metadata.annotations, ...mergeAnnotation(dropped) },
    },
    spec: { ...spec, networks: [], machineSets: [] },
  };
}

/**
 * Merges a part into the stored fleet. Stored items keep their order, so merging the same part
 * again changes nothing.
 */
export function merged(stored: Fleet | undefined, part: Fleet): Fleet {
  const dropped = droppedBy(part);
  const { [MERGE_ANNOTATION]: _, ...annotations } = part.metadata.annotations ?? {};
  if (!stored) return { ...part, metadata: { ...part.metadata, annotations } };
  // A fleet that was recovered from its hosts has lost its annotations, but not its machines' names.
  if (!isFromOpenShift(stored) && stored.spec.machineSets.some((set) => !set.machineName)) {
    const message = `fleet ${part.metadata.name} exists, and is not from OpenShift's files; use another cluster ID or namespace`;
    throw refusal(part, ['name'], message);
  }
  const { spec } = stored;
  const stays = ({ name, annotations: notes }: MachineSet): boolean =>
    part.spec.machineSets.some((set) => set.name === name) ||
    !(dropped.sets.includes(name) || dropped.groups.includes(notes?.[GROUP_ANNOTATION] ?? ''));
  const userData = userDataOf(spec.machineSets);
  const machineSets = overlay(spec.machineSets.filter(stays), part.spec.machineSets, (set, old) =>
    inheriting(set, old, userData),
  );
  const used = new Set(machineSets.flatMap(({ interfaces }) => interfaces.map((i) => i.network)));
  const networks = overlay(spec.networks, part.spec.networks, mergedNetwork).filter(
    ({ name }) => used.has(name) || name === spec.bmc.network,
  );
  const metadata = {
    ...stored.metadata,
    annotations: { ...stored.metadata.annotations, ...annotations },
  };
  return { ...stored, metadata, spec: { ...spec, networks, machineSets } };
}

/** A whole fleet, as the scheduler admits it. */
export interface WholeFleet {
  /** The fleet to store. */
  fleet: Fleet;
  /** The same fleet in the order of the user's file, so that a refusal's path leads into that file. */
  asWritten: LoadedFleet;
}

/** Merges a part into the stored fleet. Any other fleet is whole already. */
export function wholeFleet(loaded: LoadedFleet, stored: Fleet | undefined): WholeFleet {
  if (!isPart(loaded.fleet)) return { fleet: loaded.fleet, asWritten: loaded };
  const fleet = merged(stored, loaded.fleet);
  // Parts that are each valid may break a rule together.
  const findings = new Findings();
  readFleet(documentOf(fleet, `fleet ${displayName(fleet.metadata)}, with its other machines`), {
    findings,
    resources: [],
  });
  findings.conclude();
  return { fleet, asWritten: { ...loaded, fleet: inOrderOf(loaded.fleet, fleet) } };
}

/** The same fleet with the part's sets and networks first, so that a path means the same in both. */
export function inOrderOf(part: Fleet, fleet: Fleet): Fleet {
  const { networks, machineSets } = fleet.spec;
  const reorder = <T extends Named>(first: T[], all: T[]): T[] =>
    overlay(first, all, (item) => item);
  const spec = {
    ...fleet.spec,
    networks: reorder(part.spec.networks, networks),
    machineSets: reorder(part.spec.machineSets, machineSets),
  };
  return { ...fleet, spec };
}

interface Named {
  name: string;
}

function overlay<T extends Named>(old: T[], next: T[], combine: (item: T, old?: T) => T): T[] {
  const items = new Map(old.map((item) => [item.name, item]));
  for (const item of next) items.set(item.name, combine(item, items.get(item.name)));
  return [...items.values()];
}

/**
 * A Machine describes its network in less detail than an install-config or the first Machine did,
 * so stored fields are kept.
 */
function mergedNetwork(network: Network, old?: Network): Network {
  if (!old || (network.subnet ?? old.subnet) !== old.subnet) return network;
  return network.bridge === undefined || !isManaged(old) ? old : { ...old, bridge: network.bridge };
}

/** The stored sets that have user data, by its kind and its Secret. */
function userDataOf(sets: MachineSet[]): Map<string, MachineSet> {
  const entries = sets.flatMap((set) =>
    USER_DATA.flatMap((field) => {
      const key = secretKey(set, field);
      return key !== undefined && set[field] !== undefined ? [[key, set] as const] : [];
    }),
  );
  return new Map(entries);
}

const USER_DATA = ['ignition', 'cloudInit'] as const;

function secretKey(set: MachineSet, field: (typeof USER_DATA)[number]): string | undefined {
  const secret = configOf(set)?.[field]?.userDataSecret;
  return secret && `${field} ${secret}`;
}

/** A set stays in its group, and keeps its stored user data if the files lack that Secret. */
function inheriting(
  set: MachineSet,
  old: MachineSet | undefined,
  userData: Map<string, MachineSet>,
) {
  const donor = (field: (typeof USER_DATA)[number]): MachineSet | undefined => {
    const key = secretKey(set, field);
    if (key === undefined) return undefined;
    const isSame = old?.[field] !== undefined && (secretKey(old, field) ?? key) === key;
    return isSame ? old : userData.get(key);
  };
  return {
    ...set,
    ignition: set.ignition ?? donor('ignition')?.ignition,
    cloudInit: set.cloudInit ?? donor('cloudInit')?.cloudInit,
    annotations: { ...old?.annotations, ...set.annotations },
  };
}
