import { join } from 'node:path';
import { execa } from 'execa';
import { eventually, repositoryRoot } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { redfish, startCluster } from './cluster.fixture';

let cluster, host;
beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
});
afterAll(() => cluster?.stop());

const lab = (replicas) =>
  fleet('lab', { machineSets: [smallSet({ replicas, selfTest: 'none', memory: '64Mi' })] });
const command = (name, id, data) =>
  JSON.stringify({ specversion: '1.0', id, source: '/ci', type: `dev.softmetal.${name}`, data });
const send = (name, ...rest) =>
  cluster.client.jetstream().publish(`softmetal.command.${name}`, command(name, ...rest));
const ask = async (name, ...rest) =>
  (
    await cluster.client.request(`softmetal.api.${name}`, command(name, ...rest), {
      timeout: 60_000,
    })
  ).json().data;
const drained = () =>
  eventually(async () =>
    expect(await cluster.streamState('SOFTMETAL_COMMANDS')).toMatchObject({ messages: 0 }),
  );
const stored = async () =>
  (await cluster.run('events', '-o', 'json')).split('\n').filter(Boolean).map(JSON.parse);

test('the example publisher, with none of our code, takes a machine through its life', async () => {
  const { stdout } = await execa('node', [join(repositoryRoot, 'examples/publisher.mjs')], {
    env: { NATS_URL: cluster.nats.url },
  });
  expect(stdout.replaceAll('dev.softmetal.', '').split('\n')).toEqual([
    'machine.placed example-node-0',
    'machine.ready example-node-0',
    'fleet.ready example',
    'machine.powered example-node-0',
    'machine.removed example-node-0',
  ]);
  expect(await cluster.run('events')).toMatch(/Z +machine\.powered +example-node-0 +on hv1 +On\n/);
});

test('a command sent twice acts once, by either way and with others between', async () => {
  await send('fleet.apply', 'one', lab(1));
  await send('fleet.apply', 'two', lab(2));
  await send('fleet.apply', 'one', lab(1));
  await drained();
  expect(await ask('fleet.apply', 'one', lab(1))).toMatchObject({
    fleets: [{ result: 'created', generation: 1 }],
  });
  expect(await cluster.apply(lab(2), '--wait')).toMatch(/^fleet lab unchanged/);

  // A late copy of an apply that changed nothing must not undo the next one.
  const unchanged = { fleets: [{ result: 'unchanged' }] };
  expect(await ask('fleet.apply', 'same', lab(2))).toMatchObject(unchanged);
  await ask('fleet.apply', 'fewer', lab(1));
  expect(await ask('fleet.apply', 'same', lab(2))).toMatchObject(unchanged);
  expect(await ask('fleet.apply', 'still', lab(1))).toMatchObject(unchanged);

  const cycle = ['machine.power', 'cycle', { name: 'lab-node-0', action: 'cycle' }];
  expect(await Promise.all([ask(...cycle), ask(...cycle)])).toEqual([
    { power: 'On' },
    { power: 'On' },
  ]);
  // Even if the scheduler died before it could note the command.
  await (await cluster.client.jetstreamManager()).streams.purge('KV_softmetal-handled');
  await send(...cycle);
  await drained();
  expect(
    (await host.run('grep', ['-c', 'starting up', '/var/log/libvirt/qemu/lab-node-0.log'])).stdout,
  ).toBe('1');
  await cluster.run('power', 'lab-node-0', 'off');
});

test('a malformed command is rejected with its ID and the cause', async () => {
  await cluster.client.jetstream().publish('softmetal.command.fleet.delete', '{"id":"no-version"}');
  await send('machine.power', 'sideways', { name: 'lab-node-0', action: 'sideways' });
  await send('fleet.explode', 'unknown', {});
  await drained();
  expect(
    (await stored())
      .filter(({ type }) => type.endsWith('command.rejected'))
      .map(({ data }) => data),
  ).toMatchObject([
    { command: { id: 'no-version' }, message: expect.stringContaining('specversion') },
    { command: { id: 'sideways', source: '/ci' }, message: expect.stringContaining('action') },
    { command: { id: 'unknown' }, message: expect.stringContaining('fleet.explode') },
  ]);
});

test('an event that could not be published after its commit comes after a restart, with its ID', async () => {
  const { streams } = await cluster.client.jetstreamManager();
  const { config } = await streams.info('SOFTMETAL_EVENTS');
  // The stream takes nothing, as if the scheduler had died between the commit and the publish.
  await streams.update(config.name, { ...config, max_msg_size: 1 });
  await ask('fleet.apply', 'three', lab(3));
  await eventually(() => host.virsh('domstate', 'lab-node-2'));
  cluster.scheduler.kill('SIGKILL');
  await streams.update(config.name, config);
  cluster.scheduler = await cluster.startService('scheduler');

  const uuid = await host.virsh('domuuid', 'lab-node-2');
  await eventually(async () =>
    expect((await stored()).map(({ id }) => id)).toContain(`${uuid}/placed`),
  );
  const ids = (await stored()).map(({ id }) => id);
  expect(new Set(ids).size).toBe(ids.length);
});

test('the scheduler sends no reply to a subject that is no inbox', async () => {
  await cluster.apply(lab(3), '--wait');
  const before = await cluster.streamState();
  cluster.client.publish('softmetal.api.hosts.list', '', {
    reply: 'softmetal.state.placement.hv9',
  });
  await cluster.run('get', 'hosts');
  expect(await cluster.streamState()).toEqual(before);
});

test('when idle, a host sends only heartbeats, whose size does not depend on its machines', async () => {
  const sizes = [];
  const all = cluster.client.subscribe('$KV.softmetal-reports.>', {
    callback: (_, { subject, data }) => sizes.push([subject.includes('heartbeat'), data.length]),
  });
  await eventually(() =>
    expect(sizes.slice(-2).map(([isHeartbeat]) => isHeartbeat)).toEqual([true, true]),
  );
  all.unsubscribe();
  expect(sizes.at(-1)[1]).toBeLessThan(300);
});

test('rotate gives new passwords, and the old ones stop working', async () => {
  const [machine] = await cluster.machines();
  const old = await cluster.get('credentials', machine.name);
  await cluster.run('rotate', 'lab');
  const now = await cluster.get('credentials', machine.name);
  await eventually(() => redfish(host, machine, now));
  await expect(redfish(host, machine, old)).rejects.toThrow('401');
  expect(await cluster.apply(lab(3))).toBe('fleet lab unchanged');
});
