/**
 * What a template sees: ViNO's Go structs, with the fields of March and July 2021 together. A Fleet
 * is translated into a Vino's terms, so that one template serves both.
 */
import {
  isManaged,
  subnetOf,
  type FleetRef,
  type MachineSet,
  type Network,
} from '@softmetal/contracts';
import { bareMetalHostName } from '../names';
import {
  bootMacOf,
  bridgeAddressOf,
  destinationOf,
  netmaskOf,
  onHost,
  RenderError,
  type RenderContext,
  type VinoDisk,
  type VinoInterface,
  type VinoNetwork,
  type VinoNode,
} from '../source';
import { Dict, Struct, type Value } from '../template';

const ETHERNET_MTU = 1500;

function asVino({ vino, fleet, set }: RenderContext): {
  node: VinoNode;
  networks: VinoNetwork[];
} {
  const node = vino?.nodes.find(({ name }) => name === set.name);
  if (vino && node) return { node, networks: vino.networks };
  const networks = fleet.spec.networks.filter(({ name }) =>
    set.interfaces.some(({ network }) => network === name),
  );
  return { node: nodeOf(set, networks), networks: networks.map(networkOf) };
}

function nodeOf(set: MachineSet, networks: Network[]): VinoNode {
  return {
    name: set.name,
    count: set.perHost ?? set.replicas ?? 1,
    bmhLabels: set.labels,
    networkInterfaces: set.interfaces.flatMap((nic) =>
      networks.filter(({ name }) => name === nic.network).map((on) => interfaceOf(nic.name, on)),
    ),
    diskDrives: [],
    networkDataTemplate: set.networkDataTemplate,
    rootDeviceName: set.rootDeviceHints?.deviceName,
    bootInterfaceName: set.bootInterface ?? set.interfaces[0]?.name,
    enableVNC: set.vnc,
  };
}

function interfaceOf(name: string, network: Network): VinoInterface {
  const { mode, mtu = ETHERNET_MTU, bond, physicalFunctions, vlan } = network;
  const bondOptions = Object.entries(typeof bond === 'object' ? bond : {});
  return {
    name,
    network: network.name,
    type: isManaged(network) ? 'network' : bond ? 'sriov-bond' : mode,
    mtu,
    options: {
      ...(physicalFunctions && { pf: physicalFunctions }),
      ...(vlan !== undefined && { vlan: String(vlan) }),
      ...Object.fromEntries(bondOptions.map(([key, value]) => [`bond_${key}`, value])),
    },
  };
}

function networkOf(network: Network): VinoNetwork {
  const { name, subnet, range, dhcpPool, routes } = network;
  return {
    name,
    subnet,
    type: subnet === undefined ? 'ipv4_dhcp' : `ipv${subnetOf(subnet).family}`,
    staticAllocationStart: range?.start,
    staticAllocationStop: range?.end,
    dhcpAllocationStart: dhcpPool?.start,
    dhcpAllocationStop: dhcpPool?.end,
    instanceSubnetBitStep: dhcpPool?.hostBits,
    dns_servers: network.dns,
    routes: routes?.map(({ to, via }) => ({ ...destinationOf(to), gateway: via })),
    macPrefix: network.macPrefix,
    physicalInterface: network.uplink,
    bridgeName: network.bridge,
  };
}

/** The JSON keys that are not the field's name with its first word in lower case. */
const JSON_KEYS = new Map([
  ['SubNet', 'subnet'],
  ['DNSServers', 'dns_servers'],
  ['NetworkName', 'network'],
  ['NodeLabel', 'labels'],
  ['LibvirtTemplateDefinition', 'libvirtTemplate'],
  ['SizeGB', 'sizeGb'],
]);

/** A field that is not given is the empty string. */
function struct(type: string, values: Record<string, Value>, embedded?: Struct): Struct {
  const fields = Object.entries(values).map(([name, value = '']) => {
    const camelCase = name.replace(/^[A-Z]+(?![a-z])|^[A-Z]/, (word) => word.toLowerCase());
    return { name, value, jsonKey: JSON_KEYS.get(name) ?? camelCase };
  });
  return new Struct(type, fields, embedded);
}

const strings = (map: Record<string, string> = {}) => new Dict(Object.entries(map), '');

