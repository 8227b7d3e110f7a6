/** A Fleet in a Vino's terms, so that one template serves both. */
import { isManaged, type MachineSet, type Network, subnetOf } from '@softmetal/contracts';
import type { Subject, VinoInterface, VinoNetwork, VinoNode } from '../source';
import { destinationOf } from './addresses';

const ETHERNET_MTU = 1500;

export function asVino({ vino, fleet, set }: Subject): { node: VinoNode; networks: VinoNetwork[] } {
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
