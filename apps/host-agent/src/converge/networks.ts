import { isManaged, type PlacedFleet, type PlacedNetwork } from '@softmetal/contracts';
import {
  type DhcpHost,
  type Libvirt,
  type NetworkRef,
  parseXml,
  readNetworkMark,
  type XmlElement,
} from '@softmetal/libvirt';
import { networkDefinition, type WantedNetwork } from '../definitions/network';
import type { Domain } from '../inventory/domains';
import type { Link } from '../inventory/links';
import { Fault } from './fault';

export interface NetworkState {
  /** Its definition has changed, and it cannot restart without cutting off running guests. */
  restartPending: boolean;
}

export class Networks {
  constructor(
    private readonly libvirt: Libvirt,
    private readonly cluster: string,
  ) {}

  async ensure(
    fleet: PlacedFleet,
    network: PlacedNetwork,
    seen: { domains: Domain[]; links: Map<string, Link> },
  ): Promise<NetworkState> {
    if (network.uplink !== undefined || (network.vlan !== undefined && network.mode !== 'sriov')) {
      throw new Fault(
        'Unsupported',
        `network ${network.name}: the agent cannot attach an uplink or a VLAN. Make the bridge ` +
          'yourself, and name it with mode: bridge',
      );
    }
    if (network.mode === 'bridge' && seen.links.get(network.bridge ?? '')?.kind !== 'bridge') {
      const bridge = network.bridge ?? '';
      throw new Fault('BridgeMissing', `network ${network.name}: the host has no bridge ${bridge}`);
    }
    if (!isManaged(network)) return { restartPending: false };
    return this.ensureManaged(networkDefinition(fleet, network, this.cluster), seen.domains);
  }

  /** A network holds no data, so it goes as soon as neither a machine nor any domain needs it. */
  async removeUnused(wanted: ReadonlySet<string>, domains: Domain[]): Promise<void> {
    const { networks } = this.libvirt;
    for (const network of await networks.list()) {
      if (wanted.has(network.name)) continue;
      const definition = await this.read(network, { inactive: true });
      if (readNetworkMark(definition)?.cluster !== this.cluster) continue;
      if (domains.some((domain) => isAttached(domain, definition))) continue;
      if (await networks.isActive(network)) await networks.destroy(network);
      await networks.undefine(network);
    }
  }

  private async ensureManaged(wanted: WantedNetwork, domains: Domain[]): Promise<NetworkState> {
    const { networks } = this.libvirt;
    const network = await this.define(wanted);
    if (!(await networks.getAutostart(network))) await networks.setAutostart(network, true);

    if (await networks.isActive(network)) {
      const live = await this.read(network, { inactive: false });
      const outdated = readNetworkMark(live)?.revision !== wanted.revision;
      if (!outdated || domains.some((domain) => domain.active && isAttached(domain, live))) {
        await this.syncLeases(network, leasesIn(live), wanted.leases);
        return { restartPending: outdated };
      }
      await networks.destroy(network);
    }
    await networks.create(network);
    return { restartPending: false };
  }

  /** A new definition leaves the running network, its bridge and its guests as they are. */
  private async define(wanted: WantedNetwork): Promise<NetworkRef> {
    const existing = await this.libvirt.networks.lookupByName(wanted.name);
    if (existing) {
      const definition = await this.read(existing, { inactive: true });
      const mark = readNetworkMark(definition);
      if (mark?.cluster !== this.cluster) {
        throw new Fault('NameTaken', `a network called ${wanted.name} exists, and is not ours`);
      }
      const keys = (leases: DhcpHost[]): string => leases.map(leaseKey).sort().join();
      const sameLeases = keys(leasesIn(definition)) === keys(wanted.leases);
      if (mark.revision === wanted.revision && sameLeases) return existing;
    }
    return this.libvirt.networks.define(wanted.xml(existing?.uuid));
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

  private async read(network: NetworkRef, options: { inactive: boolean }): Promise<XmlElement> {
    return parseXml(await this.libvirt.networks.getXml(network, options));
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

function isAttached({ facts }: Domain, network: XmlElement): boolean {
  const names = [network.child('name')?.text, network.child('bridge')?.attribute('name')];
  return facts.interfaces.some((nic) => names.includes(nic.network ?? nic.bridge ?? ''));
}
