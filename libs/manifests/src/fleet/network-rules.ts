/** The rules that span the fields of a network, or several networks. */
import {
  type AddressRange,
  familiesOf,
  fieldsOfOtherModes,
  formatMac,
  ipOf,
  macOf,
  type Network,
  overlappingSubnets,
  subnetContains,
  subnetOf,
} from '@softmetal/contracts';
import { duplicateNames, duplicates, type Issue, type Path } from '../problem';
import { type Draft, type DraftNetwork, managed } from './draft';

/** IEEE 802: the lowest bit of the first byte marks a group address. */
const MULTICAST = 1n << 40n;

/** RFC 8200, section 5. Linux turns IPv6 off on a link with less. */
const MIN_IPV6_MTU = 1280;
/** The length of a DHCP option is one byte. */
const MAX_OPTION_BYTES = 255;
/** dnsmasq reads 1,024 bytes of a line of its configuration, with the setting's name. */
const MAX_DNSMASQ_VALUE = 990;

export function* checkNetworks(networks: DraftNetwork[]): Generator<Issue> {
  yield* duplicateNames(networks, ['spec', 'networks'], 'network');
  yield* duplicates(
    networks.map(({ libvirtName }, index) => [
      libvirtName,
      ['spec', 'networks', index, 'libvirtName'],
    ]),
    'libvirt network',
    'declare it once',
  );
  yield* duplicates(
    networks.map(({ vni }, index) => [vni?.toString(), ['spec', 'networks', index, 'vni']]),
    'VNI',
    'give each overlay its own',
  );
  for (const [index, network] of networks.entries()) {
    const at = ['spec', 'networks', index];
    yield* checkMode(network, at);
    yield* checkDhcp(network, at);
    yield* checkHostLimits(network, at);
    yield* checkSecondFamily(network, at);
    yield* checkPhysicalFunctions(network, at);
    yield* checkMacPrefix(network, [...at, 'macPrefix']);
    yield* checkAddresses(network, at);
    yield* checkAgainstEarlier(network, networks.slice(0, index), at);
  }
}

export function* checkBmcNetwork({ bmcNetwork, networks }: Draft): Generator<Issue> {
  if (bmcNetwork === undefined) return;
  const path = ['spec', 'bmc', 'network'];
  const network = networks.find(({ name }) => name === bmcNetwork);
  if (!network) {
    yield { path, message: `network "${bmcNetwork}" is not declared; add it to spec.networks` };
  } else if (network.mode === 'sriov' || !('subnet' in network)) {
    yield { path, message: `network "${bmcNetwork}" needs a subnet, and a mode other than sriov` };
  } else if ('libvirtName' in network) {
    yield {
      path,
      message: `network "${bmcNetwork}" has a libvirtName, so may be somebody else's; name another`,
    };
  }
}

function* checkMode(network: DraftNetwork, at: Path): Generator<Issue> {
  const { mode } = network;
  if (mode === undefined) return;
  for (const { field, message } of fieldsOfOtherModes(network))
    yield { path: [...at, field], message };

  const required = (field: keyof Network, remedy: string) => ({
    path: [...at, field],
    message: `is required in ${mode} mode; ${remedy}`,
  });
  if ('libvirtName' in network && 'uplink' in network) {
    const message = "cannot go with libvirtName: somebody else's network is never changed";
    yield { path: [...at, 'uplink'], message };
  }
  if (managed(network) && !('subnet' in network || 'libvirtName' in network)) {
    yield required('subnet', 'give one such as 192.168.111.0/24');
  }
  if (mode === 'sriov' && !('physicalFunctions' in network)) {
    yield required('physicalFunctions', 'list the NICs whose VFs the machines get');
  }
  if (mode === 'bridge' && 'vlan' in network && !('uplink' in network)) {
    const message =
      'needs uplink, the NIC that carries the tagged traffic; or put a VLAN interface in the bridge yourself';
    yield { path: [...at, 'vlan'], message };
  }
  if (mode === 'bridge' && !('bridge' in network || 'uplink' in network)) {
    yield required('bridge', "name a bridge on the host, or give a host's NIC as uplink");
  }
}

