/** network_data.json, as Ironic's network-data-schema.json defines it and cloud-init reads it. */
import {
  familiesOf,
  gatewayOf,
  ipOf,
  isManaged,
  servesDhcp,
  subnetContains,
  subnetOf,
  type IpFamily,
  type MachineView,
  type Network,
  type Route,
} from '@softmetal/contracts';
import {
  bridgeAddressOf,
  destinationOf,
  netmaskOf,
  onHost,
  RenderError,
  type RenderContext,
} from '../source';

/** An interface in one IP family. `id` is its name, with -ipv6 added for a second family. */
type Port = MachineView['interfaces'][number] & { spec: Network; id: string };

const ANYWHERE = { 4: '0.0.0.0/0', 6: '::/0' } as const;

/**
 * This is the only mode that needs no support from the switches. Without miimon, no failure is
 * noticed.
 */
const DEFAULT_BOND = { mode: 'active-backup', miimon: '100' };

export function openStackNetworkData(context: RenderContext) {
  const nics = context.machine.interfaces.map((nic): Port => {
    const spec = context.fleet.spec.networks.find(({ name }) => name === nic.network);
    if (!spec) throw new RenderError(`the fleet has no network ${nic.network}`);
    const mtu = spec.mtu ?? onHost(context, spec.name)?.mtu;
    return { ...nic, spec: { ...spec, mtu }, id: nic.name };
  });
  const ports = nics.flatMap(portsOf);
  const servers = new Set(ports.flatMap((port) => dnsServersOf(port, context)));
  return {
    links: nics.flatMap(linksOf),
    networks: ports.flatMap((port) => networksOf(port, ports, context)),
    services: [...servers].map(dnsService),
  };
}

function portsOf(nic: Port): Port[] {
  const families = familiesOf(nic.spec).map((family) => {
    const isOwn = (text: string) =>
      !nic.spec.ipv6 || text.includes(':') === family.subnet?.includes(':');
    // An overlay's way out is its gateway, and not the machine's own host.
    const gateway = family.mode === 'overlay' ? gatewayOf(family) : family.gateway;
    const routes = family.routes
      ?.filter(({ to }) => isOwn(to))
      .map(({ to, via }) => ({
        to,
        via: via ?? (family.mode === 'overlay' ? gateway : undefined),
      }));
    return { ...family, gateway, routes, dns: family.dns?.filter(isOwn) };
  });
  return families.map((spec, index) =>
    index === 0 ? { ...nic, spec } : { ...nic, spec, ip: nic.ipv6, id: `${nic.name}-ipv6` },
  );
}

/** No link is of type vlan: the host adds and strips a network's tag, so a guest must not. */
function linksOf({ name: id, mac, legMacs, spec }: Port): object[] {
  const { mtu, bond, physicalFunctions = [] } = spec;
  const link = { ethernet_mac_address: mac, mtu };
  if (!bond) return [{ id, type: 'phy', ...link }];
  const legs = physicalFunctions.map((_, leg) => ({
    id: `${id}:${leg}`,
    type: 'phy',
    ethernet_mac_address: legMacs?.[leg] ?? mac,
    mtu,
  }));
  const given = { ...DEFAULT_BOND, ...(bond === true ? {} : bond) };
  // If the idle leg had the bond's MAC too, its PF would keep the frames that its other VFs send to the bond.
  const keepsMacs = legMacs && ['active-backup', '1'].includes(given.mode);
  const options = Object.entries({ ...(keepsMacs && { fail_over_mac: 'active' }), ...given }).map(
    ([key, value]) => [`bond_${key}`, /^\d+$/.test(value) ? Number(value) : value] as const,
  );
  const bond_links = legs.map((leg) => leg.id);
  return [...legs, { id, type: 'bond', ...link, ...Object.fromEntries(options), bond_links }];
}

/**
 * Our DHCPv4 server gives a machine its address, routes and DNS servers. DHCPv6 gives no routes,
 * and withholds an address while the firmware's lease of it lasts, so IPv6 is static.
 */
const isLeased = ({ spec, ip }: Port) => servesDhcp(spec) && !ip?.includes(':');

function networksOf(port: Port, ports: Port[], context: RenderContext): object[] {
  const { id, name, ip, spec } = port;
  const identity = { id, link: name, network_id: spec.name };
  if (isLeased(port)) return [{ ...identity, type: 'ipv4_dhcp' }];

  const routes = [...(spec.routes ?? []), ...defaultRouteOf(port, ports)].map(({ to, via }) => ({
    ...destinationOf(to),
    gateway: via ?? hostAddressOn(spec, context, to),
  }));
  if (ip === undefined || spec.subnet === undefined) {
    // A bridge whose addresses are not ours leads to someone else's DHCP server.
    const asks = spec.mode === 'bridge' && spec.dhcp !== false;
    return asks ? [{ ...identity, type: 'ipv4_dhcp', routes }] : [];
  }
  const subnet = subnetOf(spec.subnet);
  const address = { type: `ipv${subnet.family}`, ip_address: ip, netmask: netmaskOf(subnet) };
  const services = dnsServersOf(port, context).map(dnsService);
  return [{ ...identity, ...address, routes, services }];
}

const familyOf = ({ ip }: Port): IpFamily | undefined =>
  ip === undefined ? undefined : ipOf(ip).family;

const isForwarded = (network: Network) => isManaged(network) && network.mode !== 'isolated';
const hasDefaultRoute = ({ spec }: Port) => spec.gateway !== undefined || isForwarded(spec);

/**
 * Each family gets one default route, which is the one that the fleet lists, or else that of the
 * first network with a way out.
 */
function defaultRouteOf(port: Port, ports: Port[]): Route[] {
  const family = familyOf(port);
  if (family === undefined) return [];
  const to = ANYWHERE[family];
  if (ports.some(({ spec }) => spec.routes?.some((route) => route.to === to))) return [];
  const first = ports.find((each) => familyOf(each) === family && hasDefaultRoute(each));
  return first === port ? [{ to, via: port.spec.gateway }] : [];
}

function ownHostAddress({ name, subnet }: Network, context: RenderContext): string | undefined {
  const second = subnet?.includes(':') ? onHost(context, name)?.address6 : undefined;
  return second ?? bridgeAddressOf(context, name);
}

function hostAddressOn(network: Network, context: RenderContext, to: string): string {
  const { name, subnet } = network;
  const address = ownHostAddress(network, context);
  const wire = subnetOf(subnet ?? ANYWHERE[subnetOf(to).family]);
  if (address && subnetContains(wire, ipOf(address))) return address;
  throw new RenderError(
    `the route to ${to} goes by the host, but ${context.host.name} has no address on the network ${name}; give its bridge one, or give the route a next hop`,
  );
}

/** Where the host forwards, it also resolves names. */
function dnsServersOf(port: Port, context: RenderContext): string[] {
  const { dns } = port.spec;
  if (dns) return dns;
  const address = isForwarded(port.spec) && !isLeased(port) && ownHostAddress(port.spec, context);
  return address ? [address] : [];
}

const dnsService = (address: string) => ({ type: 'dns', address });
