import { type Cell, formatMebibytes, type Host, type HugepageSize } from '@softmetal/contracts';
import type { Demand, WantedFleet } from '../demand/demand';
import { type Holding, overheadOf } from '../demand/footprint';
import { counted, type FitFailure, isFitFailure, type UnplacedReason } from './fit-failure';
import { type Pool, roomIn, ROUNDING, spareThreads, without, yieldCore } from './shared-pools';

export type Core = readonly number[];

/** The cores that a machine is granted. A shared machine gets none. */
export interface CellGrant {
  cores: Core[];
}

/** What is left of one cell's CPUs and memory: the total, less others' and what is assigned. */
export class CellCapacity {
  readonly id: number;
  private freeMemoryMiB: number;
  private readonly freePages: Record<HugepageSize, number>;
  /** Cores that may be dedicated: widest first, then isolated ones, then by ID. */
  private freeCores: readonly Core[];
  /** The cores that shared machines may run on, except for the threads in `reserved`. */
  private shareable: readonly Core[];
  /** Threads that others are pinned to, and isolated ones, over which Linux balances no load. */
  private readonly reserved: ReadonlySet<number>;
  private readonly hasIsolatedCpus: boolean;
  private readonly pools = new Map<string, Pool>();

  constructor(
    cell: Cell,
    private readonly host: Host,
    dedicated: ReadonlySet<number>,
  ) {
    const { others } = host;
    this.id = cell.id;
    this.freeMemoryMiB = cell.memoryMiB;
    this.freePages = { '2Mi': 0, '1Gi': 0, ...cell.hugepages };
    for (const { memoryMiB, hugepages } of others.cells.filter(({ id }) => id === cell.id)) {
      this.freeMemoryMiB -= memoryMiB;
      this.freePages['2Mi'] -= hugepages?.['2Mi'] ?? 0;
      this.freePages['1Gi'] -= hugepages?.['1Gi'] ?? 0;
    }
    const [pinned, isolated] = [new Set(others.cpus), new Set(cell.isolatedCpus)];
    const rank = (core: Core) => (touches(core, isolated) ? 0 : 1);
    this.hasIsolatedCpus = isolated.size > 0;
    this.reserved = new Set([...pinned, ...isolated]);
    this.shareable = untouched(cell.cores, dedicated);
    this.freeCores = untouched(this.shareable, pinned).toSorted(
      (a, b) => b.length - a.length || rank(a) - rank(b) || Math.min(...a) - Math.min(...b),
    );
  }

  get hasHugepages(): boolean {
    return this.freePages['2Mi'] > 0 || this.freePages['1Gi'] > 0;
  }

  /**
   * Returns the free cores and memory of the kinds that the demand uses. Smaller numbers mean a
   * tighter fit.
   */
  slack({ dedicatedCpus, hugepages }: Demand): [cores: number, memory: number] {
    return [
      dedicatedCpus > 0 ? this.freeCores.length : 0,
      hugepages ? this.freePages[hugepages.size] : this.freeMemoryMiB,
    ];
  }

  /** An estimate of what the fleet's dedicated machines could take. */
  room(fleet: WantedFleet): { cores: number; threadsPerCore: number; memoryMiB: number } {
    const cores = untouched(this.freeCores, fleet.excludedCpus);
    const threadsPerCore = cores[0]?.length ?? 1;
    return { cores: cores.length, threadsPerCore, memoryMiB: this.freeMemoryMiB };
  }

  sharedCpus(fleet: WantedFleet): number[] {
    return this.shareable
      .flat()
      .filter((cpu) => !this.reserved.has(cpu) && !fleet.excludedCpus.has(cpu))
      .sort((a, b) => a - b);
  }

  /** How many more threads the fleet's pool would need to carry its load, and other fleets'. */
  sharedShortfall(fleet: WantedFleet): number {
    const pool = this.poolOf(fleet);
    const spare = spareThreads(pool, [...new Set([pool, ...this.pools.values()])]);
    return Math.max(0, Math.ceil(-spare - ROUNDING));
  }

  fit(demand: Demand): CellGrant | FitFailure {
    const cpus = demand.dedicatedCpus > 0 ? this.fitCores(demand) : this.fitShared(demand);
    return isFitFailure(cpus) ? cpus : (this.memoryFailure(demand) ?? cpus);
  }

  take(demand: Demand, { cores }: CellGrant): void {
    const { fleet, sharedVcpus, memoryMiB, hugepages } = demand;
    this.freeMemoryMiB -= memoryMiB + this.addedOverheadMiB(demand);
    if (hugepages) this.freePages[hugepages.size] -= hugepages.count;
    if (sharedVcpus > 0) this.holdShared(fleet, sharedVcpus);
    if (cores.length === 0) return;
    const isLeft = (core: Core) => !cores.includes(core);
    this.freeCores = this.freeCores.filter(isLeft);
    this.shareable = this.shareable.filter(isLeft);
    for (const [key, pool] of this.pools) this.pools.set(key, without(pool, cores.flat()));
  }

