/** 100,000 machines on 5,000 simulated hosts, beside a tenth of both. */
import type { Benchmark } from '../figure';
import { insist, inTurns, memoryMiB, timeMs } from '../measure';
import { withSite } from '../simulator/site';

const MACHINES_PER_HOST = 20;

const rollOut = (hosts: number) => () =>
  withSite({ hosts, machines: hosts * MACHINES_PER_HOST }, async ({ upMs, processes, ready }) => {
    const scheduler = (await processes()).get('scheduler');
    insist(scheduler !== undefined, 'the scheduler runs');
    const peakMiB = await memoryMiB(scheduler, 'VmHWM');
    // `up` starts it again.
    process.kill(scheduler, 'SIGKILL');
    const restartMs = await timeMs(() => ready(hosts * MACHINES_PER_HOST));
    return { seconds: upMs / 1000, peakMiB, restartSeconds: restartMs / 1000 };
  });

export const dataCentre: Benchmark = async ({ runs }) => {
  const { small, big } = await inTurns(runs, { small: rollOut(500), big: rollOut(5000) });
  return [
    {
      work: '100,000 machines on 5,000 hosts, from `up` until all are Ready',
      unit: 's',
      samples: big.map(({ seconds }) => seconds),
      baseline: { name: 'a tenth of both', samples: small.map(({ seconds }) => seconds) },
      target: { of: 'ratio', atMost: 12 },
    },
    {
      work: "The scheduler's peak RSS",
      unit: 'MiB',
      samples: big.map(({ peakMiB }) => peakMiB),
      target: { of: 'value', atMost: 1536 },
    },
    {
      work: "The scheduler's death until its successor says that all are Ready",
      unit: 's',
      samples: big.map(({ restartSeconds }) => restartSeconds),
      target: { of: 'value', atMost: 30 },
    },
  ];
};
