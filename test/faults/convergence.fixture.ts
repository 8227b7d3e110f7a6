/** What the scheduler and Kubernetes must say once all work is done. */
import { until } from './lab.fixture';

export const untilCommandsHandled = (lab) =>
  until(async () => {
    const waiting = [];
    for await (const { seq, subject } of lab.messages('SOFTMETAL_COMMANDS'))
      waiting.push(`${seq}: ${subject}`);
    expect(waiting).toEqual([]);
  });

/** The scheduler has the model's fleets and no other, and calls each Ready. */
export async function expectReady(lab, work) {
  const { items } = await lab.ask('fleets.list');
  const states = items.map(({ metadata, status }) => [
    metadata.name,
    status.message ?? status.phase,
  ]);
  expect(Object.fromEntries(states)).toEqual(
    Object.fromEntries(work.manifests().map(({ metadata }) => [metadata.name, 'Ready'])),
  );
}

export async function expectOnNodes(lab, domains) {
  const { items } = (await lab.kubernetes.request('GET', '/api/v1/nodes')).body;
  const listed = items.flatMap(({ metadata }) =>
    JSON.parse(metadata.annotations['softmetal.dev/machines']),
  );
  expect(listed.map(({ uuid }) => uuid).sort()).toEqual(domains.map(({ uuid }) => uuid).sort());
}
