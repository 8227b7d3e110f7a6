/** What a template sees: ViNO's Go structs, with the fields of March and July 2021 together. */
import { type FleetRef, subnetOf } from '@softmetal/contracts';
import { bareMetalHostName } from '../names';
import {
  bootMacOf,
  RenderError,
  type Subject,
  type VinoDisk,
  type VinoInterface,
  type VinoNetwork,
  type VinoNode,
} from '../source';
import { Dict, Struct, type Value } from '../template';
import { bridgeAddressOf, netmaskOf, onHost } from './addresses';
import { asVino } from './as-vino';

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

export function templateData(subject: Subject): Struct {
  const { machine, set } = subject;
  const { node, networks } = asVino(subject);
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
    BootMACAddress: bootMacOf(subject),
    EnableVNC: node.enableVNC ?? false,
    Interfaces: ports.map(({ nic, placed, netmask }) => {
      const addresses = { IPAddress: placed.ip, NetMask: netmask, MACAddress: placed.mac };
      return struct('BuilderNetworkInterface', addresses, networkInterface(nic));
    }),
  });
  const own = {
    BMHName: bareMetalHostName(subject, machine),
    Node: nodeSet(node),
    Networks: networks.map((network) => builderNetwork(network, inFleet(network), subject)),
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

function builderNetwork(network: VinoNetwork, nameInFleet: string, subject: Subject): Struct {
  const bridgeAddress = bridgeAddressOf(subject, nameInFleet);
  const nextHop = (gateway: string | undefined) => {
    // $vinobridge and $vino.nodebridgegw.
    const hop = gateway === undefined || gateway.startsWith('$') ? bridgeAddress : gateway;
    if (hop !== undefined) return hop;
    throw new RenderError(
      `a route of the network ${network.name} goes by the host, but ${subject.host.name} has no address on its bridge; give it one, or give the route a next hop`,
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
  const block = onHost(subject, nameInFleet)?.dhcpBlock;
  const Range = struct('Range', { Start: block?.start, Stop: block?.end });
  return struct('BuilderNetwork', { BridgeIP: bridgeAddress, Range }, declared);
}
