import {
  describeFault,
  displayName,
  type Fault,
  type FleetView,
  formatCpuList,
  formatMebibytes,
  type HostView,
  ipsOf,
  isSimulated,
  type MachineView,
  type NetworkView,
  type PlannedMachine,
  urlHost,
} from '@softmetal/contracts';
import type { Column } from './table';

const sum = (amounts: number[]): number => amounts.reduce((a, b) => a + b, 0);

const name: Column<PlannedMachine> = { title: 'NAME', value: displayName };
const host: Column<PlannedMachine> = { title: 'HOST', value: (m) => m.host };
const phase: Column<MachineView> = { title: 'PHASE', value: (m) => m.phase };
const power: Column<MachineView> = { title: 'POWER', value: (m) => m.power };
const redfish: Column<MachineView> = { title: 'REDFISH', value: (m) => m.bmc?.redfish };

const addresses: Column<PlannedMachine>[] = [
  { title: 'MAC', value: (m) => m.interfaces.map(({ mac }) => mac).join() },
  { title: 'IP', value: (m) => m.interfaces.flatMap(ipsOf).join() },
];

const resources: Column<PlannedMachine>[] = [
  { title: 'CELL', value: (m) => m.cell },
  { title: 'CPUS', value: (m) => formatCpuList(m.cpus) },
  { title: 'MEMORY', value: (m) => formatMebibytes(m.memoryMiB) },
  { title: 'VFS', value: (m) => m.vfs.join(), optional: true },
];

export const ipmiOf = ({ bmc }: MachineView): string | undefined =>
  bmc?.ipmi && `${urlHost(bmc.ipmi.host)}:${bmc.ipmi.port}`;

const simulated = <T>(is: (item: T) => boolean | undefined): Column<T> => ({
  title: 'SIMULATED',
  value: (item) => (is(item) ? 'yes' : undefined),
  optional: true,
});

const faultsOf = ({ faults = [], linksDown = [] }: MachineView): string =>
  [...faults.map(describeFault), ...linksDown.map((nic) => `${nic} down`)].join(', ');

export const planColumns: Column<PlannedMachine>[] = [name, host, ...resources, ...addresses];

export const machineColumns: Column<MachineView>[] = [
  name,
  host,
  phase,
  power,
  ...addresses,
  { title: 'BMC', value: ipmiOf },
  ...[...resources, redfish].map((column) => ({ ...column, wide: true })),
  simulated((m) => m.simulated),
  { title: 'FAULTS', value: faultsOf, optional: true },
  { title: 'MESSAGE', value: (m) => m.message, optional: true },
];

export const faultColumns: Column<Fault>[] = [
  { title: 'ID', value: ({ id }) => id },
  { title: 'FAULT', value: describeFault },
  { title: 'LEFT', value: (f) => f.times && `${f.remaining} of ${f.times}`, optional: true },
  { title: 'RATE', value: (f) => f.rate && `${f.rate}, seed ${f.seed}`, optional: true },
  { title: 'UNTIL', value: ({ until }) => until, optional: true },
];

export const welcomeColumns: Column<MachineView>[] = [
  name,
  phase,
  power,
  ...addresses,
  { title: 'IPMI', value: (m) => m.bmc?.ipmi?.port },
  redfish,
  simulated((m) => m.simulated),
];

export const fleetColumns: Column<FleetView>[] = [
  { title: 'NAME', value: ({ metadata }) => displayName(metadata) },
  { title: 'PHASE', value: ({ status }) => status.phase },
  { title: 'READY', value: ({ status }) => `${status.ready}/${status.desired}` },
  { title: 'GENERATION', value: ({ status }) => status.generation, wide: true },
  { title: 'MESSAGE', value: ({ status }) => status.message, optional: true },
];

/** FLEET/NETWORK, with the namespace in front unless it is the default one. */
export const networkName = (network: Pick<NetworkView, 'namespace' | 'fleet' | 'name'>): string =>
  `${displayName({ ...network, name: network.fleet })}/${network.name}`;

export const networkColumns: Column<NetworkView>[] = [
  { title: 'NAME', value: networkName },
  { title: 'MODE', value: (n) => n.mode },
  { title: 'SUBNET', value: (n) => [n.subnet, n.subnet6].filter(Boolean).join() },
  {
    title: 'BRIDGE',
    value: (n) => [...new Set(n.hosts.flatMap(({ bridge }) => bridge ?? []))].join(),
  },
  { title: 'MTU', value: (n) => n.mtu, optional: true },
  {
    title: 'GATEWAY',
    value: (n) => [n.gateway, n.gatewayHost].filter(Boolean).join(' on '),
    optional: true,
  },
  { title: 'VNI', value: (n) => n.vni, wide: true },
  {
    title: 'HOSTS',
    value: (n) =>
      n.hosts.map(({ host, address }) => (address ? `${host}=${address}` : host)).join(),
  },
];

export const hostColumns: Column<HostView>[] = [
  { title: 'NAME', value: (h) => h.name },
  { title: 'PHASE', value: (h) => h.phase + (h.cordoned ? ',Cordoned' : '') },
  { title: 'MACHINES', value: (h) => h.machines },
  { title: 'CELLS', value: (h) => h.cells.length },
  { title: 'CPUS', value: (h) => sum(h.cells.map(({ cores }) => cores.flat().length)) },
  { title: 'MEMORY', value: (h) => formatMebibytes(sum(h.cells.map((cell) => cell.memoryMiB))) },
  { title: 'DISK', value: (h) => h.diskGiB && `${h.diskGiB}Gi` },
  { title: 'VFS', value: (h) => h.vfs.length },
  { title: 'ADDRESS', value: (h) => h.address },
  simulated(isSimulated),
  {
    title: 'LABELS',
    value: (h) =>
      Object.entries(h.labels)
        .map((pair) => pair.join('='))
        .join(),
    wide: true,
  },
  { title: 'MESSAGE', value: (h) => h.unavailable, optional: true },
];
