/** The parts of a plan that span the hosts of an overlay network. */
import {
  compareNames,
  type Host,
  keyOf,
  MAX_VNI,
  missingFeature,
  featuresOfNetwork,
  type Overlay,
  type PlacedFleet,
  type PlacedNetwork,
  type Placement,
  tunnelOverheadBytes,
} from '@softmetal/contracts';
import { inFleetOrder } from './apply-records';
import { emptyFleet, emptyPlacement } from './assemble';
import { digest, same } from './canonical';
import { networksInUse } from './claims';
import { groupBy } from './collections';
import { addressAllocatorOf, type PlanningState } from './demand/batches';
import { fixedFieldChanges } from './demand/networks';
import { isFitFailure } from './fit/fit-failure';

/** Lower numbers are left to people and to other software, such as Calico with its 4096. */
const FIRST_VNI = 0x10000;
/** What is assumed of a host that has reported no underlay. */
const ETHERNET_MTU = 1500;

/** One host's part in one overlay. */
interface Member {
  host: string;
  fleet: PlacedFleet;
  network: PlacedNetwork;
}

function overlaysOf(placements: ReadonlyMap<string, Placement>): Member[][] {
  const members: Member[] = [];
  for (const { host, fleets } of placements.values()) {
    for (const fleet of fleets) {
      for (const network of fleet.networks)
        if (network.mode === 'overlay') members.push({ host, fleet, network });
    }
  }
  members.sort((a, b) => compareNames(a.host, b.host));
  return [...groupBy(members, ({ fleet, network }) => `${keyOf(fleet)} ${network.name}`).values()];
}

/** Replaces one fleet's part of a host's placement. A part with no machine and no network goes. */
function changePart(
  placements: Map<string, Placement>,
  host: string,
  fleet: PlacedFleet,
  change: (part: PlacedFleet) => PlacedFleet,
): void {
  const placement = placements.get(host) ?? emptyPlacement(host);
  const index = placement.fleets.findIndex((each) => keyOf(each) === keyOf(fleet));
  const part = change(placement.fleets[index] ?? fleet);
  const fleets = index < 0 ? [...placement.fleets, part] : placement.fleets.with(index, part);
  placements.set(host, {
    ...placement,
    fleets: fleets.filter(({ machines, networks }) => machines.length + networks.length > 0),
  });
}

const hasMachine = ({ fleet, network }: Member): boolean => networksInUse(fleet).has(network.name);

/**
 * Gives each overlay to the hosts that it lists, and takes it from those that have no reason to keep
 * it. The gateway's host keeps it for as long as any other does, so that its leaving cuts no traffic.
 */
export function attachHosts(planning: PlanningState): PlanningState {
  const placements = new Map(planning.placements);
  for (const members of overlaysOf(placements)) {
    const stays = members.map((member) => {
      const fleet = planning.fleets.get(keyOf(member.fleet));
      // Invariant 3: a missing record removes nothing.
      if (!fleet || hasMachine(member)) return 'yes';
      const spec = fleet.isDeleting ? undefined : fleet.networks.get(member.network.name)?.spec;
      if (!spec || fixedFieldChanges(member.network, spec).length > 0) return 'no';
      if (spec.attachedHosts?.includes(member.host)) return 'yes';
      return member.network.overlay?.gatewayHost === member.host ? 'asGateway' : 'no';
    });
    for (const [index, { host, fleet, network }] of members.entries()) {
      if (stays[index] === 'yes' || (stays[index] === 'asGateway' && stays.includes('yes')))
        continue;
      changePart(placements, host, fleet, (part) => ({
        ...part,
        networks: part.networks.filter((each) => each !== network),
      }));
    }
  }

  const retired = new Set(planning.retired.map(({ host }) => host));
  for (const fleet of planning.fleets.values()) {
    for (const network of fleet.isDeleting ? [] : fleet.networks.values()) {
      const { name, attachedHosts = [] } = network.spec;
      const hosts = planning.hosts.filter((host) => {
        if (!attachedHosts.includes(host.name) || retired.has(host.name)) return false;
        const part = placements.get(host.name)?.fleets.find((each) => keyOf(each) === fleet.key);
        return !part?.networks.some((each) => each.name === name) && canAttach(host, network.spec);
      });
      if (hosts.length === 0) continue;
      const allocator = addressAllocatorOf({ ...planning, placements });
      for (const host of hosts) {
        const placed = allocator.fitNetwork(network);
        if (isFitFailure(placed)) break;
        allocator.take({ interfaces: [], networks: [placed] });
        changePart(placements, host.name, emptyFleet(fleet), (part) => ({
          ...part,
          networks: inFleetOrder([...part.networks, placed], fleet),
        }));
      }
    }
  }
  return { ...planning, placements };
}

const canAttach = (host: Host, network: PlacedNetwork): boolean =>
  host.unavailable === undefined && !missingFeature(featuresOfNetwork(network), host);

/** Tells each host of an overlay its peers, the VNI, the MTU and which host has the gateway. */
export function connectHosts(placements: Map<string, Placement>, planning: PlanningState): void {
  const overlays = overlaysOf(placements);
  if (overlays.length === 0) return;
  const hosts = new Map(planning.hosts.map((host) => [host.name, host]));
  const wanted = [...planning.fleets.values()].flatMap(({ spec }) => spec.networks);
  const taken = new Set([
    ...wanted.map(({ vni }) => vni),
    ...overlays.flat().map(({ network }) => network.overlay?.vni),
  ]);

  for (const members of overlays) {
    const [first] = members;
    if (!first) continue;
    const { attachedHosts = [] } = first.network;
    const vni =
      first.network.vni ??
      members.find(({ network }) => network.overlay)?.network.overlay?.vni ??
      freeVni(first, taken);
    taken.add(vni);
    const gateway =
      members.find(({ host, network }) => network.overlay?.gatewayHost === host) ??
      members.find(({ host }) => host === attachedHosts[0]) ??
      first;
    // A host that has no report keeps the underlay that its placement lists.
    const peers = members.map(({ host, network }) => ({
      host,
      address: network.address ?? '',
      underlay:
        hosts.get(host)?.underlay ??
        network.overlay?.peers.find((peer) => peer.host === host)?.underlay,
    }));
    // The MTU never rises again, because each change restarts the network on every host.
    const mtu = Math.min(
      ...members.flatMap(({ network }) => network.overlay?.mtu ?? []),
      ...peers.map(
        ({ underlay }) => (underlay?.mtu ?? ETHERNET_MTU) - tunnelOverheadBytes(underlay?.address),
      ),
    );
    const overlay: Overlay = { vni, mtu, gatewayHost: gateway.host, peers };
    for (const { host, fleet, network } of members) {
      if (same(network.overlay, overlay)) continue;
      changePart(placements, host, fleet, (part) => ({
        ...part,
        networks: part.networks.map((each) => (each === network ? { ...each, overlay } : each)),
      }));
    }
  }
}

/** The search starts from the network's name, so that a network which is made again gets the same. */
function freeVni({ fleet, network }: Member, taken: ReadonlySet<number | undefined>): number {
  const count = MAX_VNI + 1 - FIRST_VNI;
  for (let n = parseInt(digest([keyOf(fleet), network.name]).slice(0, 8), 16); ; n++) {
    const vni = FIRST_VNI + (n % count);
    if (!taken.has(vni)) return vni;
  }
}
