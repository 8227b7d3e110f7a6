/** libvirt's network XML (formatnetwork.html), for the modes in which libvirt makes the bridge. */
import {
  claimsOf,
  familiesOf,
  gatewayOf,
  type IpFamily,
  libvirtNetworkName,
  mtuOf,
  servesDhcp,
  subnetOf,
  type PlacedFleet,
  type PlacedNetwork,
} from '@softmetal/contracts';
import {
  buildXml,
  dhcpHostElement,
  networkMarkElement,
  type DhcpHost,
  type DnsHost,
  type XmlObject,
} from '@softmetal/libvirt';
import { digest } from '../ledger';

export interface WantedNetwork {
  name: string;
  /** A digest of everything but the leases, which can change while the network runs. */
  revision: string;
  /** One list for each family. */
  leases: DhcpHost[][];
  /**
   * A DNS name with a digest of the leases, which shows which ones a running network has loaded.
   * The definition lacks it, so the lease file is written again after each start of the network.
   */
  leaseStamp: DnsHost;
  /**
   * libvirt picks a random UUID and bridge MAC, unless it is given those of the last definition.
   */
  xml(existing: { uuid?: string; mac?: string }): string;
}

const FORWARD: Partial<Record<PlacedNetwork['mode'], XmlObject>> = {
  nat: { '@mode': 'nat' },
  overlay: { '@mode': 'nat' },
  routed: { '@mode': 'route' },
};

export const DNSMASQ_NAMESPACE = 'http://libvirt.org/schemas/network/dnsmasq/1.0';

/** libvirt's own folder, which SELinux and AppArmor let dnsmasq read. */
export const LEASE_FOLDER = '/var/lib/libvirt/dnsmasq';
export const leaseFileOf = (network: string): string => `${network}.softmetal`;
export const leaseSettingOf = (network: string): string =>
  `dhcp-hostsfile=${LEASE_FOLDER}/${leaseFileOf(network)}`;

/** dnsmasq gives an address to a new MAC only once the lease of a removed machine has run out. */
const LEASE_MINUTES = 5;

/** UEFI boots such a file by itself, but only if the offer repeats its vendor class. */
const UEFI_HTTP_FILE = /^https?:.*\.(efi|iso|img)$/i;
const UEFI_HTTP_SETTINGS = [
  'dhcp-vendorclass=set:uefi-http,HTTPClient',
  'dhcp-option-force=tag:uefi-http,option:vendor-class,HTTPClient',
];

export function networkDefinition(
  fleet: PlacedFleet,
  network: PlacedNetwork,
  cluster: string,
): WantedNetwork {
  const name = libvirtNetworkName(fleet, network);
  const leases = servesDhcp(network) ? leasesOf(fleet, network) : [[]];
  // The revision leaves out the leases but covers whether there are any, because libvirt starts no
  // DHCP server without one.
  const hasLeases = leases.flat().length > 0;
  const revision = digest([body(network), hasLeases]);
  const leaseStamp = { ip: '192.0.2.0', hostname: `leases-${digest(leases)}.softmetal.invalid` };
  const identity = { namespace: fleet.namespace, fleet: fleet.name, name: network.name };
  const metadata = networkMarkElement({ format: 1, cluster, ...identity, revision });
  return {
    name,
    revision,
    leases,
    leaseStamp,
    xml: ({ uuid, mac }) =>
      buildXml({
        network: {
          name,
          uuid,
          metadata,
          mac: mac && { '@address': mac },
          ...body(network, hasLeases ? leaseSettingOf(name) : undefined),
        },
      }),
  };
}

function leasesOf(fleet: PlacedFleet, network: PlacedNetwork): DhcpHost[][] {
  // A guest keeps its old interfaces until it restarts.
  const nics = fleet.machines
    .flatMap(claimsOf)
    .flatMap(({ interfaces }) => interfaces)
    .filter((nic) => nic.network === network.name);
  // An overlay always has the placeholder lease. Otherwise a host's first or last machine would change
  // the revision, and restart the network under other hosts' traffic.
  const clients = network.overlay ? [nobodyOn(network), ...nics] : nics;
  return leasesFor([...new Map(clients.map((nic) => [nic.mac, nic])).values()]);
}

interface Client {
  mac: string;
  ip?: string;
  ipv6?: string;
}

/** The MAC of a placeholder lease, which no guest has. It reserves the bridge's own address. */
export const NOBODY = '00:00:00:00:00:00';

const nobodyOn = ({ address, address6 }: PlacedNetwork): Client => ({
  mac: NOBODY,
  ip: address,
  ipv6: address6,
});