  holdMemory(holding: Holding, overheadMiB: number): void {
    this.freeMemoryMiB -= holding.memoryMiB + overheadMiB;
    this.freePages['2Mi'] -= holding['2Mi'];
    this.freePages['1Gi'] -= holding['1Gi'];
  }

  holdShared(fleet: WantedFleet, vcpus: number): void {
    const pool = this.poolOf(fleet);
    pool.load += vcpus / fleet.spec.cpuOvercommit;
    this.pools.set(poolKey(fleet), pool);
  }

  /** Holds a pool that may not shrink: none of its cores is ever dedicated. */
  holdFixedPool(fleetKey: string, pool: Pool): void {
    this.freeCores = untouched(this.freeCores, pool.cpus);
    if (pool.load > 0) this.pools.set(fleetKey, pool);
  }

  private poolOf(fleet: WantedFleet): Pool {
    return this.pools.get(poolKey(fleet)) ?? { cpus: new Set(this.sharedCpus(fleet)), load: 0 };
  }

  private fitCores({ fleet, dedicatedCpus: vcpus }: Demand): CellGrant | FitFailure {
    const cores: Core[] = [];
    let pools: readonly Pool[] = [...this.pools.values()];
    let threads = 0;
    for (const core of this.freeCores) {
      const shrunk = !touches(core, fleet.excludedCpus) && yieldCore(pools, core);
      if (!shrunk) continue;
      pools = shrunk;
      cores.push(core);
      threads += core.length;
      if (threads >= vcpus) return { cores };
    }
    return this.lacks('InsufficientCpu', counted(vcpus, 'dedicated CPU'), threads);
  }

  private fitShared({ fleet, sharedVcpus: vcpus }: Demand): CellGrant | FitFailure {
    const { cpuOvercommit } = fleet.spec;
    const pool = this.poolOf(fleet);
    const room = roomIn(pool, [...new Set([pool, ...this.pools.values()])]);
    const free = Math.floor(room * cpuOvercommit + ROUNDING);
    if (free >= vcpus) return { cores: [] };
    const what = `${counted(vcpus, 'shared vCPU')} (${cpuOvercommit} per host thread)`;
    const remark = this.hasIsolatedCpus ? 'not counting its isolated CPUs' : undefined;
    return { ...this.lacks('InsufficientCpu', what, free), remark };
  }

  private addedOverheadMiB({ shape, heldShapes = [] }: Demand): number {
    if (!this.host.overheadMiB) return 0;
    return Math.max(0, overheadOf([shape], this.host) - overheadOf(heldShapes, this.host));
  }

  private memoryFailure(demand: Demand): FitFailure | undefined {
    const { memoryMiB, hugepages } = demand;
    const freePages = hugepages ? Math.max(0, this.freePages[hugepages.size]) : 0;
    if (hugepages && freePages < hugepages.count) {
      const what = `${counted(hugepages.count, 'hugepage')} of ${hugepages.size}`;
      return this.lacks('InsufficientHugepages', what, freePages);
    }
    const free = Math.max(0, this.freeMemoryMiB);
    const overheadMiB = this.addedOverheadMiB(demand);
    if (free >= memoryMiB + overheadMiB) return undefined;
    const what = [
      ...(memoryMiB > 0 ? [`${formatMebibytes(memoryMiB)} of memory`] : []),
      ...(overheadMiB > 0 ? [`${formatMebibytes(overheadMiB)} for QEMU`] : []),
    ];
    return this.lacks('InsufficientMemory', what.join(' and '), free, formatMebibytes(free));
  }

  private lacks(
    reason: UnplacedReason,
    what: string,
    free: number,
    text = String(free),
  ): FitFailure {
    return { reason, needs: `${what} in one cell`, found: { cell: this.id, free, text } };
  }
}

/** Fleets that exclude the same CPUs share a pool. */
const poolKey = (fleet: WantedFleet): string => fleet.spec.cpuExclude ?? '';

export const touches = (core: Core, cpus: ReadonlySet<number>): boolean =>
  cpus.size > 0 && core.some((cpu) => cpus.has(cpu));

const untouched = (cores: readonly Core[], cpus: ReadonlySet<number>): readonly Core[] =>
  cpus.size > 0 ? cores.filter((core) => !touches(core, cpus)) : cores;

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/**
 * Lists the CPUs core by core, and finds the largest number of threads per guest core that matches
 * them all.
 */
export function pinning(cores: Core[], vcpus: number): { cpus: number[]; threadsPerCore: number } {
  const cpus: number[] = [];
  let threadsPerCore = 0;
  for (const core of cores) {
    const used = core.slice(0, vcpus - cpus.length);
    cpus.push(...used);
    threadsPerCore = gcd(threadsPerCore, used.length);
  }
  return { cpus, threadsPerCore };
}
