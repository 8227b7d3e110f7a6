/** 10,000 machines for 1,000 simulated hosts, from the apply until all are Ready and listed. */
import type { Bus } from '@softmetal/bus';
import { subjects } from '@softmetal/contracts';
import type { Benchmark, Figure } from '../figure';
import { insist, memoryMiB, timeMs } from '../measure';
import { type Site, withSite } from '../simulator/site';

const HOSTS = 1000;
const MACHINES = 10_000;

/** The baseline: the same placements, each after the last was acknowledged, to a stream that nobody reads. */
async function storingMs({ manager, connection }: Bus): Promise<number> {
  const messages: { subject: string; data: Uint8Array }[] = [];
  for (let host = 0; host < HOSTS; host++) {
    const query = { last_by_subj: subjects.placement(`sim-${host}`) };
    messages.push(await manager.streams.getMessage('SOFTMETAL_STATE', query));
  }
  await manager.streams.add({ name: 'BASELINE', subjects: ['baseline.>'] });
  const jetStream = connection.jetstream();
  return timeMs(async () => {
    for (const { subject, data } of messages) await jetStream.publish(`baseline.${subject}`, data);
  });
}

async function eventCount({ manager }: Bus, name: string): Promise<number> {
  const subject = `softmetal.event.${name}`;
  const { state } = await manager.streams.info('SOFTMETAL_EVENTS', { subjects_filter: subject });
  return state.subjects?.[subject] ?? 0;
}

async function rollOut(site: Site) {
  const { client, run } = site;
  let placedMs = 0;
  const readyMs = await timeMs(async () => {
    placedMs = await site.scaleTo(MACHINES, HOSTS);
    await site.ready(MACHINES);
  });
  const machinesMs = await timeMs(async () => {
    const lines = (await run('get', 'machines')).split('\n');
    insist(lines.filter((line) => line.includes(' Ready ')).length === MACHINES, 'all are listed');
  });
  for (const name of ['machine.placed', 'machine.ready']) {
    insist((await eventCount(client.bus, name)) === MACHINES, `each machine had one ${name}`);
  }
  const fleetsMs = await timeMs(async () => {
    insist(/bench +Ready/.test(await run('get', 'fleets')), 'the fleet is listed');
  });
  const storedMs = await storingMs(client.bus);
  const scheduler = (await site.processes()).get('scheduler');
  insist(scheduler !== undefined, 'the scheduler runs');
  const peakMiB = await memoryMiB(scheduler, 'VmHWM');
  return { placedMs, readyMs, machinesMs, fleetsMs, storedMs, peakMiB };
}

type Result = Awaited<ReturnType<typeof rollOut>>;

export const rollout: Benchmark = async ({ runs }) => {
  const results: Result[] = [];
  while (results.length < runs) results.push(await withSite({ hosts: HOSTS }, rollOut));
  const samplesOf = (field: keyof Result): number[] => results.map((result) => result[field]);
  const figure = (work: string, field: keyof Result): Figure => ({
    work: `10,000 machines, 1,000 simulated hosts: ${work}`,
    unit: 'ms',
    samples: samplesOf(field),
  });
  return [
    {
      ...figure('apply until each agent has its placement', 'placedMs'),
      baseline: { name: 'as many serial acked publishes', samples: samplesOf('storedMs') },
      target: { of: 'ratio', atMost: 3 },
    },
    {
      ...figure("the scheduler's peak RSS", 'peakMiB'),
      unit: 'MiB',
      target: { of: 'value', atMost: 512 },
    },
    figure('apply until Ready, self-tests included', 'readyMs'),
    figure('`get machines`', 'machinesMs'),
    figure('`get fleets`', 'fleetsMs'),
  ];
};
