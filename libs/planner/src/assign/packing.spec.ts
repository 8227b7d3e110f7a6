import fc from 'fast-check';
import { dedicated, host, planned, record } from '../world.fixture';

const between = (min, max) => fc.integer({ min, max });
const total = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** One set for each size, in the order in which the sizes first appear. */
function fleetOf(machines) {
  const sets = new Map();
  for (const { cores, memoryGiB } of machines) {
    const name = `c${cores}m${memoryGiB}`;
    const replicas = (sets.get(name)?.replicas ?? 0) + 1;
    sets.set(name, dedicated(name, 2 * cores, { memory: `${memoryGiB}Gi`, replicas }));
  }
  return record('lab', [...sets.values()]);
}

/** Cuts every cell into machines of 1 to 8 cores. Its memory is just what they need. */
function exactlyFitting(seed, gibPerCore) {
  const cuts = fc.array(fc.tuple(between(1, 8), fc.constantFrom(...gibPerCore)), {
    minLength: 32,
    maxLength: 32,
  });
  const hostOf = fc.tuple(fc.constantFrom(8, 12, 16, 24, 32), cuts, cuts);
  const machines = [];
  const hosts = fc
    .sample(hostOf, { seed, numRuns: 20, unbiased: true })
    .map(([cores, ...cells], i) => {
      const made = host(`hv${i}`, { cells: 2, cores });
      cells.forEach((cuts, id) => {
        let [left, memoryMiB] = [cores, 0];
        for (const [size, ratio] of cuts) {
          const taken = Math.min(size, left);
          if (taken > 0) machines.push({ cores: taken, memoryGiB: taken * ratio });
          left -= taken;
          memoryMiB += taken * ratio * 1024;
        }
        made.cells[id].memoryMiB = memoryMiB;
      });
      return made;
    });
  return { hosts, machines };
}

test.each([[[4]], [[2, 4, 8]]])(
  '98%% of an exactly fitting demand is placed, at %j GiB per core',
  (gibPerCore) => {
    const runs = Array.from({ length: 10 }, (_, seed) => {
      const { hosts, machines } = exactlyFitting(seed, gibPerCore);
      return { asked: machines, placed: planned(hosts, fleetOf(machines)).machines };
    });
    const [asked, placed] = [runs.flatMap((run) => run.asked), runs.flatMap((run) => run.placed)];
    const ofCpus =
      total(placed.map(({ cpus }) => cpus.length)) / total(asked.map(({ cores }) => 2 * cores));
    expect(placed.length / asked.length).toBeGreaterThanOrEqual(0.98);
    expect(ofCpus).toBeGreaterThanOrEqual(0.98);
  },
);

test('a fleet fits if it would in file order, in the first cell with room', () => {
  const size = fc.record({ cores: between(1, 5), memoryGiB: between(1, 10) });
  fc.assert(
    fc.property(
      fc.uniqueArray(size, { minLength: 12, maxLength: 16, selector: JSON.stringify }),
      (sizes) => {
        const free = Array.from({ length: 4 }, () => ({ cores: 8, memoryGiB: 16 }));
        const fitting = sizes.filter(({ cores, memoryGiB }) => {
          const cell = free.find((cell) => cell.cores >= cores && cell.memoryGiB >= memoryGiB);
          if (cell)
            Object.assign(cell, {
              cores: cell.cores - cores,
              memoryGiB: cell.memoryGiB - memoryGiB,
            });
          return cell;
        });
        const hosts = ['hv1', 'hv2'].map((name) => host(name, { cells: 2, cores: 8 }));
        expect(planned(hosts, fleetOf(fitting)).unplaced).toEqual([]);
      },
    ),
    { seed: 4, numRuns: 150 },
  );
});
