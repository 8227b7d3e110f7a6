import { Injectable } from '@nestjs/common';
import {
  familiesOf,
  isManaged,
  overlappingSubnets,
  subnetOf,
  subnetsOverlap,
  type PlacedFleet,
  type PlacedNetwork,
} from '@softmetal/contracts';
import { Keyring } from '@softmetal/credentials';
import {
  Libvirt,
  parseXml,
  readNetworkMark,
  type NetworkRef,
  type XmlElement,
} from '@softmetal/libvirt';
import { networkDefinition, type WantedNetwork } from '../definitions/network';
import { documentsOf, DomainCache, type Domain, type DomainDocument } from '../inventory/domains';
import { digest, Ledger } from '../ledger';
import { ip, readLinks, type Links } from '../wiring/iproute';
import { ensureTunnel, rememberBridge, removeTunnelsBut } from '../wiring/overlays';
import { Uplinks } from '../wiring/uplinks';
import { MachineError } from './errors';
import { loadLeases, writeLeases } from './leases';
import { bridgeMacOf, orphanedBridges, removeBridge, removeLeftoversOf } from './leaked-bridges';

export interface NetworkState {
  /** Its definition has changed, and it cannot restart without cutting off running guests. */
  restartPending: boolean;
  /** Somebody else defined the network, and it is used unchanged. */
  isExternal?: boolean;
}

@Injectable()
export class Networks {
  private mayHaveTunnels = true;

  constructor(
    private readonly libvirt: Libvirt,
    private readonly keyring: Keyring,
    private readonly ledger: Ledger,
    private readonly uplinks: Uplinks,
    private readonly cache: DomainCache,
  ) {}

  async ensure(fleet: PlacedFleet, network: PlacedNetwork, host: string): Promise<NetworkState> {
    if (await this.isExternal(network)) return { restartPending: false, isExternal: true };
    const { mode, bridge = '', uplink: nic, vlan, mtu } = network;
    const state = isManaged(network)
      ? await this.ensureManaged(networkDefinition(fleet, network, this.keyring.clusterId), network)
      : { restartPending: false };
    if (network.overlay) {
      this.mayHaveTunnels = true;
      await ensureTunnel(network, network.overlay, { host, cluster: this.keyring.clusterId });
    } else if (nic !== undefined) {
      await this.uplinks.ensure({ bridge, nic, vlan, mtu, makesBridge: mode === 'bridge' });
    } else if (mode === 'bridge' && (await readLinks()).get(bridge)?.kind !== 'bridge') {
      throw new MachineError(
        'BridgeMissing',
        `network ${network.name}: the host has no bridge ${bridge}`,
      );
    }
    return state;
  }

  /**
   * A network holds no data, so it goes as soon as neither a machine nor any domain needs it. The
   * `changing` machines get their new definitions only once their new networks run, so their old
   * definitions do not keep a network that is in the way of a new one.
   */
  async removeUnused(
    wanted: ReadonlyMap<string, PlacedNetwork>,
    domains: Domain[],
    changing: ReadonlySet<string>,
  ): Promise<void> {
    const { networks } = this.libvirt;
    const links = changing.size > 0 ? await readLinks() : undefined;
    const usersOf = (bridge = ''): DomainDocument[] => {
      const mustGo = links && [...wanted.values()].some((each) => blocks(bridge, each, links));
      return domains.flatMap((domain) =>
        mustGo && changing.has(domain.ref.uuid) ? (domain.running ?? []) : documentsOf(domain),
      );
    };
    const bridges = new Set([...wanted.values()].map(({ bridge }) => bridge));
    const toRemove: NetworkRef[] = [];
    for (const network of await networks.list()) {
      if (wanted.has(network.name)) continue;
      const definition = parseXml(await networks.getXml(network, { inactive: true }));
      if (readNetworkMark(definition)?.cluster !== this.keyring.clusterId) continue;
      const [, bridge] = namesOf(definition);
      if (isAttached(usersOf(bridge), namesOf(definition))) bridges.add(bridge);
      else toRemove.push(network);
    }
    const overlays = [...wanted.values()].flatMap(({ overlay }) => overlay ?? []);
    if (this.mayHaveTunnels) await removeTunnelsBut(overlays, this.keyring.clusterId);
    this.mayHaveTunnels = overlays.length > 0;
    // Take the NIC out first, while the bridge that has its addresses still exists.
    await this.uplinks.removeUnused(
      (bridge) => bridges.has(bridge) || isAttached(usersOf(bridge), [bridge]),
    );
    for (const network of toRemove) {
      await this.stop(network);
      await writeLeases(this.libvirt, network.name, []);
      // A network that was undefined by hand disappears when it stops.
      if (await networks.lookupByName(network.name)) await networks.undefine(network);
      this.ledger.networks.delete(network.name);
    }
  }

  /**
   * Whether somebody else's network has the requested name. We never change such a network
   * (invariant 5).
   */
  private async isExternal({ libvirtName: name, subnet }: PlacedNetwork): Promise<boolean> {
    if (name === undefined) return false;
    const { networks } = this.libvirt;
    const network = await networks.lookupByName(name);
    if (subnet !== undefined) {
      const xml = network && (await networks.getXml(network, { inactive: true }));
      if (xml === undefined || readNetworkMark(xml)?.cluster === this.keyring.clusterId)
        return false;
    }
    if (!network) {
      const remedy = 'define it, or give a subnet to make it from';
      throw new MachineError(
        'NetworkMissing',
        `the host has no libvirt network ${name}: ${remedy}`,
      );
    }
    if (await networks.isActive(network)) return true;
    const remedy = `start it with "virsh net-start ${name}"`;
    throw new MachineError(
      'NetworkInactive',
      `the libvirt network ${name} is not running: ${remedy}`,
    );
  }

