/** The checker counts from scratch. It uses none of the planner's counting, so they share no mistake. */
import {
  displayName,
  familiesOf,
  gatewayOf,
  type Host,
  type Ip,
  ipOf,
  ipsOf,
  macsOf,
  type PlacedNetwork,
  type Placement,
  sharesWire,
  subnetContains,
  subnetOf,
} from '@softmetal/contracts';
import { checkHost } from './host';
import { Holdings, unionOf, type Violation } from './violation';

/**
 * Checks invariant 1. For a host that is absent from `hosts`, it checks only what needs no
 * inventory.
 */
export function checkInvariants(
  placements: readonly Placement[],
  hosts: readonly Host[],
  retiredHosts: ReadonlySet<string> = new Set(),
): Violation[] {
  const inventory = new Map(hosts.map((host) => [host.name, host]));
  return [
    ...checkIdentities(placements, retiredHosts),
    ...checkAddresses(placements, hosts, retiredHosts),
    ...placements.flatMap((placement) => [...checkHost(placement, inventory.get(placement.host))]),
  ];
}

function checkIdentities(
  placements: readonly Placement[],
  retiredHosts: ReadonlySet<string>,
): Violation[] {
  const hosts = new Holdings('DuplicatePlacement');
  const uuids = new Holdings('DuplicateUuid');
  const names = new Holdings('DuplicateName');
  for (const { host, generation, fleets } of placements) {
    hosts.add(`host ${host}`, `a placement of generation ${generation}`);
    for (const { namespace, machines } of fleets) {
      for (const { uuid, name } of machines) {
        uuids.add(`UUID ${uuid}`, `${displayName({ namespace, name })} on ${host}`);
        if (retiredHosts.has(host)) continue;
        names.add(`the name ${displayName({ namespace, name })}`, `${uuid} on ${host}`);
      }
    }
  }
  return [...hosts.violations(), ...uuids.violations(), ...names.violations()];
}

/** One address, or a block of addresses. */
interface Extent {
  first: Ip;
  last: Ip;
  holder: string;
  isBlock: boolean;
}

export function* checkAddresses(
  placements: readonly Placement[],
  hosts: readonly Host[],
  retired: ReadonlySet<string> = new Set(),
): Generator<Violation> {
  const macs = new Holdings('DuplicateMac');
  const ips = new Holdings('DuplicateIp');
  const gateways = new Set<string>();
  const extents: Extent[] = [];
  const holdIp = (address: string, holder: string): Ip => {
    const ip = ipOf(address);
    ips.add(`IP ${address}`, holder);
    extents.push({ first: ip, last: ip, holder: `${address} of ${holder}`, isBlock: false });
    return ip;
  };

  for (const { host, fleets } of placements) {
    for (const { namespace, networks, bmcNetwork = '', machines } of fleets) {
      for (const network of networks.flatMap(familiesOf)) {
        const { name, address, dhcpBlock, overlay } = network;
        // Where each host's bridge is a wire of its own, all use the gateway's IP.
        if (address && sharesWire(network)) holdIp(address, `the bridge of ${name} on ${host}`);
        else if (address) gateways.add(`IP ${address}`);
        const gateway = overlay?.gatewayHost === host && !retired.has(host) && gatewayOf(network);
        if (gateway) holdIp(gateway, `the gateway of ${name} on ${host}`);
        if (!dhcpBlock) continue;
        const holder = `the DHCP block of ${name} on ${host}`;
        extents.push({
          first: ipOf(dhcpBlock.start),
          last: ipOf(dhcpBlock.end),
          holder,
          isBlock: true,
        });
      }
      const reservationChecks = new Map(
        networks.map((network) => [network.name, familiesOf(network).map(reservationCheckFor)]),
      );
      for (const { name, interfaces, held = [], bmcAddress } of machines) {
        const holder = displayName({ namespace, name });
        const lists = [interfaces, ...held.map((claims) => claims.interfaces)];
        for (const mac of unionOf(lists.map((nics) => nics.flatMap(macsOf)))) {
          macs.add(`MAC ${mac}`, holder);
        }
        const own = unionOf(lists.map((nics) => nics.flatMap(ipsOf)));
        const networkOf = (ip: string) =>
          lists.flat().find((nic) => ipsOf(nic).includes(ip))?.network;
        const isSecond = (ip: string) => lists.flat().some(({ ipv6 }) => ipv6 === ip);
        for (const ip of bmcAddress ? [...own, bmcAddress] : own) {
          const network = networkOf(ip) ?? bmcNetwork;
          const address = holdIp(ip, holder);
          const reservation = reservationChecks.get(network)?.[Number(isSecond(ip))]?.(address);
          if (!reservation) continue;
          yield {
            kind: 'ReservedIp',
            message: `${holder} has ${ip}, ${reservation} of ${network}`,
          };
        }
      }
    }
  }

  for (const gateway of gateways) ips.add(gateway, "a host's bridge");
  for (const mac of new Set(hosts.flatMap(({ others }) => others.macs))) {
    macs.add(`MAC ${mac}`, "somebody else's domain");
  }
  yield* macs.violations();
  yield* ips.violations();
  yield* checkBlocks(extents);
}

/** Returns a function that says why a machine may not have an address on the network. */
function reservationCheckFor({ subnet: text, gateway, dhcpPool }: PlacedNetwork) {
  const subnet = text === undefined ? undefined : subnetOf(text);
  const gatewayValue = gateway === undefined ? undefined : ipOf(gateway).value;
  const pool = dhcpPool && { first: ipOf(dhcpPool.start).value, last: ipOf(dhcpPool.end).value };
  return (ip: Ip): string | undefined => {
    if (!subnet || !subnetContains(subnet, ip)) return 'outside the subnet';
    if (ip.value === subnet.first) return 'the network address';
    if (ip.value === subnet.last) return 'the broadcast address';
    if (ip.value === (gatewayValue ?? subnet.first + 1n)) return 'the gateway';
    return pool && pool.first <= ip.value && ip.value <= pool.last ? 'in the dhcpPool' : undefined;
  };
}

const compareIps = (a: Ip, b: Ip): number => a.family - b.family || Number(a.value - b.value);

function* checkBlocks(extents: Extent[]): Generator<Violation> {
  extents.sort(
    (a, b) =>
      compareIps(a.first, b.first) ||
      Number(b.isBlock) - Number(a.isBlock) ||
      (a.holder < b.holder ? -1 : 1),
  );
  let furthest: Extent | undefined;
  for (const extent of extents) {
    if (furthest && compareIps(extent.first, furthest.last) <= 0) {
      yield {
        kind: 'OverlappingDhcpBlock',
        message: `${furthest.holder} overlaps ${extent.holder}`,
      };
    }
    if (extent.isBlock && (!furthest || compareIps(extent.last, furthest.last) > 0))
      furthest = extent;
  }
}
