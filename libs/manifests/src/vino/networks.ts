import { type AddressRange, type Network, parseIp, urlHost } from '@softmetal/contracts';
import { duplicateNames, type Path } from '../problem';
import type { Conversion } from './conversion';
import type { VinoInterface, VinoNetwork, VinoRoute } from './vino';

const DEFAULT_MAC_PREFIX = '02:00:00:00:00:00';
const DEFAULT_BIT_STEP = 4;

/** The interfaces that reach one Vino network in one way. Each use becomes a Fleet network. */
interface Use {
  attachment: Attachment;
  interfaces: VinoInterface[];
  /** The first of those interfaces. */
  at: Path;
}

export function convertNetworks(conversion: Conversion) {
  const { networks: declared, pxeBootImageHost, pxeBootImageHostPort } = conversion.vino.spec;
  conversion.errors(duplicateNames(declared, ['spec', 'networks'], 'network'));

  const taken = new Set(declared.map(({ name }) => name));
  const stray = conversion.vino.spec.nodes.some(({ networkInterfaces }) =>
    networkInterfaces.some(({ network }) => !taken.has(network)),
  );
  const networkOf = new Map<VinoInterface, string>();
  const networks: ({ name: string } & Attachment)[] = [];
  for (const [index, network] of declared.entries()) {
    if (declared.find(({ name }) => name === network.name) !== network) continue;
    const at = ['spec', 'networks', index];
    const uses = usesOf(network, conversion);
    warnOfUnusedFields(network, uses, at, conversion);
    if (uses.length === 0 && stray) uses.push(standInUse(index, at));
    for (const use of uses) {
      const name = use === uses[0] ? network.name : freeName(network.name, taken);
      taken.add(name);
      for (const nic of use.interfaces) networkOf.set(nic, name);
      traceNetwork(['spec', 'networks', networks.length], network, at, use, conversion);
      networks.push({ name, ...convertUse(network, use, uses, at, conversion) });
    }
  }

  if (pxeBootImageHost && !networks.some(({ mode }) => mode === 'routed')) {
    const message = 'has no effect: DHCP is served only to interfaces of type network';
    conversion.warn(['spec', 'pxeBootImageHost'], message);
  } else if (pxeBootImageHostPort && !pxeBootImageHost) {
    conversion.warn(['spec', 'pxeBootImageHostPort'], 'has no effect without pxeBootImageHost');
  }
  return { networks, networkOf };
}

function usesOf(network: VinoNetwork, conversion: Conversion): Use[] {
  const uses = new Map<string, Use>();
  for (const [node, { networkInterfaces }] of conversion.vino.spec.nodes.entries()) {
    for (const [index, nic] of networkInterfaces.entries()) {
      if (nic.network !== network.name) continue;
      const at = ['spec', 'nodes', node, 'networkInterfaces', index];
      const attachment = attachmentOf(nic, network, at, conversion);
      // libvirt can make a subnet's bridge only once.
      const key = attachment.mode === 'routed' ? 'routed' : JSON.stringify(attachment);
      const use = uses.get(key) ?? { attachment, interfaces: [], at };
      uses.set(key, use);
      use.interfaces.push(nic);
      use.attachment.mtu ??= attachment.mtu;
      if (attachment.mtu !== undefined && attachment.mtu !== use.attachment.mtu) {
        const message = `has no effect: an earlier interface gives "${network.name}" another MTU`;
        conversion.warn([...at, 'mtu'], message);
      }
    }
  }
  return [...uses.values()];
}

/**
 * An interface that names an undeclared network is an error, and may have meant an unused one. This
 * stand-in keeps the unused network in the Fleet, so that it is checked and the error lists it.
 */
function standInUse(index: number, at: Path): Use {
  return { attachment: { mode: 'bridge', bridge: `unused-${index}` }, interfaces: [], at };
}

function freeName(name: string, taken: Set<string>): string {
  let suffix = 2;
  while (taken.has(`${name}-${suffix}`)) suffix++;
  return `${name}-${suffix}`;
}

const useIn = (uses: Use[], mode: Attachment['mode']) =>
  uses.find(({ attachment }) => attachment.mode === mode);

/** A NIC can be in one bridge only. ViNO puts it in the one that libvirt makes. */
const uplinkUse = (uses: Use[]) => useIn(uses, 'routed') ?? useIn(uses, 'bridge');

