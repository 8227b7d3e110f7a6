/** Our marks in <metadata>. This layout is a stored format: later releases must read it. */
import { MachineMark, NetworkMark } from '@softmetal/contracts';
import { parseXml, type XmlElement } from './element';
import type { XmlObject } from './escaping';

const NAMESPACE = 'https://softmetal.dev/xmlns/1';

const attributes = (values: Record<string, string | number | boolean | undefined>): XmlObject =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [`@${name}`, value?.toString()]),
  );

export function machineMarkElement({ bmc, ...mark }: MachineMark): XmlObject {
  return {
    'softmetal:machine': {
      '@xmlns:softmetal': NAMESPACE,
      ...attributes(mark),
      'softmetal:bmc': attributes(bmc),
    },
  };
}

export function networkMarkElement(mark: NetworkMark): XmlObject {
  return { 'softmetal:network': { '@xmlns:softmetal': NAMESPACE, ...attributes(mark) } };
}

/** Undefined without a mark, and for one that this release cannot read: neither is ours to touch. */
export function readMachineMark(domain: string | XmlElement): MachineMark | undefined {
  const mark = findMark(domain, 'machine');
  const bmc = mark?.child('bmc');
  if (!mark || !bmc) return undefined;
  return MachineMark.safeParse({
    ...commonFields(mark),
    installation: mark.attribute('installation'),
    hardware: mark.attribute('hardware'),
    commissioned: mark.attribute('commissioned') === 'true',
    bmc: {
      port: Number(bmc.attribute('port')),
      address: bmc.attribute('address'),
      rotation: Number(bmc.attribute('rotation')) || undefined,
      username: bmc.attribute('username'),
      sealedPassword: bmc.attribute('sealedPassword'),
    },
  }).data;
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
