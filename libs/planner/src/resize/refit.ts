/** Fits a placed machine to its set's present shape, in its own cell. */
import {
  type Claims,
  claimsOf,
  mebibytes,
  type PlacedFleet,
  type PlacedMachine,
  type Shape,
  shapeOf,
} from '@softmetal/contracts';
import { placedInterfaces } from '../assemble';
import { same } from '../canonical';
import { type Demand, featuresOf } from '../demand/demand';
import { diskMiBOf, holdingOf } from '../demand/footprint';
import { type Core, pinning, touches } from '../fit/cell-capacity';
import type { Grant } from '../fit/host-capacity';
import { vfNeedsOf } from '../fit/vfs';

/** A placed machine, and what its set now asks for. */
export interface ResizeCandidate {
  fleet: PlacedFleet;
  machine: PlacedMachine;
  demand: Demand;
  /** The cores of the machine's cell. They are absent until its host reports that cell. */
  cores?: readonly Core[];
}

export interface Refit {
  /** What the machine needs besides what it holds. It is fitted as a new machine's demand is. */
  extra: Demand;
  /** The machine once `extra` is granted in the placement of that generation. */
  granted: (grant: Grant, generation: number) => PlacedMachine;
}

/** `cores` are those of the cell that has the dedicated `cpus`. */
export function isOnExcludedCore(
  { fleet: { excludedCpus } }: Demand,
  cpus: readonly number[] = [],
  cores: readonly Core[] = [],
): boolean {
  if (cpus.length === 0 || excludedCpus.size === 0) return false;
  const isOwn = (core: Core) => core.some((cpu) => cpus.includes(cpu));
  return (
    touches(cpus, excludedCpus) || cores.some((core) => touches(core, excludedCpus) && isOwn(core))
  );
}

export function refit(candidate: ResizeCandidate): Refit {
  const { fleet, machine, demand } = candidate;
  const [from, to] = [shapeOf(fleet, machine), demand.shape];
  const mustLeaveCores = isOnExcludedCore(demand, machine.cpus, candidate.cores);
  const movesClaims = mustLeaveCores || !same(claimedBy(from), claimedBy(to));
  const keepsCpus = !mustLeaveCores && (machine.cpus?.length ?? 0) === demand.dedicatedCpus;
  const ownCores = keepsCpus ? [] : reusableCores(candidate);

  const ownInterfaces = claimsOf(machine).flatMap(({ interfaces }) => interfaces);
  const own = (name: string, network: string) =>
    ownInterfaces.find((nic) => nic.name === name && nic.network === network);
  const interfaces = demand.interfaces.filter(({ name, network }) => !own(name, network.spec.name));

  const shapes = claimsOf(machine).map((claims) => shapeOf(fleet, claims));
  const holding = holdingOf(shapes);
  // The checker counts only stated disk sizes. If they rise, at least 1 MiB is asked for, so that a
  // host which is already too full refuses the resize.
  const leastDiskMiB = Number(diskMiBOf([to]) > diskMiBOf(shapes));
  const { hugepages } = demand;
  const extra: Demand = {
    ...demand,
    heldShapes: shapes,
    dedicatedCpus: keepsCpus ? 0 : beyond(ownCores.flat().length, demand.dedicatedCpus),
    sharedVcpus: beyond(holding.sharedVcpus, demand.sharedVcpus),
    memoryMiB: beyond(holding.memoryMiB, demand.memoryMiB),
    hugepages: hugepages && {
      ...hugepages,
      count: beyond(holding[hugepages.size], hugepages.count),
    },
    diskMiB: Math.max(
      leastDiskMiB,
      beyond(diskMiBOf(shapes, demand.fleet.imageMiB), demand.diskMiB),
    ),
    interfaces,
    bmcNetwork: undefined,
    vfs: vfNeedsOf(interfaces.map(({ network }) => network.spec)),
    features: featuresOf({ shape: to, interfaces }),
    claimBytes: movesClaims ? demand.claimBytes : 0,
  };

  const granted: Refit['granted'] = (grant, generation) => {
    if (!movesClaims) return { ...machine, shape: demand.shapeKey };
    const { cpus, threadsPerCore, ...unpinned } = machine;
    const repinned = demand.dedicatedCpus > 0 && pinning([...ownCores, ...grant.cores], to.vcpus);
    const added = placedInterfaces(grant);
    return {
      ...(keepsCpus ? machine : { ...unpinned, ...repinned }),
      shape: demand.shapeKey,
      interfaces: to.interfaces.flatMap(
        ({ name, network }) => own(name, network) ?? added.filter((nic) => nic.name === name),
      ),
      held: heldAfter(machine, generation),
    };
  };
  return { extra, granted };
}

const beyond = (held: number, wanted: number): number => Math.max(0, wanted - held);

/** The parts of a shape that take something of a cell or a network. */
function claimedBy({ vcpus, cpuPolicy, memory, hugepages, interfaces }: Shape) {
  return { vcpus, cpuPolicy, memoryMiB: mebibytes(memory), hugepages, interfaces };
}

/**
 * Returns as many of the machine's own cores as it needs and may keep. The present ones come first,
 * in vCPU order.
 */
function reusableCores({ machine, demand, cores = [] }: ResizeCandidate): Core[] {
  const reused = new Set<Core>();
  let threads = 0;
  for (const cpu of claimsOf(machine).flatMap(({ cpus = [] }) => cpus)) {
    if (threads >= demand.dedicatedCpus) break;
    const core = cores.find((threads) => threads.includes(cpu));
    if (!core || reused.has(core) || touches(core, demand.fleet.excludedCpus)) continue;
    reused.add(core);
    threads += core.length;
  }
  return [...reused];
}

/** Claims that are held twice are listed once, so changing back and forth does not grow the list. */
function heldAfter(machine: PlacedMachine, generation: number): PlacedMachine['held'] {
  const { shape, cpus, threadsPerCore, interfaces, held = [] } = machine;
  const former: Claims = { shape, ...(cpus && { cpus, threadsPerCore }), interfaces };
  const earlier = held.filter(({ generation, ...claims }) => !same(claims, former));
  return [...earlier, { ...former, generation }];
}
