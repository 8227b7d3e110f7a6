/** The text that `describe` prints. */
import {
  type ApiReply,
  type CellView,
  displayName,
  type FleetView,
  formatCpuList,
  formatMebibytes,
  ipsOf,
  type MachineView,
  macsOf,
  type Obstacle,
} from '@softmetal/contracts';
import { faultColumns, ipmiOf, machineColumns } from './columns';
import { table } from './table';

export function fleetText({ metadata, spec, status }: FleetView, machines: MachineView[]): string {
  const networks = table(spec.networks, [
    { title: 'NETWORK', value: ({ name }) => name },
    { title: 'MODE', value: ({ mode }) => mode },
    { title: 'SUBNET', value: ({ subnet }) => subnet },
    { title: 'UPLINK', value: ({ uplink }) => uplink, optional: true },
  ]);
  const sets = table(spec.machineSets, [
    { title: 'SET', value: ({ name }) => name },
    {
      title: 'COUNT',
      value: ({ replicas = 1, perHost }) =>
        perHost === undefined ? replicas : `${perHost} per host`,
    },
    { title: 'VCPUS', value: ({ vcpus, cpuPolicy }) => `${vcpus} ${cpuPolicy}` },
    { title: 'MEMORY', value: ({ memory }) => memory },
    { title: 'DISKS', value: ({ disks }) => disks.map(({ size }) => size).join() },
    { title: 'FIRMWARE', value: ({ firmware }) => firmware },
  ]);
  return paragraphs(
    facts({
      Fleet: displayName(metadata),
      Phase: status.phase,
      Message: status.message,
      Machines: `${status.ready} Ready, ${status.placed} placed, ${status.desired} wanted`,
      Generation: status.generation,
    }),
    spec.networks.length > 0 && networks,
    sets,
    machines.length > 0 && table(machines, machineColumns),
  );
}

export function machineText({
  machine,
  unplaced,
  obstacles,
}: ApiReply<'machine.describe'>): string {
  if (machine) return placedText(machine);
  const why = table<Obstacle>(obstacles, [
    { title: 'HOST', value: ({ host }) => host },
    { title: 'CELL', value: ({ cell }) => cell },
    { title: 'REASON', value: ({ reason }) => reason },
    { title: 'MESSAGE', value: ({ message }) => message },
  ]);
  return paragraphs(
    facts({
      Machine: unplaced && displayName(unplaced),
      Fleet: unplaced?.fleet,
      Phase: 'Not placed',
      Reason: unplaced?.reason,
      Message: unplaced?.message,
    }),
    obstacles.length > 0 && why,
  );
}

function placedText(machine: MachineView): string {
  const { bmc, interfaces } = machine;
  return paragraphs(
    facts({
      Machine: displayName(machine),
      UUID: machine.uuid,
      Simulated: machine.simulated ? 'yes' : undefined,
      Fleet: `${machine.fleet}, set ${machine.set}`,
      Labels: pairs(machine.labels),
      Phase: machine.phase,
      Reason: machine.reason,
      Message: machine.message,
      Power: machine.power,
      Host: `${machine.host}, cell ${machine.cell}`,
      CPUs: formatCpuList(machine.cpus),
      Memory: formatMebibytes(machine.memoryMiB),
      VFs: machine.vfs.join(', '),
      Redfish: bmc?.redfish,
      IPMI: ipmiOf(machine),
    }),
    interfaces.length > 0 &&
      table(interfaces, [
        { title: 'INTERFACE', value: ({ name }) => name },
        { title: 'NETWORK', value: ({ network }) => network },
        { title: 'MAC', value: (nic) => macsOf(nic).join() },
        { title: 'IP', value: (nic) => ipsOf(nic).join() },
        {
          title: 'LINK',
          value: ({ name }) => (machine.linksDown?.includes(name) ? 'down' : undefined),
          optional: true,
        },
      ]),
    machine.faults !== undefined && table(machine.faults, faultColumns),
  );
}

