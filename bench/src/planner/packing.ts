import { createHash } from 'node:crypto';
import type { Benchmark } from '../figure';
import { hostOf, machinesOf, range, type SetOfSize, type Size } from './inputs';
import { type Outcome, withPlans } from './run-plan';

const HOSTS = 200;
const CORES_PER_CELL = [8, 12, 16, 24, 32];
const MOST_CORES_PER_MACHINE = 8;
const GIB_PER_CORE = [2, 4, 8];

const total = (sizes: Size[]): Size => ({
  cores: sizes.reduce((sum, { cores }) => sum + cores, 0),
  memoryGiB: sizes.reduce((sum, { memoryGiB }) => sum + memoryGiB, 0),
});

/** Gives numbers below `bound`, always the same for one seed. */
function seeded(seed: number): (bound: number) => number {
  let draws = 0;
  return (bound) =>
    createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
}

/** Each cell is as big as the machines that it was cut into. The sets come in random order. */
function exactlyFitting(seed: number): { hosts: Size[][]; sets: SetOfSize[] } {
  const below = seeded(seed);
  const oneOf = (choices: number[]) => choices[below(choices.length)] ?? 0;
  const cut = (left: number): Size[] => {
    if (left === 0) return [];
    const cores = Math.min(left, 1 + below(MOST_CORES_PER_MACHINE));
    return [{ cores, memoryGiB: cores * oneOf(GIB_PER_CORE) }, ...cut(left - cores)];
  };
  const hosts = range(HOSTS)
    .map(() => oneOf(CORES_PER_CELL))
    .map((cores) => [cut(cores), cut(cores)]);

  const sets = new Map<string, SetOfSize>();
  for (const size of hosts.flat(2)) {
    const name = `c${size.cores}m${size.memoryGiB}`;
    sets.set(name, { name, replicas: (sets.get(name)?.replicas ?? 0) + 1, ...size });
  }
  const shuffled: SetOfSize[] = [];
  for (const set of sets.values()) shuffled.splice(below(shuffled.length + 1), 0, set);
  return { hosts: hosts.map((cells) => cells.map(total)), sets: shuffled };
}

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
