import {
  compareNames,
  cpusOf,
  fieldsThatApply,
  formatCpuList,
  formatMebibytes,
  isShapeField,
  keyOf,
  MACHINE_SET_FIELDS,
  mebibytes,
  type PlacedMachine,
  type Placement,
  type PlannedMachine,
  type Preview,
  type Shape,
  type ShapeFieldsThatApply,
  shapeOf,
} from '@softmetal/contracts';
import { same } from '../canonical';
import { vfsOf } from '../claims';

/** `tombstone` is present only on a machine that is being removed. */
export type DescribedMachine = PlannedMachine & { tombstone?: number };

export function describeMachines({ host, fleets }: Placement): DescribedMachine[] {
  return fleets.flatMap((fleet) =>
    fleet.machines.map((machine) => ({
      name: machine.name,
      namespace: fleet.namespace,
      uuid: machine.uuid,
      fleet: fleet.name,
      set: machine.set,
      host,
      cell: machine.cell,
      cpus: cpusOf(fleet, machine),
      memoryMiB: mebibytes(shapeOf(fleet, machine).memory),
      vfs: vfsOf(machine),
      interfaces: machine.interfaces.map(({ vfs, ...nic }) => nic),
      ...(machine.tombstone !== undefined && { tombstone: machine.tombstone }),
    })),
  );
}

type DiffedMachine = Preview['added'][number];
type ChangedMachine = Preview['changed'][number];

interface Entry {
  id: DiffedMachine;
  machine: PlacedMachine;
  shape: Shape;
}

/**
 * A machine with a tombstone counts as removed. A host that `after` lacks is unchanged, so `after`
 * may be just the placements that `plan` returns.
 */
export function diffPlacements(
  before: readonly Placement[],
  after: readonly Placement[],
): Pick<Preview, 'added' | 'changed' | 'removed'> {
  const hosts = new Set(after.map(({ host }) => host));
  const old = liveMachines(before.filter(({ host }) => hosts.has(host)));
  const next = liveMachines(after);
  const missingFrom = (other: Map<string, Entry>, entries: Map<string, Entry>) =>
    [...entries].filter(([uuid]) => !other.has(uuid)).map(([, { id }]) => id);
  const changed = [...next].flatMap(([uuid, to]) => {
    const from = old.get(uuid);
    return from ? changesOf(from, to) : [];
  });
  return {
    added: inOrder(missingFrom(old, next)),
    changed: inOrder(changed),
    removed: inOrder(missingFrom(next, old)),
  };
}

const inOrder = <T extends DiffedMachine>(machines: T[]): T[] =>
  machines.toSorted((a, b) => compareNames(keyOf(a), keyOf(b)));

function liveMachines(placements: readonly Placement[]): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (const { host, fleets } of placements) {
    for (const fleet of fleets) {
      for (const machine of fleet.machines.filter(({ tombstone }) => tombstone === undefined)) {
        const id = { name: machine.name, namespace: fleet.namespace, host };
        entries.set(machine.uuid, { id, machine, shape: shapeOf(fleet, machine) });
      }
    }
  }
  return entries;
}

/** The text of these may be long or secret, so it is not shown. */
const FIRST_BOOT_FIELDS = fieldsThatApply(MACHINE_SET_FIELDS, 'toNewMachines').filter((field) =>
  isShapeField(field),
);

const onOrOff = (value: boolean | undefined): string => (value ? 'on' : 'off');

function changesOf(from: Entry, to: Entry): ChangedMachine[] {
  if (from.machine.shape === to.machine.shape && same(from.machine, to.machine)) return [];
  const [old, next] = [hardwareOf(from), hardwareOf(to)];
  const hardware = [...new Set([...old.keys(), ...next.keys()])]
    .filter((part) => old.get(part) !== next.get(part))
    .map((part) => `${part} ${old.get(part) ?? 'none'} -> ${next.get(part) ?? 'none'}`);
  const firstBoot = FIRST_BOOT_FIELDS.filter(
    (field) => !same(from.shape[field], to.shape[field]),
  ).map((field) => `${field} (acts only on new machines)`);
  const { autostart } = to.shape;
  const settings: Record<ShapeFieldsThatApply<'atOnce'>, string[]> = {
    autostart:
      autostart === undefined || autostart === from.shape.autostart
        ? []
        : [`autostart ${onOrOff(autostart)}`],
    bmc: same(from.shape.bmc, to.shape.bmc) ? [] : ['bmc'],
    simulation: same(from.shape.simulation, to.shape.simulation) ? [] : ['simulation'],
  };
  const changes = [...hardware, ...Object.values(settings).flat(), ...firstBoot];
  return changes.length > 0 ? [{ ...to.id, changes, needsRestart: hardware.length > 0 }] : [];
}

type Part = [name: string, value: string | undefined];

/**
 * Describes the hardware in a form where 1Gi equals 1024Mi, and a default equals the same value
 * spelled out.
 */
function hardwareOf({ machine: { cpus, interfaces }, shape }: Entry) {
  const sizeOf = (quantity: string) => formatMebibytes(mebibytes(quantity));
  const hasBootInterface = shape.bootInterface !== shape.interfaces[0]?.name;
  // A field is shown as one text, or as several named parts.
  const fields: Record<ShapeFieldsThatApply<'atNextStart'> | 'cpus' | 'vendor', Part[1] | Part[]> =
    {
      vcpus: String(shape.vcpus),
      cpuPolicy: shape.cpuPolicy,
      cpus: cpus && formatCpuList(cpus),
      memory: sizeOf(shape.memory),
      hugepages: shape.hugepages,
      disks: shape.disks.map(({ size }, i) => [`disk ${i}`, size ? sizeOf(size) : 'as its image']),
      interfaces: interfaces.map(({ name, network }) => [`interface ${name}`, network]),
      boot: shape.boot.join(','),
      bootInterface: hasBootInterface ? shape.bootInterface : undefined,
      vnc: onOrOff(shape.vnc),
      tpm: onOrOff(shape.tpm),
      vendor: shape.bmc?.vendor ?? 'generic',
    };
  return new Map(
    Object.entries(fields).flatMap(([field, value]): Part[] =>
      Array.isArray(value) ? value : [[field, value]],
    ),
  );
}
