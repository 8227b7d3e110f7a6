import type { Benchmark, Figure } from '../figure';
import { insist, inTurns } from '../measure';
import { hostOf, range } from './inputs';
import { novaTimeMs } from './nova';
import { type Format, type Outcome, type Prepare, type Problem, withPlans } from './run-plan';

const FORMATS = ['yaml', 'json'] as const;
const HOSTS = 1000;
const MACHINES_PER_HOST = 10;
const CELL = { cores: 24, memoryGiB: 128 };
const MACHINE = { cores: 4, memoryGiB: 16 };

const problemOf = (hostCount: number): Problem => ({
  hosts: range(hostCount).map((index) => hostOf(index, [CELL, CELL])),
  sets: [{ name: 'worker', replicas: hostCount * MACHINES_PER_HOST, ...MACHINE }],
});

async function placingAll(prepare: Prepare, hostCount: number, format: Format) {
  const run = await prepare(problemOf(hostCount), format);
  return async (): Promise<Outcome> => {
    const outcome = await run();
    insist(outcome.placed.machines === hostCount * MACHINES_PER_HOST, 'every machine is placed');
    return outcome;
  };
}

export const planSpeed: Benchmark = ({ runs }) =>
  withPlans(async (prepare) => {
    const yaml = await placingAll(prepare, HOSTS, 'yaml');
    const json = await placingAll(prepare, HOSTS, 'json');
    const timesMs = await inTurns(runs, {
      yaml: async () => (await yaml()).timeMs,
      json: async () => (await json()).timeMs,
      nova: () => novaTimeMs(problemOf(HOSTS)),
    });
    const rate = (timeMs: number) => (HOSTS * MACHINES_PER_HOST * 1000) / timeMs;
    return FORMATS.map((format) => ({
      work: `\`plan\` of 10,000 dedicated machines on 1,000 hosts (${format.toUpperCase()}), whole process`,
      unit: 'machines/s',
      samples: timesMs[format].map(rate),
      baseline: { name: "Nova's NUMA fit and claim, host given", samples: timesMs.nova.map(rate) },
      target: { of: 'ratio', atLeast: 25 },
    }));
  });

export const planScale: Benchmark = ({ runs }) =>
  withPlans(async (prepare) => {
    const { small, large } = await inTurns(runs, {
      small: await placingAll(prepare, HOSTS, 'yaml'),
      large: await placingAll(prepare, 10 * HOSTS, 'yaml'),
    });
    const figure = (what: string, unit: string, field: 'timeMs' | 'peakMiB'): Figure => ({
      work: `\`plan\` of 100,000 machines on 10,000 hosts (YAML): ${what}`,
      unit,
      samples: large.map((outcome) => outcome[field]),
      baseline: { name: 'a tenth of both', samples: small.map((outcome) => outcome[field]) },
      target: { of: 'ratio', atMost: 12 },
    });
    return [figure('time', 'ms', 'timeMs'), figure('peak memory', 'MiB', 'peakMiB')];
  });