function* checkDhcp(network: DraftNetwork, at: Path): Generator<Issue> {
  const { dhcp, bootFile, subnet } = network;
  if (!managed(network)) return;
  for (const field of ['bootFile', 'dhcpPool'] as const) {
    if (dhcp !== false || network[field] === undefined) continue;
    yield { path: [...at, field], message: 'has no effect with dhcp: false; remove one of them' };
  }
  if (bootFile === undefined) return;
  const path = [...at, 'bootFile'];
  // libvirt copies it, as it is, into a line of dnsmasq's configuration.
  if (!/^[^\s,"'\\]+$/.test(bootFile)) {
    const message = 'must be a file name or URL without spaces, commas, quotes or backslashes';
    yield { path, message: `${message}; in a URL, percent-encode them` };
  }
  if (subnet && subnetOf(subnet).family === 6 && !URL.canParse(bootFile)) {
    yield { path, message: 'must be a URL with IPv6, such as tftp://[fd00::2]/boot.efi' };
  }
}

function* checkSecondFamily(network: DraftNetwork, at: Path): Generator<Issue> {
  const [, second] = familiesOf(network);
  if (!second?.subnet) return;
  const path = [...at, 'ipv6'];
  if (subnetOf(second.subnet).family !== 6) {
    yield {
      path: [...path, 'subnet'],
      message: `${second.subnet} is not IPv6; give one such as fd00:22::/64`,
    };
  } else if (!('subnet' in network) || network.subnet?.includes(':')) {
    yield {
      path,
      message:
        'needs an IPv4 subnet beside it; for IPv6 alone, give the subnet in the field "subnet"',
    };
  } else if (second.bootFile !== undefined && !managed(network)) {
    yield {
      path: [...path, 'bootFile'],
      message: 'has no effect where we run no DHCP server; remove it',
    };
  } else {
    // The routes belong to the network, and have been checked with it.
    yield* checkAddresses({ ...second, routes: [] }, path);
    yield* checkDhcp(second, path);
    for (const issue of checkHostLimits(second, at))
      yield issue.path.at(-1) === 'bootFile' ? { ...issue, path: [...path, 'bootFile'] } : issue;
  }
}

/** Beyond these limits, libvirt takes a network's definition and then cannot start it. */
function* checkHostLimits(network: DraftNetwork, at: Path): Generator<Issue> {
  const { mode, subnet, mtu = MIN_IPV6_MTU, dhcp, bootFile = '', dns = [], routes = [] } = network;
  if (!managed(network) || subnet === undefined) return;
  const { family } = subnetOf(subnet);
  if (family === 6 && mtu < MIN_IPV6_MTU) {
    yield { path: [...at, 'mtu'], message: `is too small for IPv6; give ${MIN_IPV6_MTU} or more` };
  }
  if (dhcp === false) return;
  if (Buffer.byteLength(bootFile) > MAX_DNSMASQ_VALUE) {
    const message = `is too long; give ${MAX_DNSMASQ_VALUE} bytes at most`;
    yield { path: [...at, 'bootFile'], message };
  }
  const servers = dns.filter((server) => ipOf(server).family === family);
  const serverText = servers.map((server) => (family === 6 ? `[${server}]` : server)).join();
  if (servers.length * 4 > MAX_OPTION_BYTES || serverText.length > MAX_DNSMASQ_VALUE) {
    yield { path: [...at, 'dns'], message: 'has more servers than DHCP can hand out; list fewer' };
  }
  // RFC 3442: a length, the significant bytes of the subnet, and the next hop. We add a default route.
  const prefixes = routes.map(({ to }) => subnetOf(to).prefixLength);
  if (mode !== 'isolated' && !prefixes.includes(0)) prefixes.push(0);
  const routeBytes = prefixes.reduce((sum, length) => sum + 5 + Math.ceil(length / 8), 0);
  if (family === 4 && routeBytes > MAX_OPTION_BYTES) {
    const message = 'has more routes than DHCP can hand out; join some into larger subnets';
    yield { path: [...at, 'routes'], message };
  }
}

function* checkPhysicalFunctions(network: DraftNetwork, at: Path): Generator<Issue> {
  const { physicalFunctions = [], bond } = network;
  const path = [...at, 'physicalFunctions'];
  const names = physicalFunctions.map((name, index) => [name, [...path, index]] as const);
  yield* duplicates(names, 'NIC', 'list each once');
  if (bond && physicalFunctions.length === 1) {
    yield { path, message: 'a bond needs at least two physical functions; list another' };
  }
}

function* checkMacPrefix({ macPrefix }: DraftNetwork, path: Path): Generator<Issue> {
  if (macPrefix === undefined) return;
  const mac = macOf(macPrefix);
  if (mac & MULTICAST) {
    const remedy = `make the first byte even, as in ${formatMac(mac ^ MULTICAST)}`;
    yield { path, message: `${macPrefix} is a multicast address; ${remedy}` };
  } else if (mac === 0n) {
    yield { path, message: `no NIC can have ${macPrefix}; start at 02:00:00:00:00:00 or the like` };
  }
}

/** Two networks may be ways into one segment, as long as libvirt makes at most one of them. */
function* checkAgainstEarlier(
  network: DraftNetwork,
  earlier: DraftNetwork[],
  at: Path,
): Generator<Issue> {
  const { subnet, bridge, uplink } = network;
  for (const other of earlier) {
    const name = `network "${other.name ?? ''}"`;
    const bothManaged = managed(network) && managed(other);
    const overlap = overlappingSubnets(network, other);
    if (overlap && (bothManaged || overlap[0] !== overlap[1])) {
      const message = `${overlap.join(' overlaps ')} of ${name}; give each its own subnet`;
      yield { path: [...at, ...(overlap[0] === subnet ? [] : ['ipv6']), 'subnet'], message };
    }
    const sameBridge = bridge !== undefined && bridge === other.bridge;
    if (sameBridge && bothManaged) {
      const message = `${name} also makes a bridge "${bridge}"; give each its own`;
      yield { path: [...at, 'bridge'], message };
    }
    if (
      uplink !== undefined &&
      uplink === other.uplink &&
      !sameBridge &&
      network.vlan === other.vlan
    ) {
      const message = `${uplink} is also the uplink of ${name}; a NIC can be in one bridge only`;
      yield { path: [...at, 'uplink'], message };
    }
  }
}

function* checkAddresses(network: DraftNetwork, at: Path): Generator<Issue> {
  yield* checkRoutes(network, at);

  const { subnet, gateway, range, dhcpPool } = network;
  if (subnet === undefined) {
    if (
      (!managed(network) || 'libvirtName' in network) &&
      !('subnet' in network) &&
      (range ?? gateway)
    ) {
      const message = `is required with ${range ? 'a range' : 'a gateway'}; add it`;
      yield { path: [...at, 'subnet'], message };
    }
    return;
  }

  const { first, last, family } = subnetOf(subnet);
  if (managed(network) && last - first < 3n) {
    const message = `${subnet} has no room for the host and a machine; use a shorter prefix`;
    yield { path: [...at, 'subnet'], message };
  }
  if (gateway) {
    const path = [...at, 'gateway'];
    yield* checkInside(gateway, subnet, path);
    if (managed(network) && family === 4 && [first, last].includes(ipOf(gateway).value)) {
      const message = `${gateway} is the subnet's own or its broadcast address; pick one between`;
      yield { path, message };
    }
  }
  if (range) yield* checkRange(range, subnet, [...at, 'range']);
  if (dhcpPool) {
    const path = [...at, 'dhcpPool'];
    const issues = [...checkRange(dhcpPool, subnet, path)];
    yield* issues.length > 0 ? issues : checkPool(dhcpPool, range, path);
  }
}

function* checkInside(address: string, subnet: string, path: Path): Generator<Issue> {
  if (subnetContains(subnetOf(subnet), ipOf(address))) return;
  yield { path, message: `${address} is outside the subnet; give an address in ${subnet}` };
}

function* checkRange({ start, end }: AddressRange, subnet: string, at: Path): Generator<Issue> {
  const outside = [
    ...checkInside(start, subnet, [...at, 'start']),
    ...checkInside(end, subnet, [...at, 'end']),
  ];
  yield* outside;
  if (outside.length === 0 && ipOf(end).value < ipOf(start).value) {
    yield { path: [...at, 'end'], message: `${end} comes before the start, ${start}; swap them` };
  }
}

function* checkPool(
  pool: AddressRange & { hostBits: number },
  range: AddressRange | undefined,
  path: Path,
): Generator<Issue> {
  const [start, end] = [ipOf(pool.start).value, ipOf(pool.end).value];
  const [size, block] = [end - start + 1n, 1n << BigInt(pool.hostBits)];
  if (size < block) {
    const message = `the pool has ${size} addresses, and each host takes ${block}; widen it`;
    yield { path, message };
  }
  if (range && ipOf(range.start).value <= end && start <= ipOf(range.end).value) {
    const fixed = `${range.start} to ${range.end}`;
    yield { path, message: `the pool overlaps the machines' own addresses, ${fixed}; move one` };
  }
}

function* checkRoutes({ routes = [] }: DraftNetwork, at: Path): Generator<Issue> {
  for (const [index, { to, via }] of routes.entries()) {
    const { family } = subnetOf(to);
    if (via === undefined || ipOf(via).family === family) continue;
    const message = `${via} cannot lead to ${to}; give an IPv${family} address`;
    yield { path: [...at, 'routes', index, 'via'], message };
  }
}
