/**
 * A network's fixed leases are in a file of ours, which its dnsmasq reads. libvirt's own list changes
 * by one lease at a time, and each change rebuilds the network's firewall rules under its guests.
 */
import {
  buildXml,
  type DhcpHost,
  type Libvirt,
  type NetworkRef,
  type XmlElement,
} from '@softmetal/libvirt';
import {
  DNSMASQ_NAMESPACE,
  LEASE_FOLDER,
  leaseFileOf,
  leaseSettingOf,
  NOBODY,
  type WantedNetwork,
} from '../definitions/network';

const POOL = { name: 'softmetal-leases', uuid: '6f3c1d52-8a47-4e0b-9c15-2d7be0a4f981' };

/**
 * Replaces the network's lease file, or removes it if there are no leases. libvirt does the writing,
 * through a temporary pool, because the agent may not share its file system or its user.
 */
export async function writeLeases(
  { pools, volumes }: Libvirt,
  network: string,
  leases: DhcpHost[],
): Promise<void> {
  const leftover = await pools.lookupByName(POOL.name);
  if (leftover) await pools.destroy(leftover);
  const pool = await pools.createXml(
    buildXml({ pool: { '@type': 'dir', ...POOL, target: { path: LEASE_FOLDER } } }),
    { build: true },
  );
  try {
    const name = leaseFileOf(network);
    const old = await volumes.lookupByName(pool, name);
    if (leases.length === 0) {
      if (old) await volumes.delete(old);
      return;
    }
    // dnsmasq reads it as an unprivileged user.
    const target = { format: { '@type': 'raw' }, permissions: { mode: '0644' } };
    const volume =
      old ?? (await volumes.createXml(pool, buildXml({ volume: { name, capacity: 0, target } })));
    // The file is overwritten in place, since dnsmasq may read it at any moment. Empty lines cover a longer one.
    const { capacityBytes } = await volumes.getInfo(volume);
    const text = leases.filter(isSomebody).map(lineOf).join('');
    await volumes.upload(volume, [Buffer.from(text.padEnd(capacityBytes, '\n'))]);
  } finally {
    await pools.destroy(pool);
  }
}

/** Gives a running network its leases. `live` is its document. */
export async function loadLeases(
  libvirt: Libvirt,
  network: NetworkRef,
  live: XmlElement,
  { leases, leaseStamp }: WantedNetwork,
): Promise<void> {
  const { networks } = libvirt;
  if (readsFile(live, network.name)) {
    const hosts = live.child('dns')?.children('host') ?? [];
    const stamp = hosts.find((host) => host.attribute('ip') === leaseStamp.ip);
    const hostname = stamp?.child('hostname')?.text;
    if (hostname === leaseStamp.hostname) return;
    await writeLeases(libvirt, network.name, leases.flat());
    // After a change of a DNS name, libvirt tells dnsmasq to read all of its files again.
    if (hostname) await networks.updateDnsHost(network, 'delete', { ...leaseStamp, hostname });
    await networks.updateDnsHost(network, 'add', leaseStamp);
    return;
  }
  // A network that an earlier release started uses libvirt's list until its next start.
  for (const [family, held] of leasesIn(live).entries()) {
    const wanted = leases[family] ?? [];
    for (const lease of without(held, wanted))
      await networks.updateDhcpHost(network, 'delete', lease, { live: true }, family);
    for (const lease of without(wanted, held))
      await networks.updateDhcpHost(network, 'add', lease, { live: true }, family);
  }
}

/** Leaves out the placeholder lease, which is in libvirt's own list. */
const isSomebody = ({ mac, name }: DhcpHost): boolean => !(mac ?? name)?.endsWith(NOBODY);

/** In the syntax of dnsmasq's dhcp-host. */
const lineOf = ({ mac, name, ip = '', leaseMinutes }: DhcpHost): string =>
  `${mac ?? name},${ip.includes(':') ? `[${ip}]` : ip},${leaseMinutes}m\n`;

const readsFile = (network: XmlElement, name: string): boolean =>
  (network.child('options', DNSMASQ_NAMESPACE)?.children('option') ?? []).some(
    (option) => option.attribute('value') === leaseSettingOf(name),
  );

function without(leases: DhcpHost[], others: DhcpHost[]): DhcpHost[] {
  const keyOf = ({ mac, id, name, ip }: DhcpHost): string => [mac, id, name, ip].join(' ');
  const keys = new Set(others.map(keyOf));
  return leases.filter((lease) => !keys.has(keyOf(lease)));
}

function leasesIn(network: XmlElement): DhcpHost[][] {
  return network.children('ip').map((family) =>
    (family.child('dhcp')?.children('host') ?? []).map((host) => ({
      mac: host.attribute('mac'),
      id: host.attribute('id'),
      name: host.attribute('name'),
      ip: host.attribute('ip'),
    })),
  );
}
