/**
 * The rules for each field of a machine set and of a network: when a change to it applies, and what
 * an agent must support to be sent it. A field that has no row here does not compile.
 */
import { type Disk, type MachineSet, Shape } from './fleet';
import type { Host } from './host';
import type { Network } from './network';

/**
 * The features that agents have gained since the first release. An agent reports these names, and
 * the scheduler sends it nothing that needs another. Add one with every field that an older agent
 * would misread.
 */
export const FEATURES = [
  'bmc-profile',
  'bmc-settings',
  'bond-leg-macs',
  'disk-identity',
  'faults',
  'host-key',
  'image-size',
  'ipv6',
  'network-zone',
  'nvme',
  'overlay',
  'simulation',
  'snapshots',
] as const;
export type Feature = (typeof FEATURES)[number];

export type Applies = 'atOnce' | 'atNextStart' | 'toNewMachines' | 'never';

export interface FieldRule {
  /** When a change reaches the machines that exist. `never` means that the change is refused. */
  applies: Applies;
  /** What a host's agent needs if the field is set. */
  feature?: Feature;
  /** An exception or a consequence, for the manual. */
  note?: string;
}

const RESIZE = 'The change is a [resize](../concepts/placement.md#resizing).';

export const MACHINE_SET_FIELDS = {
  name: { applies: 'atOnce', note: 'Another name replaces the machines and their disks.' },
  replicas: { applies: 'atOnce', note: 'A switch to `perHost` is refused.' },
  perHost: { applies: 'atOnce', note: 'A switch to `replicas` is refused.' },
  spreadBy: { applies: 'toNewMachines' },
  machineName: { applies: 'never' },
  host: { applies: 'toNewMachines', note: 'It is refused if a machine is on another host.' },

  vcpus: { applies: 'atNextStart', note: RESIZE },
  memory: { applies: 'atNextStart', note: RESIZE },
  cpuPolicy: { applies: 'atNextStart', note: RESIZE },
  hugepages: { applies: 'atNextStart', note: RESIZE },
  firmware: { applies: 'never' },
  disks: {
    applies: 'atNextStart',
    note: 'A disk grows at once. Shrinking or dropping one, or changing its other fields, is refused.',
  },
  interfaces: { applies: 'atNextStart', note: RESIZE },
  boot: { applies: 'atNextStart' },
  bootInterface: { applies: 'atNextStart' },
  vnc: { applies: 'atNextStart' },
  tpm: { applies: 'atNextStart', note: 'Dropping it is refused.' },
  secureBoot: { applies: 'never' },
  autostart: { applies: 'atOnce' },
  bmc: {
    applies: 'atOnce',
    note: "The guest's SMBIOS follows `vendor` at the next start.",
    feature: 'bmc-profile',
  },
  simulation: {
    applies: 'atOnce',
    note: 'A guest finds Ironic anew at its next boot.',
    feature: 'simulation',
  },

  ignition: { applies: 'toNewMachines' },
  ignitionVolume: { applies: 'toNewMachines' },
  cloudInit: { applies: 'toNewMachines' },
  selfTest: { applies: 'toNewMachines' },
  power: { applies: 'toNewMachines' },

  labels: { applies: 'atOnce' },
  annotations: { applies: 'atOnce' },
  rootDeviceHints: { applies: 'atOnce' },
  networkDataTemplate: { applies: 'atOnce' },
} as const satisfies Record<keyof MachineSet, FieldRule>;

const WHEN_IDLE = 'A host restarts the network once every guest on it is off.';

