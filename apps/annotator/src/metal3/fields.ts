/** Decides, field by field, whether a BareMetalHost gets the fleet's value or keeps a user's. */
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { LABELS, type BareMetalHost as Rendered } from '@softmetal/metal3';
import { type BareMetalHost, Fields, type ResourceEvent } from '../kubernetes/cluster';
import { mergePatch } from '../kubernetes/merge-patch';

/** This annotation holds the fleet's values as we last wrote them. A value that differs is an edit. */
const WRITTEN = 'softmetal.dev/written';

const Written = z.object({
  metadata: z.object({ labels: Fields, annotations: Fields }).partial().default({}),
  spec: z.looseObject({ bmc: Fields.optional(), rootDeviceHints: Fields.optional() }).default({}),
});
type Written = z.infer<typeof Written>;

/** The fields whose edits are put back, each with the reason. */
const ENFORCED = new Map<string, string>([
  ['spec.bmc.address', "it is the machine's BMC; to choose a driver, set bareMetalHosts.bmcScheme"],
  ['spec.bmc.credentialsName', "that Secret follows the BMC's login; to change it, set spec.bmc"],
  ['spec.bootMACAddress', "it is the machine's; to choose a NIC, set the set's bootInterface"],
  ...Object.values(LABELS).map((label): [string, string] => [
    `metadata.labels.${label}`,
    'softmetal finds the machine by it',
  ]),
]);

/** The fields that follow the fleet. The others are given once, and are then the consumer's. */
function followedFields({ metadata: { labels, annotations }, spec }: Rendered) {
  const { bmc, bootMACAddress, bootMode, rootDeviceHints } = spec;
  const { automatedCleaningMode, inspectionMode } = spec;
  return {
    metadata: { labels, annotations },
    spec: { bmc, bootMACAddress, bootMode, rootDeviceHints, automatedCleaningMode, inspectionMode },
  };
}

export function atCreation(rendered: Rendered, online: boolean) {
  const { metadata, spec } = rendered;
  const written = JSON.stringify(followedFields(rendered));
  const annotations = { ...metadata.annotations, [WRITTEN]: written };
  return { ...rendered, metadata: { ...metadata, annotations }, spec: { ...spec, online } };
}

/** Returns the patch that the host needs, and an Event for each edit that the patch overrides. */
export function changesTo(
  found: BareMetalHost,
  rendered: Rendered,
): { patch?: object; events: ResourceEvent[] } {
  const [written, wanted] = [writtenTo(found), followedFields(rendered)];
  const events: ResourceEvent[] = [];
  const merge = (at: string, has: Fields = {}, wrote: Fields = {}, wants: Fields = {}): Fields => {
    const keys = Object.keys({ ...wrote, ...wants });
    const entries = keys.map((key): [string, unknown] => {
      const valueIn = (fields: Fields) => (Object.hasOwn(fields, key) ? fields[key] : undefined);
      const { value, event } = decide(`${at}.${key}`, valueIn(has), valueIn(wrote), valueIn(wants));
      if (event) events.push(event);
      return [key, value];
    });
    return Object.fromEntries(entries);
  };

  const { bmc, rootDeviceHints, ...scalars } = wanted.spec;
  const hints = decideHints(
    found.spec.rootDeviceHints,
    written.spec.rootDeviceHints,
    rootDeviceHints,
  );
  if (hints.event) events.push(hints.event);
  // When the user has given hints, the annotation records none of ours.
  const record = {
    ...wanted,
    spec: { ...wanted.spec, ...(hints.isUsers && { rootDeviceHints: undefined }) },
  };
  const wroteScalars = Object.fromEntries(
    Object.keys(scalars).map((key) => [key, written.spec[key]]),
  );
  const inMetadata = (field: 'labels' | 'annotations') =>
    merge(
      `metadata.${field}`,
      found.metadata[field],
      written.metadata[field],
      wanted.metadata[field],
    );
  const next = {
    metadata: {
      labels: inMetadata('labels'),
      annotations: { ...inMetadata('annotations'), [WRITTEN]: JSON.stringify(record) },
    },
    spec: {
      ...merge('spec', found.spec, wroteScalars, scalars),
      bmc: merge('spec.bmc', found.spec.bmc, written.spec.bmc, bmc),
      rootDeviceHints: hints.value,
    },
  };
  const replacedWhole = { spec: { rootDeviceHints: found.spec.rootDeviceHints } };
  return { patch: mergePatch(found, next, replacedWhole), events };
}

