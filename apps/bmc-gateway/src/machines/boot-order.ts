/** Reads and rewrites the order in which a domain's firmware tries its devices. */
import { editXml, parseXml, type XmlElement } from '@softmetal/libvirt';
import type { BootDevice } from '../bmc';

function kindOf(device: XmlElement): BootDevice | undefined {
  if (device.name === 'interface') return 'network';
  const isDisk = device.name === 'disk' && (device.attribute('device') ?? 'disk') === 'disk';
  return isDisk ? 'disk' : undefined;
}

const orderOf = (device: XmlElement): number => Number(device.child('boot')?.attribute('order'));

/** The boot list, led by the first device of kind `first`, whether or not the list had it. */
function bootList<Device extends XmlElement>(
  devices: Device[],
  first: BootDevice | null,
): Device[] {
  const listed = devices
    .filter((device) => orderOf(device))
    .sort((a, b) => orderOf(a) - orderOf(b));
  const leader = [...listed, ...devices].find((device) => kindOf(device) === first);
  return leader ? [leader, ...listed.filter((device) => device !== leader)] : listed;
}

export function bootDevicesOf(domain: XmlElement): BootDevice[] {
  const kinds = domain.child('devices')?.children().map(kindOf) ?? [];
  return (['network', 'disk'] as const).filter((kind) => kinds.includes(kind));
}

export function withFirstBootDevice(domainXml: string, first: BootDevice | null): string {
  if (first === null) return domainXml;
  return editXml(domainXml, (domain) => {
    // libvirt refuses a domain that has both ways of giving an order.
    for (const boot of domain.child('os')?.children('boot') ?? []) boot.remove();
    bootList(domain.child('devices')?.children() ?? [], first).forEach((device, index) => {
      device.child('boot')?.remove();
      device.append({ boot: { '@order': index + 1 } });
    });
  });
}

/** The boot list as MACs and disk names, which are the same in a definition and a running domain. */
export function bootOrderOf(domainXml: string, first: BootDevice | null = null): string[] {
  return bootList(parseXml(domainXml).child('devices')?.children() ?? [], first).map(
    (device) =>
      device.child('mac')?.attribute('address') ??
      device.child('target')?.attribute('dev') ??
      device.name,
  );
}
