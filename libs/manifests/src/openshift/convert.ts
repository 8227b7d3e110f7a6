/** A provider config, in the terms of a Fleet. */
import { createHash } from 'node:crypto';
import { formatIp, formatSubnet, ipOf, keyOf, scalars, subnetOf } from '@softmetal/contracts';
import { valueAt } from '../document';
import type { Path } from '../problem';
import { type Context, findResource, secretEntry } from '../resources';
import { CONFIG_ANNOTATION, hostOf, type Machines } from './machine';

/** The path in a provider config from which each field of a set or a network comes. */
export const CONFIG_PATHS = new Map<unknown, Path>([
  ['vcpus', ['domainVcpu']],
  ['memory', ['domainMemory']],
  ['firmware', ['firmware']],
  ['host', ['uri']],
  ['disks', ['volume']],
  ['ignition', ['ignition', 'userDataSecret']],
  ['ignitionVolume', ['ignKey']],
  ['cloudInit', ['cloudInit', 'userDataSecret']],
  ['libvirtName', ['networkInterfaceName']],
  ['subnet', ['networkInterfaceAddress']],
]);

const WITHOUT_EFFECT: [Path, string][] = [
  [['volume', 'volumeName'], 'a disk is named after its machine'],
  [['networkInterfaceHostname'], 'DHCP gives out no host names'],
  [['networkUUID'], 'networkInterfaceName names the network'],
  [['cloudInit', 'sshAccess'], 'put the key in the user data'],
  [['nvram'], 'each machine gets UEFI variables of its own'],
];

/** The set's name is the machine's own, or a shortened one with a digest if that is no DNS label. */
export function setNameOf(machine: string): string {
  if (scalars.dnsLabel.safeParse(machine).success) return machine;
  const digest = createHash('sha256').update(machine).digest('hex').slice(0, 8);
  return `${machine.replaceAll('.', '-').slice(0, 54)}-${digest}`;
}

export interface ConvertedNetwork {
  name: string;
  mode: 'nat';
  libvirtName: string;
  subnet?: string;
  range?: { start: string; end: string };
  bridge?: string;
}

export function networkOf({ cluster, config, bridge }: Machines): ConvertedNetwork | undefined {
  const { networkInterfaceName, networkInterfaceAddress: address } = config;
  if (networkInterfaceName === undefined && address === undefined) return undefined;
  const name = networkInterfaceName ?? cluster;
  return { name, mode: 'nat', libvirtName: name, bridge, ...(address && addressesOf(address)) };
}

/** Early files have a bare address, from which the machines' own were counted. */
function addressesOf(address: string): Pick<ConvertedNetwork, 'subnet' | 'range'> {
  if (address.includes('/')) return { subnet: formatSubnet(subnetOf(address)) };
  const { family, value } = ipOf(address);
  const subnet = subnetOf(`${address}/${family === 4 ? 24 : 64}`);
  const [start, end] = [formatIp({ family, value }), formatIp({ family, value: subnet.last - 1n })];
  const isUsable = subnet.first < value && value < subnet.last;
  return { subnet: formatSubnet(subnet), range: isUsable ? { start, end } : undefined };
}

/** Converts a provider config to a machine set without a name. */
export function shapeOf(machines: Machines, context: Context) {
  const { config, labels, origin } = machines;
  for (const [path, reason] of WITHOUT_EFFECT) {
    if (!valueAt(config, path)) continue;
    context.findings.warn(origin.config(path), `has no effect: ${reason}`);
  }
  const { apiVersion, kind, nvram, ...kept } = config;
  const network = networkOf(machines);
  return {
    host: hostOf(config.uri),
    vcpus: config.domainVcpu,
    memory: `${config.domainMemory}Mi`,
    firmware: config.firmware === undefined ? 'bios' : 'uefi',
    disks: disksOf(machines),
    interfaces: network ? [{ name: 'eth0', network: network.name }] : [],
    ignition: userData(machines, 'ignition', context),
    ignitionVolume: config.ignition?.userDataSecret === undefined ? config.ignKey : undefined,
    cloudInit: userData(machines, 'cloudInit', context),
    autostart: config.autostart,
    // A self-test would cut the power during the first boot, which is the one that Ignition runs in.
    selfTest: 'none',
    labels,
    annotations: { [CONFIG_ANNOTATION]: JSON.stringify(kept) },
  };
}

function disksOf({ config }: Machines) {
  const { poolName, baseVolumeID: volume, volumeSize: size } = config.volume ?? {};
  if (volume === undefined) return size === undefined ? [] : [{ size }];
  // A path finds its volume in whichever pool has it.
  return [{ size, image: { volume, pool: volume.startsWith('/') ? undefined : poolName } }];
}

function userData(
  { namespace, config, origin }: Machines,
  field: 'ignition' | 'cloudInit',
  context: Context,
): unknown {
  const name = config[field]?.userDataSecret;
  if (name === undefined) return undefined;
  const { findings } = context;
  const secret = findResource(context, 'Secret', { name, namespace }, namespace);
  if (secret) return secretEntry(secret, 'userData', findings)?.value;
  findings.warn(
    origin.config([field, 'userDataSecret']),
    `Secret ${keyOf({ namespace, name })} is not in the files given, so new machines get no user data, unless it was applied before`,
  );
  return undefined;
}
