import {
  cpusOf,
  displayName,
  HOST_REDFISH_PORTS,
  HugepageSize,
  mebibytes,
} from '@softmetal/contracts';
import type { Host, PlacedFleet, PlacedMachine, Placement, Shape } from '@softmetal/contracts';
import { Claims, type Violation } from './violation';

interface Tenant {
  name: string;
  fleet: PlacedFleet;
  machine: PlacedMachine;
  shape: Shape;
}

const OTHERS = "somebody else's domain";

export function* checkHost(placement: Placement, host: Host | undefined): Generator<Violation> {
  const tenants: Tenant[] = [];
  for (const fleet of placement.fleets) {
    for (const machine of fleet.machines) {
      const name = displayName({ namespace: fleet.namespace, name: machine.name });
      const shape = fleet.shapes[machine.shape];
      const flaw = shape ? flawOf(fleet, machine, shape) : 'names a shape that its placement lacks';
      if (flaw) yield { kind: 'Malformed', message: `${name} ${flaw}` };
      if (shape) tenants.push({ name, fleet, machine, shape });
    }
  }
  yield* checkPortsAndVfs(placement.host, tenants, host);
  yield* checkCpus(placement, tenants, host);
  if (host) yield* checkCapacity(tenants, host);
}

function flawOf(fleet: PlacedFleet, machine: PlacedMachine, shape: Shape): string | undefined {
  const { cpus, threadsPerCore = 1, interfaces } = machine;
  const pins = shape.cpuPolicy === 'dedicated' ? shape.vcpus : undefined;
  if (cpus?.length !== pins) return `has ${cpus?.length ?? 0} dedicated CPUs, not ${pins ?? 0}`;
  if (shape.vcpus % threadsPerCore !== 0) return `has a part of a ${threadsPerCore}-thread core`;
  if (cpusOf(fleet, machine).length === 0) return 'has no CPU to run on';
  const stray = interfaces.find(({ network }) => !fleet.networks.some((n) => n.name === network));
  return stray && `is on network ${stray.network}, which its placement lacks`;
}

function* checkPortsAndVfs(hostName: string, tenants: Tenant[], host?: Host): Generator<Violation> {
  const ports = new Claims('DuplicatePort');
  const vfs = new Claims('DuplicateVf');
  for (const vf of new Set(host?.others.vfs)) vfs.add(`VF ${vf} of ${hostName}`, OTHERS);
  for (const { name, machine } of tenants) {
    const { bmcPort, interfaces } = machine;
    ports.add(`port ${bmcPort} of ${hostName}`, name);
    if (bmcPort === HOST_REDFISH_PORTS.https || bmcPort === HOST_REDFISH_PORTS.http) {
      yield { kind: 'ReservedPort', message: `${name} has ${hostName}'s own port ${bmcPort}` };
    }
    for (const vf of interfaces.flatMap((nic) => nic.vfs ?? []))
      vfs.add(`VF ${vf} of ${hostName}`, name);
  }
  yield* ports.violations();
  yield* vfs.violations();
}

function* checkCpus(placement: Placement, tenants: Tenant[], host?: Host): Generator<Violation> {
  const topology = new Map<number, { cell: number; core: number[] }>();
  for (const { id, cores } of host?.cells ?? []) {
    for (const core of cores) for (const cpu of core) topology.set(cpu, { cell: id, core });
  }
  const claims = new Claims('DuplicateCpu');
  const thing = (cpu: number) => `CPU ${cpu} of ${placement.host}`;

  for (const { name, fleet, machine } of tenants) {
    const { cpus = [], cell } = machine;
    // A dedicated machine holds the whole of each core that it touches.
    const siblings = new Set(cpus.flatMap((cpu) => topology.get(cpu)?.core ?? []));
    for (const cpu of cpus) siblings.delete(cpu);
    for (const cpu of [...cpus, ...siblings]) claims.add(thing(cpu), name);
    if (host && cpusOf(fleet, machine).some((cpu) => topology.get(cpu)?.cell !== cell)) {
      const message = `${name} runs on a CPU that is not in cell ${cell} of ${host.name}`;
      yield { kind: 'CpuOutsideCell', message };
    }
  }

  // Others and shared machines may share a CPU with each other, but not with a dedicated machine.
  const intrude = (cpus: Iterable<number>, holder: string) => {
    for (const cpu of new Set(cpus)) if (claims.has(thing(cpu))) claims.add(thing(cpu), holder);
  };
  intrude(host?.others.cpus ?? [], OTHERS);
  intrude(
    placement.fleets.flatMap((f) => Object.values(f.sharedCpus).flat()),
    'shared machines',
  );
  yield* claims.violations();
}

const total = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);

/** One violation for each holder, so that releasing one of them adds none. */
function exceeded(
  kind: Violation['kind'],
  tenants: Tenant[],
  amountOf: (shape: Shape) => number,
  room: number,
  what: string,
): Violation[] {
  const held = tenants.map(({ name, shape }) => ({ name, amount: amountOf(shape) }));
  if (total(held.map(({ amount }) => amount)) <= room) return [];
  return held
    .filter(({ amount }) => amount > 0)
    .map(({ name, amount }) => ({
      kind,
      message: `${name} holds ${amount} ${what}, where machines together hold more than the ${room} there is room for`,
    }));
}

function* checkCapacity(tenants: Tenant[], host: Host): Generator<Violation> {
  for (const cell of host.cells) {
    const where = `in cell ${cell.id} of ${host.name}`;
    const ours = tenants.filter(({ machine }) => machine.cell === cell.id);
    const others = host.others.cells.filter(({ id }) => id === cell.id);

    const memoryMiB = (shape: Shape) => (shape.hugepages ? 0 : mebibytes(shape.memory));
    const roomMiB = cell.memoryMiB - total(others.map((other) => other.memoryMiB));
    yield* exceeded('MemoryExceeded', ours, memoryMiB, roomMiB, `MiB of memory ${where}`);

    for (const size of HugepageSize.options) {
      const pages = ({ hugepages, memory }: Shape) =>
        hugepages === size ? Math.ceil(mebibytes(memory) / mebibytes(size)) : 0;
      const othersPages = total(others.map(({ hugepages }) => hugepages?.[size] ?? 0));
      const room = (cell.hugepages?.[size] ?? 0) - othersPages;
      yield* exceeded('HugepagesExceeded', ours, pages, room, `pages of ${size} ${where}`);
    }
  }
  const diskMiB = ({ disks }: Shape) => total(disks.map(({ size }) => mebibytes(size)));
  const roomMiB = (host.diskGiB ?? Infinity) * 1024;
  yield* exceeded('DiskExceeded', tenants, diskMiB, roomMiB, `MiB of disk on ${host.name}`);
}