function leasesFor(clients: Client[]): DhcpHost[][] {
  return (['ip', 'ipv6'] as const).map((field) =>
    clients.flatMap(({ mac, [field]: ip }): DhcpHost[] => {
      if (ip === undefined) return [];
      // Firmware, iPXE and each system have their own kind of DHCPv6 identity, so only the MAC is
      // constant. libvirt takes none for IPv6, but it copies the name into dnsmasq's line, which does.
      const client = ip.includes(':') ? { name: `set:reserved,${mac}` } : { mac };
      return [{ ...client, ip, leaseMinutes: LEASE_MINUTES }];
    }),
  );
}

const familyOf = ({ subnet = '' }: PlacedNetwork): IpFamily => subnetOf(subnet).family;

function body(network: PlacedNetwork, leaseSetting?: string): XmlObject {
  const families = familiesOf(network);
  // libvirt serves DHCP only if its own list has a lease, so that list gets the placeholder.
  const leases = leaseSetting === undefined ? [] : leasesFor([nobodyOn(network)]);
  const ips = families.map((family, index) => ipElement(family, leases[index] ?? []));
  const [forward, mtu] = [FORWARD[network.mode], mtuOf(network)];
  const settings = servesDhcp(network) ? families.flatMap(dnsmasqSettings) : [];
  // Every host of an overlay hears each request, and only the guest's own may answer it.
  if (network.overlay && servesDhcp(network)) settings.push('dhcp-ignore=tag:!known');
  if (leaseSetting !== undefined) settings.push(leaseSetting);
  return {
    // libvirt translates IPv6 only when it is told to.
    forward:
      forward?.['@mode'] === 'nat' && families.some((family) => familyOf(family) === 6)
        ? { ...forward, nat: { '@ipv6': 'yes' } }
        : forward,
    // With STP, a guest's first DHCP requests would be dropped while its port is listening.
    bridge: { '@name': network.bridge, '@stp': 'off', '@delay': 0, '@zone': network.zone },
    mtu: mtu === undefined ? undefined : { '@size': mtu },
    // A single <ip> must not become a list of one, which would change existing networks' revisions.
    ip: ips.length === 1 ? ips[0] : ips,
    'dnsmasq:options':
      settings.length === 0
        ? undefined
        : {
            '@xmlns:dnsmasq': DNSMASQ_NAMESPACE,
            'dnsmasq:option': settings.map((setting) => ({ '@value': setting })),
          },
  };
}

function ipElement(network: PlacedNetwork, leases: DhcpHost[]): XmlObject {
  const { name, subnet, address, dhcpBlock, bootFile } = network;
  if (subnet === undefined || address === undefined) {
    throw new Error(`the placement gives the network ${name} no address`);
  }
  const { family, prefixLength } = subnetOf(subnet);
  const dhcp = {
    range: dhcpBlock && { '@start': dhcpBlock.start, '@end': dhcpBlock.end },
    host: leases.map(dhcpHostElement),
    bootp: bootFile === undefined || family === 6 ? undefined : { '@file': bootFile },
  };
  return {
    '@family': `ipv${family}`,
    '@address': address,
    '@prefix': prefixLength,
    dhcp: servesDhcp(network) ? dhcp : undefined,
  };
}

/** Returns one family's settings for which libvirt has no element, in the syntax of dnsmasq(8). */
function dnsmasqSettings(network: PlacedNetwork): string[] {
  const family = familyOf(network);
  const option = (name: string, values: (string | undefined)[]): string[] =>
    values.some(Boolean) ? [`dhcp-option=${[name, ...values].join(',')}`] : [];
  const dns = (network.dns ?? []).filter((server) => server.includes(':') === (family === 6));
  if (family === 6) {
    return [
      ...option(
        'option6:dns-server',
        dns.map((server) => `[${server}]`),
      ),
      ...option('option6:bootfile-url', [network.bootFile]),
    ];
  }
  const { mode, address } = network;
  const gateway = network.overlay ? gatewayOf(network) : (network.gateway ?? address);
  const routes = (network.routes ?? [])
    .filter(({ to }) => !network.ipv6 || !to.includes(':'))
    .map(({ to, via = network.overlay ? gateway : address }) => `${to},${via ?? ''}`);
  // A client that is given routes ignores the router option (RFC 3442), so repeat that here.
  const hasDefault = routes.some((route) => route.startsWith('0.0.0.0/0,'));
  if (routes.length > 0 && !hasDefault && mode !== 'isolated')
    routes.push(`0.0.0.0/0,${gateway ?? ''}`);
  return [
    ...option('option:dns-server', dns),
    ...option('option:router', gateway === address ? [] : [gateway]),
    ...option('option:classless-static-route', routes),
    ...option('option:mtu', [mtuOf(network)?.toString()]),
    ...(UEFI_HTTP_FILE.test(network.bootFile ?? '') ? UEFI_HTTP_SETTINGS : []),
  ];
}