function convertUse(network: VinoNetwork, use: Use, uses: Use[], at: Path, conversion: Conversion) {
  const servesDhcp = use.attachment.mode === 'routed';
  const pool = servesDhcp ? rangeOf(network, 'dhcpAllocation', at, conversion) : undefined;
  const { instanceSubnetBitStep: bitStep = 0 } = network;
  return {
    ...use.attachment,
    subnet: network.subnet,
    range: rangeOf(network, staticAllocationOf(network), at, conversion),
    macPrefix: network.macPrefix ?? DEFAULT_MAC_PREFIX,
    dhcpPool: pool && { ...pool, hostBits: bitStep === 0 ? DEFAULT_BIT_STEP : bitStep },
    bootFile: servesDhcp ? bootFileOf(conversion) : undefined,
    uplink: use === uplinkUse(uses) ? network.physicalInterface : undefined,
    dns: network.dns_servers,
    routes: network.routes?.flatMap((route, index) =>
      convertRoute(route, [...at, 'routes', index], conversion),
    ),
  };
}

function warnOfUnusedFields(network: VinoNetwork, uses: Use[], at: Path, conversion: Conversion) {
  if (uses.length === 0) {
    conversion.warn(at, `no interface uses "${network.name}", so it is not made`);
    return;
  }
  const unused = (fields: (keyof VinoNetwork)[], reason: string) => {
    const field = fields.find((key) => network[key] !== undefined);
    if (field) conversion.warn([...at, field], `has no effect: ${reason}`);
  };
  if (!useIn(uses, 'routed')) {
    unused(
      ['dhcpAllocationStart', 'dhcpAllocationStop', 'instanceSubnetBitStep'],
      'DHCP is served only to interfaces of type network',
    );
  }
  if (!uplinkUse(uses)) unused(['physicalInterface'], 'only SR-IOV interfaces use this network');
  if (!uses.some(({ attachment }) => attachment.bridge === network.bridgeName)) {
    unused(['bridgeName'], "this network's interfaces use another bridge, or none");
  }
  if (staticAllocationOf(network) === 'staticAllocation') {
    unused(['allocationStart', 'allocationStop'], 'the static allocation takes its place');
  }
  if (network.libvirtTemplate !== 'management') {
    unused(['libvirtTemplate'], "networks are made as ViNO's management template makes them");
  }
}

function traceNetwork(
  inFleet: Path,
  network: VinoNetwork,
  at: Path,
  use: Use,
  conversion: Conversion,
) {
  const trace = (field: Path, origin: Path) => conversion.trace([...inFleet, ...field], origin);
  const allocations = { range: staticAllocationOf(network), dhcpPool: 'dhcpAllocation' };
  trace([], at);
  trace(['subnet'], [...at, 'subnet']);
  for (const [field, allocation] of Object.entries(allocations)) {
    trace([field], [...at, `${allocation}Start`]);
    trace([field, 'end'], [...at, `${allocation}Stop`]);
  }
  for (const index of network.routes?.keys() ?? []) {
    trace(['routes', index, 'to'], [...at, 'routes', index, 'network']);
    trace(['routes', index, 'via'], [...at, 'routes', index, 'gateway']);
  }
  trace(['dns'], [...at, 'dns_servers']);
  trace(['uplink'], [...at, 'physicalInterface']);
  trace(['bootFile'], ['spec', 'pxeBootImageHost']);
  trace(['mtu'], [...use.at, 'mtu']);
  trace(['vlan'], [...use.at, 'options', 'vlan']);
  trace(['physicalFunctions'], [...use.at, 'options', 'pf']);
  trace(
    ['bridge'],
    use.attachment.mode === 'routed' ? [...at, 'bridgeName'] : [...use.at, 'options', 'bridgeName'],
  );
}

/** How an interface reaches its network. A Vino says so per interface, a Fleet per network. */
export interface Attachment {
  mode: Network['mode'];
  bridge?: string;
  mtu?: number;
  vlan?: string | string[];
  physicalFunctions?: string[];
  bond?: true | Record<string, string>;
}

const OPTIONS = {
  network: /^$/,
  bridge: /^(bridgeName|vlan)$/,
  sriov: /^(pf|vlan)$/,
  'sriov-bond': /^(pf|vlan|bond_.+)$/,
};

