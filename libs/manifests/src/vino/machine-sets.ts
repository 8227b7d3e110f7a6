import type { Disk } from '@softmetal/contracts';
import type { Path } from '../problem';
import type { Conversion } from './conversion';
import { flavorOf } from './flavors';
import type { DiskDrive, Flavor, VinoInterface, VinoNode } from './vino';

export function convertNode(
  node: VinoNode,
  index: number,
  networkOf: Map<VinoInterface, string>,
  conversion: Conversion,
) {
  const at = ['spec', 'nodes', index];
  const trace = (inSet: Path, inNode: Path) =>
    conversion.trace(['spec', 'machineSets', index, ...inSet], [...at, ...inNode]);
  trace([], []);
  trace(['perHost'], ['count']);
  trace(['interfaces'], ['networkInterfaces']);
  trace(['disks'], ['diskDrives']);
  trace(['bootInterface'], ['bootInterfaceName']);
  trace(['rootDeviceHints'], ['rootDeviceName']);
  trace(['labels'], ['labels', 'vmFlavor']);
  for (const key of Object.keys(node.bmhLabels ?? {})) trace(['labels', key], ['bmhLabels', key]);
  if (node.libvirtTemplate?.name) {
    for (const field of ['vcpus', 'memory', 'hugepages']) trace([field], ['libvirtTemplate']);
  }

  if (node.count === undefined) {
    conversion.warn([...at, 'count'], `is not given, so there are no ${node.name} machines`);
  }

  const flavor = flavorOf(node, at, conversion);
  const vmFlavor = node.labels?.vmFlavor;
  return {
    name: node.name,
    perHost: node.count ?? 0,
    vcpus: flavor.vcpus,
    memory: `${flavor.memory}Gi`,
    cpuPolicy: 'dedicated',
    hugepages: flavor.hugepages ? '1Gi' : undefined,
    firmware: 'bios',
    disks: convertDisks(node.diskDrives, flavor, [...at, 'diskDrives'], conversion),
    interfaces: node.networkInterfaces.map((nic) => ({
      name: nic.name,
      network: networkOf.get(nic) ?? nic.network,
    })),
    bootInterface: node.bootInterfaceName,
    vnc: node.enableVNC,
    labels: { ...(typeof vmFlavor === 'string' ? { vmFlavor } : vmFlavor), ...node.bmhLabels },
    rootDeviceHints: node.rootDeviceName && { deviceName: node.rootDeviceName },
    networkDataTemplate: conversion.resolve(node.networkDataTemplate),
  };
}

function convertDisks(
  drives: DiskDrive | DiskDrive[],
  { rootSize }: Flavor,
  at: Path,
  conversion: Conversion,
): Partial<Disk>[] {
  const convert = ({ type = 'qcow2', path, options }: DiskDrive, drive: Path) => {
    if (type !== 'qcow2') conversion.warn([...drive, 'type'], 'has no effect: disks are qcow2');
    return { size: `${options?.sizeGb ?? rootSize}G`, sparse: options?.sparse, folder: path };
  };
  if (!Array.isArray(drives)) return [convert(drives, at)];
  if (drives.length === 0) return [convert({}, at)];
  return drives.map((drive, index) => convert(drive, [...at, index]));
}
