/**
 * How softmetal recognises its own domains, networks and pools. This is a stored format, which
 * later releases must read.
 */
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { v5 as uuidFromName } from 'uuid';
import { BmcProfile, MachineMark, NetworkMark } from '@softmetal/contracts';
import { QUIRKS } from '@softmetal/quirks';
import type { PoolRef } from '../procedures/references';
import { parseXml, type XmlElement, type XmlObject } from './element';

const NAMESPACE = 'https://softmetal.dev/xmlns/1';

const attributes = (values: Record<string, string | number | boolean | undefined>): XmlObject =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [`@${name}`, value?.toString()]),
  );

export function machineMarkElement({ bmc, profile, ...mark }: MachineMark): XmlObject {
  return {
    'softmetal:machine': {
      '@xmlns:softmetal': NAMESPACE,
      ...attributes(mark),
      'softmetal:bmc': attributes(bmc),
      'softmetal:profile': profile && attributes({ ...profile, quirks: profile.quirks?.join(' ') }),
    },
  };
}

export function networkMarkElement(mark: NetworkMark): XmlObject {
  return { 'softmetal:network': { '@xmlns:softmetal': NAMESPACE, ...attributes(mark) } };
}

/**
 * Returns undefined if there is no mark, or one that this release cannot read. In both cases the
 * domain is not ours to change.
 */
export function readMachineMark(domain: string | XmlElement): MachineMark | undefined {
  const mark = findMark(domain, 'machine');
  const bmc = mark?.child('bmc');
  if (!mark || !bmc) return undefined;
  return MachineMark.safeParse({
    ...commonFields(mark),
    installation: mark.attribute('installation'),
    hardware: mark.attribute('hardware'),
    commissioned: mark.attribute('commissioned') === 'true',
    profile: profileOf(mark.child('profile')),
    bmc: {
      port: Number(bmc.attribute('port')),
      address: bmc.attribute('address'),
      rotation: Number(bmc.attribute('rotation')) || undefined,
      keyVersion: Number(bmc.attribute('keyVersion')) || undefined,
      username: bmc.attribute('username'),
      sealedPassword: bmc.attribute('sealedPassword'),
    },
  }).data;
}

/** A quirk of a later release is left out, because the machine must still get its BMC. */
function profileOf(element: XmlElement | undefined): unknown {
  if (!element) return undefined;
  const fields = Object.keys(BmcProfile.shape).map((name) => [name, element.attribute(name)]);
  const quirks = element.attribute('quirks')?.split(' ');
  return {
    ...Object.fromEntries(fields),
    quirks: quirks?.filter((name) => Object.hasOwn(QUIRKS, name)),
  };
}

export function readNetworkMark(network: string | XmlElement): NetworkMark | undefined {
  const mark = findMark(network, 'network');
  return mark && NetworkMark.safeParse(commonFields(mark)).data;
}

function findMark(document: string | XmlElement, name: string): XmlElement | undefined {
  const root = typeof document === 'string' ? parseXml(document) : document;
  return root.child('metadata')?.child(name, NAMESPACE);
}

function commonFields(mark: XmlElement): Record<keyof NetworkMark, unknown> {
  return {
    format: Number(mark.attribute('format')),
    cluster: mark.attribute('cluster'),
    namespace: mark.attribute('namespace'),
    fleet: mark.attribute('fleet'),
    name: mark.attribute('name'),
    revision: mark.attribute('revision'),
  };
}

/** A pool has no <metadata>, so ours are known by names that follow from their folders. */
const hashOf = (text: string): string =>
  createHash('sha256').update(text).digest('hex').slice(0, 8);

/** The agent's pool for the disks and base images in a folder. */
export function diskPoolOf(folder: string): PoolRef {
  const path = posix.resolve(folder);
  return {
    name: `softmetal-${hashOf(JSON.stringify(path))}`,
    uuid: uuidFromName(`https://softmetal.dev/pool${path}`, uuidFromName.URL),
  };
}

/** The name of the gateway's transient pool for the virtual media in a folder. */
export const mediaPoolNameOf = (folder: string): string =>
  `softmetal-media-${hashOf(posix.resolve(folder))}`;

/** A RAID volume's file lies beside that of its first drive. `drives` are targets, such as vda. */
export const raidVolumeName = (beside: string, drives: readonly string[], id: string): string =>
  `${beside}.raid-${drives.join('-')}.${id}.qcow2`;

/** The list is empty for a file that is no RAID volume. */
export const raidDrivesOf = (name: string): string[] =>
  /\.raid-([-\w]+)\.\w+\.qcow2$/.exec(name)?.[1]?.split('-') ?? [];