export function templateData(context: RenderContext): Struct {
  const { machine, set } = context;
  const { node, networks } = asVino(context);
  const ports = node.networkInterfaces.map((nic) => {
    const placed = machine.interfaces.find(({ name }) => name === nic.name);
    if (!placed) throw new RenderError(`it has yet to be given its interface ${nic.name}`);
    const subnet = networks.find(({ name }) => name === nic.network)?.subnet;
    return { nic, placed, netmask: subnet && netmaskOf(subnetOf(subnet)) };
  });
  // One network of a Vino may have become several of the fleet's.
  const inFleet = ({ name }: VinoNetwork) =>
    ports.find(({ nic }) => nic.network === name)?.placed.network ?? name;

  const domain = struct('BuilderDomain', {
    Name: machine.name.slice(machine.name.lastIndexOf(`${set.name}-`)),
    Role: set.name,
    BootMACAddress: bootMacOf(context),
    EnableVNC: node.enableVNC ?? false,
    Interfaces: ports.map(({ nic, placed, netmask }) => {
      const addresses = { IPAddress: placed.ip, NetMask: netmask, MACAddress: placed.mac };
      return struct('BuilderNetworkInterface', addresses, networkInterface(nic));
    }),
  });
  const own = {
    BMHName: bareMetalHostName(context, machine),
    Node: nodeSet(node),
    Networks: networks.map((network) => builderNetwork(network, inFleet(network), context)),
    Generated: struct('Generated', {
      IPAddresses: new Dict(
        ports.map(({ nic, placed }) => [nic.network, placed.ip ?? '']),
        '',
      ),
      MACAddresses: new Dict(
        ports.map(({ nic, placed }) => [nic.name, placed.mac]),
        '',
      ),
    }),
  };
  return struct('the data', own, domain);
}

function nodeSet(node: VinoNode): Struct {
  const vmFlavor = node.labels?.vmFlavor;
  return struct('NodeSet', {
    Name: node.name,
    Count: BigInt(node.count ?? 0),
    NodeLabel: struct('VMNodeFlavor', {
      VMFlavor: strings(typeof vmFlavor === 'string' ? { vmFlavor } : vmFlavor),
    }),
    BMHLabels: strings(node.bmhLabels),
    LibvirtTemplateDefinition: namespacedName(node.libvirtTemplate),
    NetworkInterfaces: node.networkInterfaces.map(networkInterface),
    DiskDrives: Array.isArray(node.diskDrives) ? node.diskDrives.map(disk) : disk(node.diskDrives),
    NetworkDataTemplate: namespacedName(node.networkDataTemplate),
    RootDeviceName: node.rootDeviceName,
    BootInterfaceName: node.bootInterfaceName,
    EnableVNC: node.enableVNC ?? false,
  });
}

function namespacedName({ name, namespace }: Partial<FleetRef> = {}): Struct {
  return struct('NamespacedName', { Name: name, Namespace: namespace });
}

function disk({ name, type, path, options: { sizeGb = 0, sparse = false } = {} }: VinoDisk) {
  const Options = struct('DiskOptions', { SizeGB: BigInt(sizeGb), Sparse: sparse });
  return struct('DiskDrivesTemplate', { Name: name, Type: type, Path: path, Options });
}

function networkInterface({ name, type, network, mtu = 0, options = {} }: VinoInterface): Struct {
  const texts = Object.entries(options).map(
    ([key, value]) => [key, Array.isArray(value) ? `[${value.join(',')}]` : value] as const,
  );
  return struct('NetworkInterface', {
    Name: name,
    Type: type,
    NetworkName: network,
    MTU: BigInt(mtu),
    Options: new Dict(texts, ''),
  });
}

function builderNetwork(network: VinoNetwork, nameInFleet: string, context: RenderContext): Struct {
  const bridgeAddress = bridgeAddressOf(context, nameInFleet);
  const nextHop = (gateway: string | undefined) => {
    // $vinobridge and $vino.nodebridgegw.
    const hop = gateway === undefined || gateway.startsWith('$') ? bridgeAddress : gateway;
    if (hop !== undefined) return hop;
    throw new RenderError(
      `a route of the network ${network.name} goes by the host, but ${context.host.name} has no address on its bridge; give it one, or give the route a next hop`,
    );
  };
  const start = network.staticAllocationStart ?? network.allocationStart;
  const stop = network.staticAllocationStop ?? network.allocationStop;
  const declared = struct('Network', {
    Name: network.name,
    SubNet: network.subnet,
    DHCPAllocationStart: network.dhcpAllocationStart,
    DHCPAllocationStop: network.dhcpAllocationStop,
    InstanceSubnetBitStep: BigInt(network.instanceSubnetBitStep ?? 0),
    Type: network.type,
    AllocationStart: start,
    AllocationStop: stop,
    StaticAllocationStart: start,
    StaticAllocationStop: stop,
    DNSServers: network.dns_servers ?? [],
    Routes: (network.routes ?? []).map(({ network: to, netmask, gateway }) =>
      struct('VMRoutes', { Network: to, Netmask: netmask, Gateway: nextHop(gateway) }),
    ),
    MACPrefix: network.macPrefix,
    PhysicalInterface: network.physicalInterface,
    LibvirtTemplate: network.libvirtTemplate,
    BridgeName: network.bridgeName,
  });
  const block = onHost(context, nameInFleet)?.dhcpBlock;
  const Range = struct('Range', { Start: block?.start, Stop: block?.end });
  return struct('BuilderNetwork', { BridgeIP: bridgeAddress, Range }, declared);
}
