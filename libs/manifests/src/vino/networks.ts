import { duplicateNames } from '../duplicates';
import type { Path } from '../problem';
import { bootFileOf, convertRoute, rangeOf, staticAllocationOf } from './addressing';
import { type Attachment, attachmentOf } from './attachments';
import type { Conversion } from './conversion';
import type { VinoInterface, VinoNetwork } from './vino';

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
 * An interface that names no declared network is an error, and may have meant one that nothing else
 * uses. That one is then checked too, and the error lists it.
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
