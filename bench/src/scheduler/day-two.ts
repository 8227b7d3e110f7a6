/** One more machine for a big fleet, and for a small one. */
import { type Benchmark, median } from '../figure';
import { withSite } from '../simulator/site';

const MACHINES_PER_HOST = 10;
/** Not measured. Without them, only the big site's scheduler would run compiled code. */
const WARM_UP_STEPS = 20;
const STEPS_PER_RUN = 9;

const samplesOn = (hosts: number, runs: number): Promise<number[]> =>
  withSite({ hosts, machines: hosts * MACHINES_PER_HOST }, async ({ scaleTo, ready }) => {
    let replicas = hosts * MACHINES_PER_HOST;
    async function medianStepMs(steps: number): Promise<number> {
      const stepsMs = [];
      while (stepsMs.length < steps) {
        await ready(replicas);
        stepsMs.push(await scaleTo(++replicas, 1));
      }
      return median(stepsMs) ?? NaN;
    }
    await medianStepMs(WARM_UP_STEPS);
    const samples = [];
    while (samples.length < runs) samples.push(await medianStepMs(STEPS_PER_RUN));
    return samples;
  });

export const oneMore: Benchmark = async ({ runs }) => [
  {
    work: '10,000 machines, 1,000 simulated hosts: one more, until its agent has it',
    unit: 'ms',
    samples: await samplesOn(1000, runs),
    baseline: { name: '100 machines, 10 simulated hosts', samples: await samplesOn(10, runs) },
    target: { of: 'ratio', atMost: 3 },
  },
];
