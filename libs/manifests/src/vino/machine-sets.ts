import { type Disk, keyOf } from '@softmetal/contracts';
import { type Document, valueAt, within } from '../document';
import { readDocuments } from '../files/read-documents';
import { Findings, formatPosition, formatProblem, type Path } from '../problem';
import { type Context, findResource, kindOf } from '../resources';
import { validate } from '../schema/validate';
import type { Conversion } from './conversion';
import { type DiskDrive, Flavor, type VinoInterface, type VinoNode } from './vino';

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

const MASTER: Flavor = { vcpus: 1, memory: 4, rootSize: 30 };
const OTHER: Flavor = { vcpus: 1, memory: 2, rootSize: 10 };

/** The files of libvirt XML that lie beside ViNO's flavors.yaml, by their one key. */
const TEMPLATE_KEYS = ['flavorTemplates', 'libvirtNetworks', 'libvirtStorage'];

const isBare = (resource: Document, key: string): boolean =>
  kindOf(resource) === undefined && valueAt(resource.value, [key]) !== undefined;

/** ViNO's own flavors.yaml, as it is before kustomize wraps it in a ConfigMap. */
const isFlavorsFile = (resource: Document): boolean => isBare(resource, 'flavors');

/** Whether this is one of ViNO's files that have no kind. If it has no effect, a warning says so. */
export function acceptBareFile(resource: Document, { resources, findings }: Context): boolean {
  const key = TEMPLATE_KEYS.find((each) => isBare(resource, each));
  if (key !== undefined) {
    findings.warn(resource.locate([key]), "ViNO's templates of libvirt XML have no effect");
  }
  if (!isFlavorsFile(resource)) return key !== undefined;
  const location = resource.locate(['flavors']);
  const first = resources.find(isFlavorsFile);
  if (first && first.locate !== resource.locate) {
    findings.error(location, `flavors are also at ${formatPosition(first.locate([]))}; remove one`);
  } else if (!resources.some((each) => kindOf(each) === 'Vino')) {
    findings.warn(location, 'has no effect, because the files hold no Vino');
  }
  return true;
}

/** The ConfigMap that the node names comes first, then a bare flavors.yaml, then ViNO's default. */
function flavorOf(node: VinoNode, at: Path, conversion: Conversion): Flavor {
  const { context } = conversion;
  const fallback = node.name === 'master' ? MASTER : OTHER;
  const { vcpus, memory, rootSize } = fallback;
  const outcome = `so ${node.name} gets ${vcpus} vCPU, ${memory} GiB and ${rootSize} GB`;
  const reference = conversion.resolve(node.libvirtTemplate);
  const configMap = reference && findResource(context, 'ConfigMap', reference);

  const bareFile = configMap ? undefined : context.resources.find(isFlavorsFile);
  if (bareFile) {
    const flavor = within(bareFile, ['flavors', node.name]);
    if (flavor.value !== undefined)
      return validate(Flavor, flavor, context.findings, 'warn').data ?? fallback;
    context.findings.warn(bareFile.locate(['flavors']), `has no ${node.name}, ${outcome}`);
    return fallback;
  }
  if (!reference) return fallback;

  const fallBack = (cause: string) => {
    conversion.warn(
      [...at, 'libvirtTemplate'],
      `ConfigMap ${keyOf(reference)} ${cause}, ${outcome}`,
    );
    return fallback;
  };
  if (!configMap) return fallBack('is not in the files given');
  const entry = within(configMap, ['data', 'flavors.yaml']);
  if (typeof entry.value !== 'string') return fallBack('has no text under flavors.yaml');

  const inner = new Findings();
  const [file] = readDocuments({ name: 'flavors.yaml', content: entry.value }, inner);
  const flavor = file && within(file, ['flavors', node.name]);
  const isListed = flavor?.value !== undefined;
  const data = isListed ? validate(Flavor, flavor, inner, 'warn').data : undefined;
  passOn(inner, entry, context.findings);
  return isListed ? (data ?? fallback) : fallBack(`has no flavors.${node.name}`);
}

/** Problems in an embedded file are placed at the key that holds it. */
function passOn(inner: Findings, entry: Document, findings: Findings): void {
  for (const problem of inner.errors) findings.error(entry.locate([]), formatProblem(problem));
  for (const problem of inner.warnings) findings.warn(entry.locate([]), formatProblem(problem));
}
