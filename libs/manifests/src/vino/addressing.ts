import { type AddressRange, parseIp, urlHost } from '@softmetal/contracts';
import type { Path } from '../problem';
import type { Conversion } from './conversion';
import type { VinoNetwork, VinoRoute } from './vino';

const BRIDGE_ADDRESS = new Set(['$vino.nodebridgegw', '$vinobridge']);

export type Allocation = 'allocation' | 'staticAllocation' | 'dhcpAllocation';

/** The name that this network's shape has for the machines' own addresses. */
export function staticAllocationOf(network: VinoNetwork): Allocation {
  return (network.staticAllocationStart ?? network.staticAllocationStop)
    ? 'staticAllocation'
    : 'allocation';
}

export function rangeOf(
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

export function convertRoute(
  { network, netmask, gateway }: VinoRoute,
  at: Path,
  conversion: Conversion,
) {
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

export function bootFileOf({ vino: { spec } }: Conversion): string | undefined {
  const { pxeBootImageHost: host, pxeBootImageHostPort: port = 0 } = spec;
  if (!host) return undefined;
  return `http://${parseIp(host) ? urlHost(host) : host}:${port === 0 ? 80 : port}/dualboot.ipxe`;
}
