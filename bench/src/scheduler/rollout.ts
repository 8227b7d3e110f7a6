/** 10,000 machines for 1,000 simulated agents, from the apply until all are Ready and listed. */
import type { Bus } from '@softmetal/bus';
import type { Benchmark } from '../figure';
import { insist, timeMs } from '../measure';
import { type Site, withSite } from './site';

const HOSTS = 1000;
const MACHINES = 10_000;

/** To a stream on disk that nobody reads, each after the one before has been acknowledged. */
async function serialPublishesMs({ manager, connection }: Bus, messages: Uint8Array[]) {
  await manager.streams.add({ name: 'BASELINE', subjects: ['baseline.>'] });
  const jetStream = connection.jetstream();
  const tookMs = await timeMs(async () => {
    for (const [i, message] of messages.entries())
      await jetStream.publish(`baseline.${i}`, message);
  });
  const { state } = await manager.streams.info('BASELINE');
  insist(state.messages === HOSTS, 'the baseline stored a message for each host');
  return tookMs;
}

async function eventCount({ manager }: Bus, name: string): Promise<number> {
  const subject = `softmetal.event.${name}`;
  const { state } = await manager.streams.info('SOFTMETAL_EVENTS', { subjects_filter: subject });
  return state.subjects?.[subject] ?? 0;
}

async function rollOut({ bus, agents, scaleTo, ready, run, schedulerPeakMiB }: Site) {
  const placedMs = await timeMs(() => scaleTo(MACHINES));
  const readyMs = placedMs + (await timeMs(() => ready(MACHINES)));
  for (const name of ['machine.placed', 'machine.ready']) {
    insist((await eventCount(bus, name)) === MACHINES, `each machine had one ${name}`);
  }
  const listMs = await timeMs(async () => {
    const lines = (await run('get', 'machines')).split('\n');
    insist(lines.filter((line) => line.includes(' Ready ')).length === MACHINES, 'all are listed');
  });
  const messages = agents.flatMap(({ message }) => message ?? []);
  const baselineMs = await serialPublishesMs(bus, messages);
  return { placedMs, readyMs, listMs, baselineMs, peakMiB: await schedulerPeakMiB() };
}

export const rollout: Benchmark = async ({ runs }) => {
  const results: Awaited<ReturnType<typeof rollOut>>[] = [];
  while (results.length < runs) results.push(await withSite(HOSTS, rollOut));
  const of = (field: keyof (typeof results)[number]) => results.map((result) => result[field]);
  return [
    {
      work: '10,000 machines, 1,000 simulated agents: apply until each has its placement',
      unit: 'ms',
      samples: of('placedMs'),
      baseline: { name: 'the same messages as serial acked publishes', samples: of('baselineMs') },
      target: { of: 'ratio', atMost: 3 },
    },
    {
      work: '10,000 machines, 1,000 simulated agents: apply until Ready, with all events stored',
      unit: 'ms',
      samples: of('readyMs'),
    },
    {
      work: '10,000 machines, 1,000 simulated agents: `get machines`',
      unit: 'ms',
      samples: of('listMs'),
    },
    {
      work: "10,000 machines, 1,000 simulated agents: the scheduler's peak memory (RSS)",
      unit: 'MiB',
      samples: of('peakMiB'),
      target: { of: 'value', atMost: 512 },
    },
  ];
};
