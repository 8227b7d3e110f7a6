import fc from 'fast-check';
import type { Benchmark } from '../figure';
import { hostOf, range, type SetOfSize, type Size } from './inputs';
import { type Outcome, withPlans } from './run-plan';

const HOSTS = 200;
const CORES_PER_CELL = [8, 12, 16, 24, 32];
const MOST_CORES_PER_MACHINE = 8;
const GIB_PER_CORE = [2, 4, 8];

const total = (sizes: Size[]): Size => ({
  cores: sizes.reduce((sum, { cores }) => sum + cores, 0),
  memoryGiB: sizes.reduce((sum, { memoryGiB }) => sum + memoryGiB, 0),
});

/** Machines that have `cores` between them. */
function cutsOf(cores: number): fc.Arbitrary<Size[]> {
  if (cores === 0) return fc.constant([]);
  return fc
    .tuple(fc.integer({ min: 1, max: MOST_CORES_PER_MACHINE }), fc.constantFrom(...GIB_PER_CORE))
    .chain(([wanted, ratio]) => {
      const taken = Math.min(wanted, cores);
      const machine = { cores: taken, memoryGiB: taken * ratio };
      return cutsOf(cores - taken).map((rest) => [machine, ...rest]);
    });
}

/** Each cell is as big as the machines that it was cut into. The sets come in random order. */
function exactlyFitting(seed: number): { hosts: Size[][]; sets: SetOfSize[] } {
  const host = fc
    .constantFrom(...CORES_PER_CELL)
    .chain((cores) => fc.tuple(cutsOf(cores), cutsOf(cores)));
  const hosts = fc.sample(host, { seed, numRuns: HOSTS, unbiased: true });
  const sets = new Map<string, SetOfSize>();
  for (const size of hosts.flat(2)) {
    const name = `c${size.cores}m${size.memoryGiB}`;
    sets.set(name, { name, replicas: (sets.get(name)?.replicas ?? 0) + 1, ...size });
  }
  const orders = fc.shuffledSubarray([...sets.values()], { minLength: sets.size });
  return {
    hosts: hosts.map((cells) => cells.map(total)),
    sets: fc.sample(orders, { seed, numRuns: 1, unbiased: true }).flat(),
  };
}

const machinesOf = (sets: SetOfSize[]): Size[] =>
  sets.flatMap((set) => range(set.replicas).map(() => set));

const amountOf = (machines: Size[]): Outcome['placed'] => ({
  machines: machines.length,
  cores: total(machines).cores,
});

function firstFit(machines: Size[], cells: Size[]): Size[] {
  const free = cells.map((cell) => ({ ...cell }));
  return machines.filter(({ cores, memoryGiB }) => {
    const cell = free.find((room) => room.cores >= cores && room.memoryGiB >= memoryGiB);
    if (!cell) return false;
    cell.cores -= cores;
    cell.memoryGiB -= memoryGiB;
    return true;
  });
}

/** Each run has its number for a seed. */
export const packing: Benchmark = ({ runs }) =>
  withPlans(async (prepare) => {
    const results: Record<'asked' | 'ours' | 'theirs', Outcome['placed']>[] = [];
    for (const seed of range(runs)) {
      const { hosts, sets } = exactlyFitting(seed);
      const run = await prepare({ hosts: hosts.map((cells, i) => hostOf(i, cells)), sets }, 'yaml');
      results.push({
        asked: amountOf(machinesOf(sets)),
        ours: (await run()).placed,
        theirs: amountOf(firstFit(machinesOf(sets), hosts.flat())),
      });
    }
    // Counting machines alone would reward leaving the big ones out.
    return (['machines', 'cores'] as const).map((what) => {
      const shares = (whose: 'ours' | 'theirs') =>
        results.map((result) => (100 * result[whose][what]) / result.asked[what]);
      return {
        work: `Packing: share of a random, exactly fitting demand that is placed, in ${what}`,
        unit: '%',
        samples: shares('ours'),
        baseline: { name: 'first cell that fits, in file order', samples: shares('theirs') },
        target: { of: 'value', atLeast: 98 },
      };
    });
  });
