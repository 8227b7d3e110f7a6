/** The VXLAN link that joins an overlay's bridge to those of the other hosts. The kernel carries the traffic. */
import * as z from 'zod';
import {
  familiesOf,
  gatewayOf,
  type Host,
  ipOf,
  isManaged,
  type Overlay,
  overlappingSubnets,
  type PlacedNetwork,
  type Placement,
  subnetContains,
  subnetOf,
  VXLAN_PORT,
} from '@softmetal/contracts';
import { MachineError } from '../converge/errors';
import { digest } from '../ledger';
import { addAddress, bridge, ip, type Links, readLinks } from './iproute';

/** The kernel copies each broadcast, and each frame for an unknown MAC, to the peers of this entry. */
const FLOOD = '00:00:00:00:00:00';

const Entries = z.array(z.object({ mac: z.string(), dst: z.string().optional() }));
const DefaultRoutes = z.array(z.object({ dev: z.string().optional() }));

/** A link can carry no mark, so its name says whose it is. */
const prefixOf = (cluster: string): string => `smvx${digest(cluster).slice(0, 4)}`;

const tunnelOf = (cluster: string, { vni }: Overlay): string =>
  prefixOf(cluster) + vni.toString(16).padStart(6, '0');

/**
 * Finds the address at which other hosts reach this one: the one that `wanted` names or contains, or else
 * the BMCs', or else that of the link with the default route.
 */
export async function findUnderlay(
  { wanted, bmcAddress }: { wanted: string | undefined; bmcAddress: string },
  placement: Placement,
  links: Links,
): Promise<Host['underlay']> {
  const networks = placement.fleets.flatMap((fleet) => fleet.networks);
  const ours = networks.filter((network) => isManaged(network) && !network.uplink);
  const candidates = [...links]
    .filter(([name]) => name !== 'lo' && !ours.some((network) => network.bridge === name))
    .flatMap(([link, { addresses, mtu }]) =>
      addresses.map((each) => ({ link, address: each.replace(/\/.*/, ''), mtu })),
    );
  const onDefaultRoute = async () => {
    for (const family of ['-4', '-6']) {
      const table = await ip('-json', family, 'route', 'show', 'default');
      const [route] = DefaultRoutes.parse(JSON.parse(table));
      if (route) return candidates.find(({ link }) => link === route.dev);
    }
    return undefined;
  };
  const found = wanted?.includes('/')
    ? candidates.find(({ address }) => subnetContains(subnetOf(wanted), ipOf(address)))
    : (candidates.find(({ address }) => address === (wanted ?? bmcAddress)) ??
      (wanted === undefined ? await onDefaultRoute() : undefined));
  return found && { address: found.address, mtu: found.mtu };
}

/** Call this once libvirt has made the bridge. No step disturbs the traffic of a peer that stays. */
export async function ensureTunnel(
  network: PlacedNetwork,
  overlay: Overlay,
  { host, cluster }: { host: string; cluster: string },
): Promise<void> {
  const { name, bridge: master = '' } = network;
  const links = await readLinks();
  for (const family of overlay.gatewayHost === host ? familiesOf(network) : []) {
    const address = `${gatewayOf(family) ?? ''}/${subnetOf(family.subnet ?? '').prefixLength}`;
    if (!links.get(master)?.addresses.includes(address)) await addAddress(master, address);
  }

  const local = overlay.peers.find((peer) => peer.host === host)?.underlay?.address;
  const others = overlay.peers.filter((peer) => peer.host !== host);
  if (local === undefined) {
    if (others.length === 0) return;
    const remedy = 'start its agent with --overlay-address';
    const message = `network ${name}: ${host} has no address that other hosts can reach: ${remedy}`;
    throw new MachineError('OverlayFailed', message);
  }

  const tunnel = tunnelOf(cluster, overlay);
  const link = links.get(tunnel);
  // Guests keep their MTU until the network restarts, so the tunnel follows the bridge.
  const mtu = links.get(master)?.mtu ?? overlay.mtu;
  if (link && link.tunnelSource !== local) await ip('link', 'delete', 'dev', tunnel);
  if (link?.tunnelSource !== local) {
    const settings = ['id', overlay.vni, 'local', local, 'dstport', VXLAN_PORT];
    await ip('link', 'add', 'name', tunnel, 'mtu', mtu, 'type', 'vxlan', ...settings);
  }
  if (link?.tunnelSource !== local || !link.up || link.master !== master || link.mtu !== mtu)
    await ip('link', 'set', 'dev', tunnel, 'mtu', mtu, 'master', master, 'up');

  // A link has one family. The path check names a peer that has the other.
  const peers = others.flatMap(({ underlay }) =>
    underlay && ipOf(underlay.address).family === ipOf(local).family ? underlay.address : [],
  );
  await setPeers(tunnel, peers);
}

/** Also removes the MACs that the kernel has learned from a former peer, or frames would go there for minutes. */
async function setPeers(tunnel: string, peers: string[]): Promise<void> {
  const entries = Entries.parse(JSON.parse(await bridge('-json', 'fdb', 'show', 'dev', tunnel)));
  for (const peer of peers) {
    if (entries.some(({ mac, dst }) => mac === FLOOD && dst === peer)) continue;
    await bridge('fdb', 'append', FLOOD, 'dev', tunnel, 'dst', peer);
  }
  for (const { mac, dst } of entries) {
    if (dst === undefined || peers.includes(dst)) continue;
    const removal = bridge('fdb', 'delete', mac, 'dev', tunnel, 'dst', dst);
    // A learned entry may have expired meanwhile.
    await (mac === FLOOD ? removal : removal.catch(() => undefined));
  }
}

export async function removeTunnelsBut(wanted: Overlay[], cluster: string): Promise<void> {
  const kept = wanted.map((overlay) => tunnelOf(cluster, overlay));
  for (const [name, { kind }] of await readLinks()) {
    if (kind === 'vxlan' && name.startsWith(prefixOf(cluster)) && !kept.includes(name))
      await ip('link', 'delete', 'dev', name);
  }
}

/**
 * A provisioner may have ports and addresses on an overlay's bridge, which libvirt makes anew at a restart
 * of the network. Returns a function that gives them to the new bridge.
 */
export function rememberBridge(network: PlacedNetwork, links: Links): () => Promise<void> {
  const { bridge: name = '' } = network;
  const ports = [...links].filter(([, { master }]) => master === name);
  const addresses = (links.get(name)?.addresses ?? []).filter((subnet) =>
    overlappingSubnets(network, { subnet }),
  );
  return async () => {
    for (const address of addresses) await addAddress(name, address);
    const now = await readLinks();
    for (const [port] of ports)
      if (now.has(port)) await ip('link', 'set', 'dev', port, 'master', name);
  };
}
