/** One more machine for a big fleet, and for a small one. */
import { type Benchmark, median } from '../figure';
import { inTurns, timeMs } from '../measure';
import { type Site, withSite } from './site';

const MACHINES_PER_HOST = 10;
/** Not measured. Without them, only the big site's scheduler would run compiled code. */
const WARM_UP_STEPS = 20;
const STEPS_PER_RUN = 9;

/** Fills the site, and gives a function that measures one run on it. */
async function prepared({ agents, scaleTo, ready }: Site): Promise<() => Promise<number>> {
  let replicas = agents.length * MACHINES_PER_HOST;
  async function medianStepMs(steps: number): Promise<number> {
    const samples = [];
    while (samples.length < steps) {
      await ready(replicas);
      samples.push(await timeMs(() => scaleTo(++replicas)));
    }
    await ready(replicas);
    return median(samples) ?? NaN;
  }
  await scaleTo(replicas);
  await medianStepMs(WARM_UP_STEPS);
  return () => medianStepMs(STEPS_PER_RUN);
}

export const oneMore: Benchmark = ({ runs }) =>
  withSite(10, (small) =>
    withSite(1000, async (big) => {
      const samples = await inTurns(runs, {
        small: await prepared(small),
        big: await prepared(big),
      });
      return [
        {
          work: '10,000 machines, 1,000 simulated agents: one more, until its agent has it',
          unit: 'ms',
          samples: samples.big,
          baseline: { name: '100 machines, 10 simulated agents', samples: samples.small },
          target: { of: 'ratio', atMost: 3 },
        },
      ];
    }),
  );