  private async ensureManaged(wanted: WantedNetwork, spec: PlacedNetwork): Promise<NetworkState> {
    const { networks } = this.libvirt;
    const network = await this.define(wanted);
    if (!(await networks.getAutostart(network))) await networks.setAutostart(network, true);

    if (await networks.isActive(network)) {
      const live = parseXml(await networks.getXml(network));
      const outdated = readNetworkMark(live)?.revision !== wanted.revision;
      if (!outdated || (await this.hasGuests(live))) {
        await loadLeases(this.libvirt, network, live, wanted);
        return { restartPending: outdated };
      }
    }
    // Give the uplink's NIC its addresses back, so that the host stays reachable while the bridge is gone.
    await this.uplinks.removeUnused((bridge) => bridge !== spec.bridge);
    const restoreBridge = spec.overlay && rememberBridge(spec, await readLinks());
    await this.stop(network);
    const links = await this.removeOrphanedBridges();
    for (const family of familiesOf(spec)) refuseShadowing(family, links);
    await networks.create(network);
    await restoreBridge?.();
    await loadLeases(this.libvirt, network, parseXml(await networks.getXml(network)), wanted);
    return { restartPending: false };
  }

  /** Reads the domains again, because a guest that was off when the pass began may be starting. */
  private async hasGuests(network: XmlElement): Promise<boolean> {
    const guests = [...(await this.cache.read()).values()].flatMap(({ running }) => running ?? []);
    return isAttached(guests, namesOf(network));
  }

  /** Also cleans up after a start or a stop that a crash of libvirt's daemon interrupted. */
  private async stop(network: NetworkRef): Promise<void> {
    const { networks } = this.libvirt;
    const links = await readLinks();
    if (await networks.isActive(network)) await networks.destroy(network);
    else await removeLeftoversOf(parseXml(await networks.getXml(network)), links);
  }

  /** Returns the links that are left. */
  private async removeOrphanedBridges(): Promise<Links> {
    const { networks } = this.libvirt;
    const links = await readLinks();
    const documents = await Promise.all((await networks.list()).map((n) => networks.getXml(n)));
    const orphans = orphanedBridges(
      documents.map((xml) => parseXml(xml)),
      links,
    );
    // A bridge that cannot be removed matters only if it is in the way, which the caller reports.
    for (const bridge of orphans) await removeBridge(bridge).catch(() => undefined);
    return orphans.length > 0 ? readLinks() : links;
  }

  /** A new definition leaves the running network, its bridge and its guests as they are. */
  private async define(wanted: WantedNetwork): Promise<NetworkRef> {
    const { networks } = this.libvirt;
    const existing = await networks.lookupByName(wanted.name);
    // This digest covers the leases too, which the revision leaves out.
    const printed = (xml: string): string => digest([xml, wanted.revision, wanted.leases.flat()]);
    if (existing) {
      const xml = await networks.getXml(existing, { inactive: true });
      const recorded = this.ledger.networks.get(wanted.name);
      if (printed(xml) === recorded && (await networks.isPersistent(existing))) return existing;
      if (readNetworkMark(xml)?.cluster !== this.keyring.clusterId) {
        throw new MachineError(
          'NameTaken',
          `a network called ${wanted.name} exists, and is not ours`,
        );
      }
    }
    const mac = existing && bridgeMacOf(parseXml(await networks.getXml(existing)));
    // Drop the ledger's entry first, so that after a crash the lease file is written again, even if
    // the old leases are wanted once more.
    if (this.ledger.networks.delete(wanted.name)) await this.ledger.save();
    await writeLeases(this.libvirt, wanted.name, wanted.leases.flat());
    const network = await networks.define(wanted.xml({ uuid: existing?.uuid, mac }));
    this.ledger.networks.set(
      wanted.name,
      printed(await networks.getXml(network, { inactive: true })),
    );
    return network;
  }
}

/** Whether another network's bridge has the name, the subnet or the uplink that `network` needs. */
function blocks(bridge: string, network: PlacedNetwork, links: Links): boolean {
  const { uplink = '' } = network;
  if (bridge === network.bridge) return isManaged(network);
  if (links.get(uplink)?.master === bridge) return true;
  if (!isManaged(network)) return false;
  const addresses = links.get(bridge)?.addresses ?? [];
  return addresses.some((subnet) => overlappingSubnets(network, { subnet }));
}

/** libvirt notices only a route to the very same subnet. A smaller one would cut the host off. */
function refuseShadowing({ name, subnet }: PlacedNetwork, links: Links): void {
  if (subnet === undefined) return;
  for (const [link, { addresses }] of links) {
    const taken = addresses.find((address) => subnetsOverlap(subnetOf(address), subnetOf(subnet)));
    if (taken === undefined) continue;
    const remedy = 'choose another subnet, or join that one with mode: bridge';
    throw new MachineError(
      'SubnetInUse',
      `network ${name}: ${subnet} overlaps ${taken} of ${link}: ${remedy}`,
    );
  }
}

const namesOf = (network: XmlElement): (string | undefined)[] => [
  network.child('name')?.text,
  network.child('bridge')?.attribute('name'),
];

/** `names` are those of a network or a bridge. */
function isAttached(domains: DomainDocument[], names: (string | undefined)[]): boolean {
  return domains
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
