import {
  isManaged,
  type PlacedFleet,
  type PlacedNetwork,
  subnetOf,
  subnetsOverlap,
} from '@softmetal/contracts';
import {
  type DhcpHost,
  type Libvirt,
  type NetworkRef,
  parseXml,
  readNetworkMark,
  type XmlElement,
} from '@softmetal/libvirt';
import { networkDefinition, type WantedNetwork } from '../definitions/network';
import { digest } from '../definitions/digest';
import { descriptionsOf, type Domain } from '../inventory/domains';
import type { Ledger } from '../placement/ledger';
import { ip, type Links, readLinks } from '../wiring/iproute';
import type { Uplinks } from '../wiring/uplinks';
import { Fault } from './fault';

export interface NetworkState {
  /** Its definition has changed, and it cannot restart without cutting off running guests. */
  restartPending: boolean;
  /** It is somebody else's, and is used as it is. */
  isBorrowed?: boolean;
}

export class Networks {
  constructor(
    private readonly libvirt: Libvirt,
    private readonly cluster: string,
    private readonly ledger: Ledger,
    private readonly uplinks: Uplinks,
  ) {}

  async ensure(
    fleet: PlacedFleet,
    network: PlacedNetwork,
    domains: Domain[],
  ): Promise<NetworkState> {
    if (await this.borrows(network)) return { restartPending: false, isBorrowed: true };
    const { mode, bridge = '', uplink: nic, vlan, mtu } = network;
    const state = isManaged(network)
      ? await this.ensureManaged(networkDefinition(fleet, network, this.cluster), network, domains)
      : { restartPending: false };
    if (nic !== undefined) {
      await this.uplinks.ensure({ bridge, nic, vlan, mtu, makesBridge: mode === 'bridge' });
    } else if (mode === 'bridge' && (await readLinks()).get(bridge)?.kind !== 'bridge') {
      throw new Fault('BridgeMissing', `network ${network.name}: the host has no bridge ${bridge}`);
    }
    return state;
  }

  /** A network holds no data, so it goes as soon as neither a machine nor any domain needs it. */
  async removeUnused(wanted: ReadonlyMap<string, PlacedNetwork>, domains: Domain[]): Promise<void> {
    const { networks } = this.libvirt;
    const bridges = new Set([...wanted.values()].map(({ bridge }) => bridge));
    const doomed: NetworkRef[] = [];
    for (const network of await networks.list()) {
      if (wanted.has(network.name)) continue;
      const definition = parseXml(await networks.getXml(network, { inactive: true }));
      if (readNetworkMark(definition)?.cluster !== this.cluster) continue;
      if (domains.some((domain) => isAttached(domain, namesOf(definition))))
        bridges.add(namesOf(definition)[1]);
      else doomed.push(network);
    }
    // The NIC first, while the bridge that has its addresses is still there.
    await this.uplinks.removeUnused(
      (bridge) => bridges.has(bridge) || domains.some((domain) => isAttached(domain, [bridge])),
    );
    for (const network of doomed) {
      if (await networks.isActive(network)) await networks.destroy(network);
      // One that was undefined by hand has gone with its stop.
      if (await networks.lookupByName(network.name)) await networks.undefine(network);
      this.ledger.networks.delete(network.name);
    }
  }

  /** Whether the host has somebody else's network of the name asked for. Invariant 5 holds for it. */
  private async borrows({ libvirtName: name, subnet }: PlacedNetwork): Promise<boolean> {
    if (name === undefined) return false;
    const { networks } = this.libvirt;
    const network = await networks.lookupByName(name);
    if (subnet !== undefined) {
      const xml = network && (await networks.getXml(network, { inactive: true }));
      if (xml === undefined || readNetworkMark(xml)?.cluster === this.cluster) return false;
    }
    if (!network) {
      const remedy = 'define it, or give a subnet to make it from';
      throw new Fault('NetworkMissing', `the host has no libvirt network ${name}: ${remedy}`);
    }
    if (await networks.isActive(network)) return true;
    const remedy = `start it with "virsh net-start ${name}"`;
    throw new Fault('NetworkInactive', `the libvirt network ${name} is not running: ${remedy}`);
  }