function attachmentOf(
  nic: VinoInterface,
  network: VinoNetwork,
  at: Path,
  conversion: Conversion,
): Attachment {
  const { options } = nic;
  const namedBridge = options.bridgeName?.toString() ?? conversion.vino.spec.vmBridge;
  const type = nic.type ?? (namedBridge ? 'bridge' : 'network');
  for (const key of Object.keys(options).filter((name) => !OPTIONS[type].test(name))) {
    conversion.warn([...at, 'options', key], `has no effect on an interface of type ${type}`);
  }

  // In Go, and in SR-IOV, 0 means that there is none.
  const mtu = nic.mtu === 0 ? undefined : nic.mtu;
  const vlan = options.vlan === '0' ? undefined : options.vlan;
  switch (type) {
    case 'network':
      // ViNO's network template has <forward mode='route'/>.
      return { mode: 'routed', bridge: network.bridgeName, mtu };
    case 'bridge':
      // ViNO's domain template takes the network's name for the bridge's.
      return {
        mode: 'bridge',
        bridge: namedBridge ?? network.bridgeName ?? network.name,
        mtu,
        vlan,
      };
    case 'sriov':
      return { mode: 'sriov', physicalFunctions: listOf(options.pf), mtu, vlan };
    case 'sriov-bond':
      return { mode: 'sriov', physicalFunctions: listOf(options.pf), mtu, vlan, bond: bondOf(nic) };
  }
}

/** Options are text, so a list is written "[a,b]". */
function listOf(option: string | string[] | undefined): string[] | undefined {
  return typeof option === 'string' ? option.split(/[\s,[\]"']+/).filter(Boolean) : option;
}

function bondOf({ options }: VinoInterface): Attachment['bond'] {
  const settings = Object.entries(options)
    .filter(([key]) => key.startsWith('bond_'))
    .map(([key, value]) => [key.slice('bond_'.length), value.toString()] as const)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return settings.length > 0 ? Object.fromEntries(settings) : true;
}

const BRIDGE_ADDRESS = new Set(['$vino.nodebridgegw', '$vinobridge']);

type Allocation = 'allocation' | 'staticAllocation' | 'dhcpAllocation';

/** The prefix of the fields that give the machines' own addresses, which differs between ViNO's versions. */
function staticAllocationOf(network: VinoNetwork): Allocation {
  return (network.staticAllocationStart ?? network.staticAllocationStop)
    ? 'staticAllocation'
    : 'allocation';
}

function rangeOf(
  network: VinoNetwork,
  allocation: Allocation,
  at: Path,
  conversion: Conversion,
): AddressRange | undefined {
  const [startKey, stopKey] = [`${allocation}Start`, `${allocation}Stop`] as const;
  const [start, end] = [network[startKey], network[stopKey]];
  if (start && end) return { start, end };
  if (start) conversion.error([...at, stopKey], `is required with ${startKey}`);
  if (end) conversion.error([...at, startKey], `is required with ${stopKey}`);
  return undefined;
}

function convertRoute({ network, netmask, gateway }: VinoRoute, at: Path, conversion: Conversion) {
  const via = gateway === undefined || BRIDGE_ADDRESS.has(gateway) ? undefined : gateway;
  if (network.includes('/') && netmask === undefined) return [{ to: network, via }];
  const length = netmask === undefined ? undefined : prefixLengthOf(netmask);
  if (length !== undefined) return [{ to: `${network.replace(`/${length}`, '')}/${length}`, via }];
  conversion.error([...at, 'netmask'], 'must be a netmask such as 255.255.255.0');
  return [];
}

function prefixLengthOf(netmask: string): number | undefined {
  if (/^\d{1,3}$/.test(netmask)) return Number(netmask);
  const mask = parseIp(netmask);
  const bits = mask?.value.toString(2).padStart(mask.family === 4 ? 32 : 128, '0');
  return /^(1*)0*$/.exec(bits ?? 'none')?.[1]?.length;
}

function bootFileOf({ vino: { spec } }: Conversion): string | undefined {
  const { pxeBootImageHost: host, pxeBootImageHostPort: port = 0 } = spec;
  if (!host) return undefined;
  return `http://${parseIp(host) ? urlHost(host) : host}:${port === 0 ? 80 : port}/dualboot.ipxe`;
}
