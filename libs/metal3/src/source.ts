import {
  formatIp,
  subnetOf,
  type Fleet,
  type FleetRef,
  type HostNetwork,
  type HostView,
  type MachineSet,
  type MachineView,
  type Subnet,
} from '@softmetal/contracts';

/** A fleet, with the templates and the Vino that were read with it. */
export interface FleetSource {
  fleet: Fleet;
  /** The text of each set's networkDataTemplate, by the set's name. */
  templates?: ReadonlyMap<string, string>;
  /** What templates see of the Vino that the fleet was converted from. */
  vino?: { nodes: VinoNode[]; networks: VinoNetwork[] };
}

export interface VinoInterface {
  name: string;
  network: string;
  type?: string;
  mtu?: number;
  options?: Record<string, string | string[]>;
}

export interface VinoDisk {
  name?: string;
  type?: string;
  path?: string;
  options?: { sizeGb?: number; sparse?: boolean };
}

export interface VinoNode {
  name: string;
  count?: number;
  labels?: { vmFlavor?: string | Record<string, string> };
  bmhLabels?: Record<string, string>;
  libvirtTemplate?: Partial<FleetRef>;
  networkInterfaces: VinoInterface[];
  diskDrives: VinoDisk | VinoDisk[];
  networkDataTemplate?: Partial<FleetRef>;
  rootDeviceName?: string;
  bootInterfaceName?: string;
  enableVNC?: boolean;
}

export interface VinoNetwork {
  name: string;
  subnet?: string;
  type?: string;
  allocationStart?: string;
  allocationStop?: string;
  staticAllocationStart?: string;
  staticAllocationStop?: string;
  dhcpAllocationStart?: string;
  dhcpAllocationStop?: string;
  instanceSubnetBitStep?: number;
  dns_servers?: string[];
  routes?: { network: string; netmask?: string; gateway?: string }[];
  macPrefix?: string;
  physicalInterface?: string;
  libvirtTemplate?: string;
  bridgeName?: string;
}

/** One machine, with all that its objects are made from. */
export interface RenderContext extends FleetSource {
  set: MachineSet;
  machine: MachineView;
  host: HostView;
}

/** Says why a machine's BareMetalHost cannot be rendered yet. */
export class RenderError extends Error {}

export function templateSecretOf(fleet: Fleet, set: MachineSet): FleetRef | undefined {
  const reference = set.networkDataTemplate;
  return reference && { ...reference, namespace: reference.namespace ?? fleet.metadata.namespace };
}

export function bootMacOf({
  set,
  machine: { interfaces },
}: Pick<RenderContext, 'set' | 'machine'>): string | undefined {
  return (interfaces.find(({ name }) => name === set.bootInterface) ?? interfaces[0])?.mac;
}

export function netmaskOf({ family, first, last }: Subnet): string {
  return formatIp({ family, value: BigInt.asUintN(family === 4 ? 32 : 128, ~(last - first)) });
}

export function destinationOf(cidr: string): { network: string; netmask: string } {
  const subnet = subnetOf(cidr);
  const network = formatIp({ family: subnet.family, value: subnet.first });
  return { network, netmask: netmaskOf(subnet) };
}

export function onHost({ fleet, host }: RenderContext, network: string): HostNetwork | undefined {
  const { namespace, name } = fleet.metadata;
  return host.networks?.find(
    (each) => each.namespace === namespace && each.fleet === name && each.name === network,
  );
}

/** The host's address on the network's own bridge or, failing that, on the VM bridge. */
export function bridgeAddressOf(context: RenderContext, network: string): string | undefined {
  return onHost(context, network)?.address ?? context.host.bridgeIp;
}