interface Decision<T> {
  value: T;
  event?: ResourceEvent;
}

const show = (value: unknown): string => (value === undefined ? 'nothing' : JSON.stringify(value));

function putBack(field: string, has: unknown, wants: unknown, reason: string): ResourceEvent {
  const message = `${field} was put back from ${show(has)} to ${show(wants)}, because ${reason}`;
  return { type: 'Warning', reason: 'EditReverted', message };
}

/** An edit or a removal stays until the fleet gives the field another value. */
function decide(field: string, has: unknown, wrote: unknown, wants: unknown): Decision<unknown> {
  if (has === wrote || has === wants) return { value: wants };
  if (wants === undefined) return { value: has };
  const reason = ENFORCED.get(field);
  if (reason) return { value: wants, event: putBack(field, has, wants, reason) };
  if (wants === wrote) return { value: has };
  const message = `${field} was changed from ${show(has)} to ${show(wants)}, which is the fleet's new value`;
  return { value: wants, event: { type: 'Normal', reason: 'EditReplaced', message } };
}

/** A disk must match every hint, so the user's hints and ours are never mixed. */
function decideHints(
  has: Fields = {},
  wrote: Fields | undefined,
  wants: Fields | undefined,
): Decision<Fields | undefined> & { isUsers?: boolean } {
  const field = 'spec.rootDeviceHints';
  const keys = Object.keys(has);
  if (isDeepStrictEqual(has, wrote) || isDeepStrictEqual(has, wants)) return { value: wants };
  if (keys.length === 0) {
    const reason =
      'without hints Metal3 looks for /dev/sda; give hints of your own to replace them';
    return { value: wants, event: wrote && wants && putBack(field, undefined, wants, reason) };
  }
  // A merge patch that adds a hint leaves ours beside it.
  const ours = keys.filter((key) => has[key] === wrote?.[key]);
  const hasAdded = keys.some((key) => wrote?.[key] === undefined);
  if (!hasAdded || ours.length === 0) return { value: has, isUsers: true };
  const value = Object.fromEntries(Object.entries(has).filter(([key]) => !ours.includes(key)));
  const message = `${field} is now ${show(value)}: the fleet's ${ours.join(' and ')} was removed, because a disk must match every hint`;
  return { value, isUsers: true, event: { type: 'Normal', reason: 'HintsReplaced', message } };
}

/** A host whose labels were edited is still the machine's, and gets them back. */
export function belongsTo(found: BareMetalHost, uuid: string): boolean {
  const { labels } = found.metadata;
  if (labels[LABELS.machine] === uuid && labels[LABELS.fleet] !== undefined) return true;
  return writtenTo(found).metadata.labels?.[LABELS.machine] === uuid;
}

/** Returns the patch that puts back the two labels by which a host is found, and its Events. */
export function relabelled(
  found: BareMetalHost,
  own: Record<string, string>,
): ReturnType<typeof changesTo> {
  const keys = [LABELS.fleet, LABELS.machine];
  const events = keys.flatMap(
    (key) =>
      decide(`metadata.labels.${key}`, found.metadata.labels[key], own[key], own[key]).event ?? [],
  );
  const labels = Object.fromEntries(keys.map((key) => [key, own[key]]));
  return { patch: mergePatch(found, { metadata: { labels } }), events };
}

function writtenTo({ metadata }: BareMetalHost): Written {
  try {
    return Written.parse(JSON.parse(metadata.annotations[WRITTEN] ?? '{}'));
  } catch {
    return Written.parse({});
  }
}