export const NETWORK_FIELDS = {
  name: {
    applies: 'atNextStart',
    note: 'Another name is [another network](../concepts/placement.md#changing-a-fleet).',
  },
  mode: { applies: 'never' },
  subnet: { applies: 'never' },
  range: { applies: 'toNewMachines', note: 'It is refused if a machine would fall outside it.' },
  gateway: { applies: 'never' },
  ipv6: {
    applies: 'never',
    note: 'Its `range` and `bootFile` can change, as those of the first family can.',
    feature: 'ipv6',
  },
  macPrefix: { applies: 'toNewMachines' },
  dhcp: { applies: 'atNextStart', note: WHEN_IDLE },
  bootFile: { applies: 'atNextStart', note: WHEN_IDLE },
  bridge: { applies: 'never' },
  libvirtName: { applies: 'never' },
  uplink: { applies: 'never' },
  zone: { applies: 'atNextStart', note: WHEN_IDLE, feature: 'network-zone' },
  dns: { applies: 'atNextStart', note: WHEN_IDLE },
  routes: { applies: 'atNextStart', note: WHEN_IDLE },
  mtu: { applies: 'atNextStart', note: WHEN_IDLE },
  vni: { applies: 'never', feature: 'overlay' },
  attachedHosts: { applies: 'atOnce', feature: 'overlay' },
  vlan: { applies: 'never', note: "In `sriov` mode it applies at a guest's next start." },
  dhcpPool: { applies: 'never' },
  physicalFunctions: { applies: 'never' },
  bond: { applies: 'never', feature: 'bond-leg-macs' },
  numaAffinity: { applies: 'toNewMachines' },
} as const satisfies Record<keyof Network, FieldRule>;

/** The names of the fields in a table whose changes apply `When`. */
export type FieldsThatApply<Table, When extends Applies> = {
  [Field in keyof Table]: Table[Field] extends { applies: When } ? Field : never;
}[keyof Table];

/** The same as FieldsThatApply, but only among the fields that are sent to a host. */
export type ShapeFieldsThatApply<When extends Applies> = keyof Shape &
  FieldsThatApply<typeof MACHINE_SET_FIELDS, When>;

export function fieldsThatApply<Table extends Record<string, FieldRule>, When extends Applies>(
  table: Table,
  when: When,
): FieldsThatApply<Table, When>[] {
  // Object.keys forgets the type of the keys.
  const fields = Object.keys(table) as FieldsThatApply<Table, When>[];
  return fields.filter((field) => table[field]?.applies === when);
}

export const isShapeField = (field: string): field is keyof Shape => field in Shape.shape;

/** The part of a set that is sent to its machines' hosts. */
export function shapeOfSet(set: MachineSet): Shape {
  // Object.fromEntries forgets the type of the keys.
  return Object.fromEntries(Object.entries(set).filter(([field]) => isShapeField(field))) as Shape;
}

function featuresIn(values: object, table: Record<string, FieldRule>): Feature[] {
  return Object.entries(values).flatMap(([field, value]) =>
    value === undefined || value === false ? [] : (table[field]?.feature ?? []),
  );
}

function featuresOfDisk({ bus, serial, wwn, rotational }: Disk): Feature[] {
  const hasIdentity = (serial ?? wwn ?? rotational) !== undefined;
  return [...(hasIdentity ? ['disk-identity' as const] : []), ...(bus === 'nvme' ? [bus] : [])];
}

export const featuresOfShape = (shape: Shape): Feature[] => [
  ...featuresIn(shape, MACHINE_SET_FIELDS),
  ...shape.disks.flatMap(featuresOfDisk),
];

export const featuresOfNetwork = (network: Network): Feature[] => [
  ...featuresIn(network, NETWORK_FIELDS),
  ...(network.mode === 'overlay' ? [network.mode] : []),
  ...(network.bootFile && network.subnet?.includes(':') ? ['ipv6' as const] : []),
];

/**
 * Returns the first feature that the host's agent lacks. A host without `features`, as in a hosts
 * file, has them all.
 */
export function missingFeature(
  needed: readonly Feature[],
  { features = FEATURES }: { features?: Readonly<Host['features']> },
): Feature | undefined {
  return needed.find((feature) => !features.includes(feature));
}
