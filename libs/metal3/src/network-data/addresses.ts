import { formatIp, type HostNetwork, type Subnet, subnetOf } from '@softmetal/contracts';
import type { Subject } from '../source';

export function netmaskOf({ family, first, last }: Subnet): string {
  return formatIp({ family, value: BigInt.asUintN(family === 4 ? 32 : 128, ~(last - first)) });
}

export function destinationOf(cidr: string): { network: string; netmask: string } {
  const subnet = subnetOf(cidr);
  const network = formatIp({ family: subnet.family, value: subnet.first });
  return { network, netmask: netmaskOf(subnet) };
}

export function onHost({ fleet, host }: Subject, network: string): HostNetwork | undefined {
  const { namespace, name } = fleet.metadata;
  return host.networks?.find(
    (each) => each.namespace === namespace && each.fleet === name && each.name === network,
  );
}

/** The host's address on the network's own bridge or, failing that, on the VM bridge. */
export function bridgeAddressOf(subject: Subject, network: string): string | undefined {
  return onHost(subject, network)?.address ?? subject.host.bridgeIp;
}
