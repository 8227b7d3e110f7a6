/** Asking for one machine, and adding one, in a big fleet and in a small one. */
import { type Benchmark, type Figure, median } from '../figure';
import { insist, inTurns, timeMs } from '../measure';
import { fleetOf, type Site, withSite } from '../simulator/site';

const MACHINES_PER_HOST = 10;
/** Not measured. Without them, only the big site's scheduler would run compiled code. */
const WARM_UP_STEPS = 20;
const STEPS_PER_RUN = 9;

const getOneMs = ({ run }: Site): Promise<number> =>
  timeMs(async () =>
    insist((await run('get', 'machine', 'bench-worker-7')).includes(' Ready '), 'it is listed'),
  );

/** Asks again and again while the fleet grows by half. */
async function getDuringRolloutMs(site: Site, replicas: number): Promise<number[]> {
  const done = new AbortController();
  const rollout = site.client
    .call('fleet.apply', fleetOf(replicas))
    .then(() => site.ready(replicas))
    .finally(() => done.abort());
  const samples = [];
  while (!done.signal.aborted) samples.push(await getOneMs(site));
  await rollout;
  return samples;
}

const samplesOn = (hosts: number, runs: number) => {
  let replicas = hosts * MACHINES_PER_HOST;
  // Spare hosts take what the small fleet grows by.
  return withSite({ hosts: Math.max(hosts, 10), machines: replicas }, async (site) => {
    const idle = await inTurns(runs, {
      get: () => getOneMs(site),
      wait: async () => {
        const file = await site.fleetFile(++replicas);
        return timeMs(() => site.run('apply', '-f', file, '--wait'));
      },
    });
    async function medianStepMs(steps: number): Promise<number> {
      const stepsMs = [];
      while (stepsMs.length < steps) {
        stepsMs.push(await site.scaleTo(++replicas, 1));
        await site.ready(replicas);
      }
      return median(stepsMs) ?? NaN;
    }
    await medianStepMs(WARM_UP_STEPS);
    const { placed } = await inTurns(runs, { placed: () => medianStepMs(STEPS_PER_RUN) });
    return { ...idle, placed, busy: await getDuringRolloutMs(site, Math.round(1.5 * replicas)) };
  });
};

export const dayTwo: Benchmark = async ({ runs }) => {
  const [big, small] = [await samplesOn(1000, runs), await samplesOn(1, runs)];
  const figure = (work: string, samples: number[], among10: number[], atMost: number): Figure => ({
    work,
    unit: 'ms',
    samples,
    baseline: { name: 'among 10', samples: among10 },
    target: { of: 'ratio', atMost },
  });
  return [
    figure('`get machine NAME` among 10,000', big.get, small.get, 1.5),
    figure('The same while 5,000 more roll out', big.busy, small.get, 1.5),
    figure('`apply --wait` of one more among 10,000', big.wait, small.wait, 1.5),
    figure('One more, until its agent has it', big.placed, small.placed, 3),
  ];
};