export function hostText({ host, cells }: ApiReply<'host.describe'>): string {
  return paragraphs(
    facts({
      Host: host.name,
      Phase: host.phase + (host.cordoned ? ', cordoned' : ''),
      Message: host.unavailable,
      Address: host.address,
      'Bridge IP': host.bridgeIp,
      Labels: pairs(host.labels),
      'Cluster key': host.holdsClusterKey
        ? 'on this host, where only a scheduler needs it'
        : undefined,
      Machines: host.machines,
      "Others' domains": host.others.domains.join(', '),
    }),
    ...cells.map(cellText),
    table(host.checks, [
      { title: 'CHECK', value: ({ name }) => name },
      { title: 'RESULT', value: ({ result }) => result },
      { title: 'DETAIL', value: ({ detail }) => detail },
      { title: 'REMEDY', value: ({ remedy }) => remedy, optional: true },
    ]),
  );
}

const USES = {
  dedicated: { symbol: '#', text: '' },
  held: { symbol: 'h', text: ', until it restarts' },
  others: { symbol: 'o', text: "others' domains" },
  shared: { symbol: '~', text: 'shared machines' },
  excluded: { symbol: 'x', text: 'excluded' },
  free: { symbol: '.', text: 'free' },
};

const CORES_PER_ROW = 16;

/** Each core is a box with a symbol for each of its threads. The lines below say whose they are. */
function cellText({ id, cores, memoryMiB, hugepages, vfs }: CellView): string {
  const boxes = cores.map(({ threads, use }) => `[${USES[use].symbol.repeat(threads.length)}]`);
  const rows = Array.from({ length: Math.ceil(boxes.length / CORES_PER_ROW) }, (_, row) =>
    boxes.slice(row * CORES_PER_ROW, (row + 1) * CORES_PER_ROW).join(''),
  );
  const ownerOf = ({ use, machine = '' }: { use: keyof typeof USES; machine?: string }): string =>
    `${USES[use].symbol} ${machine}${USES[use].text}`;
  const owners = [...new Set([...cores, ...vfs].map(ownerOf))];
  const ownership = table(owners, [
    { title: 'OWNER', value: (owner) => owner },
    {
      title: 'CPUS',
      value: (owner) =>
        formatCpuList(
          cores.filter((core) => ownerOf(core) === owner).flatMap(({ threads }) => threads),
        ),
    },
    {
      title: 'VFS',
      value: (owner) =>
        vfs
          .filter((vf) => ownerOf(vf) === owner)
          .map(({ address }) => address)
          .join(),
      optional: true,
    },
  ]);
  const usage = (
    { total, ours, others }: CellView['memoryMiB'],
    show: (amount: number) => string,
  ): string =>
    `${show(ours)} ours, ${show(others)} others', ${show(Math.max(0, total - ours - others))} free of ${show(total)}`;
  const memory = facts({
    Memory: usage(memoryMiB, formatMebibytes),
    ...Object.fromEntries(
      Object.entries(hugepages).map(([size, pages]) => [`${size} pages`, usage(pages, String)]),
    ),
  });
  return `Cell ${id}\n${indented([...rows, memory, ownership].join('\n'))}`;
}

type Facts = Record<string, string | number | undefined>;

export function facts(all: Facts): string {
  const known = Object.entries(all).filter(([, value]) => value !== undefined && value !== '');
  const width = Math.max(...known.map(([name]) => name.length)) + 3;
  return known.map(([name, value]) => `${`${name}:`.padEnd(width)}${String(value)}`).join('\n');
}

const indented = (text: string): string => text.replace(/^(?=.)/gm, '  ');
const pairs = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map((pair) => pair.join('='))
    .join(', ');
const paragraphs = (...parts: (string | false)[]): string => parts.filter(Boolean).join('\n\n');