  private async ensureManaged(
    wanted: WantedNetwork,
    spec: PlacedNetwork,
    domains: Domain[],
  ): Promise<NetworkState> {
    const { networks } = this.libvirt;
    const network = await this.define(wanted);
    if (!(await networks.getAutostart(network))) await networks.setAutostart(network, true);

    if (await networks.isActive(network)) {
      const live = parseXml(await networks.getXml(network));
      const outdated = readNetworkMark(live)?.revision !== wanted.revision;
      if (
        !outdated ||
        domains.some((domain) => domain.running && isAttached(domain, namesOf(live)))
      ) {
        await this.syncLeases(network, leasesIn(live), wanted.leases);
        return { restartPending: outdated };
      }
    }
    // The host keeps its addresses, on its NIC, however long the bridge stays away.
    await this.uplinks.removeUnused((bridge) => bridge !== spec.bridge);
    if (await networks.isActive(network)) await networks.destroy(network);
    refuseShadowing(spec, await readLinks());
    await networks.create(network);
    return { restartPending: false };
  }

  /** A new definition leaves the running network, its bridge and its guests as they are. */
  private async define(wanted: WantedNetwork): Promise<NetworkRef> {
    const { networks } = this.libvirt;
    const existing = await networks.lookupByName(wanted.name);
    // Holds the leases too, which the revision leaves out.
    const printed = (xml: string): string => digest([xml, wanted.revision, wanted.leases]);
    if (existing) {
      const xml = await networks.getXml(existing, { inactive: true });
      const recorded = this.ledger.networks.get(wanted.name);
      if (printed(xml) === recorded && (await networks.isPersistent(existing))) return existing;
      if (readNetworkMark(xml)?.cluster !== this.cluster) {
        throw new Fault('NameTaken', `a network called ${wanted.name} exists, and is not ours`);
      }
    }
    const network = await networks.define(wanted.xml(existing?.uuid));
    this.ledger.networks.set(
      wanted.name,
      printed(await networks.getXml(network, { inactive: true })),
    );
    return network;
  }

  private async syncLeases(
    network: NetworkRef,
    live: DhcpHost[],
    wanted: DhcpHost[],
  ): Promise<void> {
    const missingFrom = (others: DhcpHost[]): ((lease: DhcpHost) => boolean) => {
      const keys = new Set(others.map(leaseKey));
      return (lease) => !keys.has(leaseKey(lease));
    };
    for (const lease of live.filter(missingFrom(wanted))) {
      await this.libvirt.networks.updateDhcpHost(network, 'delete', lease, { live: true });
    }
    for (const lease of wanted.filter(missingFrom(live))) {
      await this.libvirt.networks.updateDhcpHost(network, 'add', lease, { live: true });
    }
  }
}

/** libvirt notices only a route to the very same subnet. A smaller one would cut the host off. */
function refuseShadowing({ name, subnet }: PlacedNetwork, links: Links): void {
  if (subnet === undefined) return;
  for (const [link, { addresses }] of links) {
    const taken = addresses.find((address) => subnetsOverlap(subnetOf(address), subnetOf(subnet)));
    if (taken === undefined) continue;
    const remedy = 'choose another subnet, or join that one with mode: bridge';
    throw new Fault(
      'SubnetInUse',
      `network ${name}: ${subnet} overlaps ${taken} of ${link}: ${remedy}`,
    );
  }
}

const leaseKey = ({ mac, id, ip }: DhcpHost): string => [mac, id, ip].join(' ');

function leasesIn(network: XmlElement): DhcpHost[] {
  return (network.child('ip')?.child('dhcp')?.children('host') ?? []).map((host) => ({
    mac: host.attribute('mac'),
    id: host.attribute('id'),
    ip: host.attribute('ip'),
  }));
}

const namesOf = (network: XmlElement): (string | undefined)[] => [
  network.child('name')?.text,
  network.child('bridge')?.attribute('name'),
];

/** `names` are those of a network or a bridge. */
function isAttached(domain: Domain, names: (string | undefined)[]): boolean {
  return descriptionsOf(domain)
    .flatMap(({ interfaces }) => interfaces.flatMap(({ network, bridge }) => [network, bridge]))
    .some((name) => name !== undefined && names.includes(name));
}

/** A bridge that was stopped and made again has lost its ports, and libvirt does not put them back. */
export async function reconnect({ running }: Domain, links: Links): Promise<void> {
  for (const { tap = '', bridge = '' } of running?.interfaces ?? []) {
    if (!links.has(bridge) || !links.has(tap) || links.get(tap)?.master !== undefined) continue;
    await ip('link', 'set', 'dev', tap, 'master', bridge);
  }
}
