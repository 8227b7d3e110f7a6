import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, repositoryRoot } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { machineFiles, names, startCluster } from './cluster.fixture';

let cluster, host;
beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
});
afterAll(() => cluster?.stop());
afterEach(() => cluster.deleteFleets());

const machines = () => cluster.machines();
const starts = async (name) =>
  (await host.run('grep', ['-c', 'starting up', `/var/log/libvirt/qemu/${name}.log`])).stdout;

test('a Vino file goes to Ready, pinned and with BIOS', async () => {
  await cluster.run('apply', '-f', join(repositoryRoot, 'examples/vino.yaml'), '--wait');
  const [machine] = await machines();
  expect(machine).toMatchObject({ name: 'airship-hv1-worker-0', phase: 'Ready', memoryMiB: 1024 });
  expect(machine.cpus).not.toContain(0);
  const xml = await host.virsh('dumpxml', machine.name);
  expect(xml).toContain(`<vcpupin vcpu='0' cpuset='${machine.cpus[0]}'/>`);
  expect(xml).not.toContain("firmware='efi'");
  expect((await cluster.get('hosts')).items[0].bridgeIp).toBe('192.168.112.1');
});

test('a NAT network is made; an existing bridge is waited for, used, and left', async () => {
  const manifest = fleet('nets', {
    networks: [
      { name: 'out', mode: 'nat', subnet: '10.10.0.0/24' },
      { name: 'wire', mode: 'bridge', bridge: 'br-lab' },
    ],
    machineSets: [
      smallSet({ name: 'a', interfaces: [{ name: 'eth0', network: 'out' }], power: 'on' }),
      smallSet({ name: 'b', interfaces: [{ name: 'eth0', network: 'wire' }], power: 'on' }),
    ],
  });
  await expect(cluster.apply(manifest, '--wait')).rejects.toThrow(
    /1 of 2 machines Ready.*no bridge br-lab/,
  );
  expect(await host.virsh('net-dumpxml', 'default_nets_out')).toContain("<forward mode='nat'>");

  await host.run('ip', ['link', 'add', 'br-lab', 'up', 'type', 'bridge']);
  await eventually(() => cluster.apply(manifest, '--wait'), { timeoutMs: 60_000 });
  expect((await host.run('ip', ['link', 'show', 'master', 'br-lab'])).stdout).toContain('vnet');
  await cluster.run('delete', 'fleet', 'nets', '--wait');
  expect((await host.run('ip', ['link', 'show', 'br-lab'])).exitCode).toBe(0);
});

test('only a new machine is tested', async () => {
  const lab = (replicas, password) =>
    fleet('lab', {
      bmc: { credentials: { username: 'admin', password } },
      machineSets: [smallSet({ replicas })],
    });
  await cluster.apply(lab(1, 'one'), '--wait');
  expect(await starts('lab-node-0')).toBe('1');

  // Neither the loss of its definition nor that of the agent's files makes it new.
  await host.virsh('undefine', 'lab-node-0');
  await eventually(async () => expect(await names(host)).toEqual(['lab-node-0']));
  await host.agent.stop();
  rmSync(join(host.stateDir, 'agent'), { recursive: true });
  await host.startAgent();
  await cluster.apply(lab(2, 'two'), '--wait');

  expect([await starts('lab-node-0'), await starts('lab-node-1')]).toEqual(['1', '1']);
  expect(await cluster.run('power', 'lab-node-0', 'status')).toBe('Off');
  await cluster.apply(lab(1, 'two'), '--wait');
  expect(await names(host)).toEqual(['lab-node-0']);
  expect(await machineFiles(host)).toHaveLength(1);
});

test('a machine whose BMC does not answer is not Ready', async () => {
  const manifest = fleet('lab', { machineSets: [smallSet({ selfTest: 'none' })] });
  await host.gateway.stop();
  await expect(cluster.apply(manifest, '--wait', '--timeout', '2s')).rejects.toThrow(
    /timed out after 2 s.*lab-node-0 is (Placed|Testing)/,
  );
  await host.startGateway();
  await eventually(() => cluster.apply(manifest, '--wait'), { timeoutMs: 60_000 });
});

test('a bad file, and a change that is refused, exit 2 and change nothing', async () => {
  const lab = (name, more) =>
    fleet(name, {
      networks: [{ name: 'n', subnet: '10.1.0.0/24' }],
      machineSets: [smallSet({ selfTest: 'none', ...more })],
    });
  await cluster.apply(lab('lab'), '--wait');
  const { last_seq } = await cluster.streamState();

  for (const [manifest, message] of [
    [lab('lab', { vcpu: 2 }), /bad\.yaml:\d+:\d+: spec\.machineSets\[0\]\.vcpu: .*"vcpus"/],
    [lab('other'), /bad\.yaml:8:\d+: spec\.networks\[0\]\.subnet: .*lab/],
  ]) {
    const result = await cluster.attempt('apply', '-f', cluster.write('bad.yaml', manifest));
    expect(result).toMatchObject({
      exitCode: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  }
  expect(await cluster.streamState()).toMatchObject({ last_seq });
});

test('a command sent while the scheduler is down is carried out later, and then removed', async () => {
  const send = (id, data) =>
    cluster.client.jetstream().publish(
      'softmetal.command.fleet.apply',
      JSON.stringify({
        specversion: '1.0',
        id,
        source: '/ci',
        type: 'dev.softmetal.fleet.apply',
        data,
      }),
    );
  const rejections = cluster.client.subscribe('softmetal.event.command.rejected', { max: 1 });
  await cluster.scheduler.stop();
  await send('bad', { kind: 'Fleet' });
  await send('good', fleet('later', { machineSets: [smallSet({ selfTest: 'none' })] }));
  cluster.scheduler = await cluster.startService('scheduler');

  await eventually(async () =>
    expect(await machines()).toMatchObject([{ name: 'later-node-0', phase: 'Ready' }]),
  );
  for await (const message of rejections)
    expect(message.json().data).toMatchObject({ code: 'Invalid', command: { id: 'bad' } });
  expect(await cluster.streamState('SOFTMETAL_COMMANDS')).toMatchObject({ messages: 0 });
});

test('two schedulers that take fleets at once give nothing twice', async () => {
  const second = await cluster.startService('scheduler');
  const files = [1, 2, 3, 4].map((n) =>
    cluster.write(
      `f${n}.yaml`,
      fleet(`f${n}`, {
        machineSets: [smallSet({ selfTest: 'none', replicas: 2, memory: '64Mi' })],
      }),
    ),
  );
  await Promise.all(files.map((file) => cluster.run('apply', '-f', file, '--wait')));
  await second.stop();

  const ports = (await machines()).map(({ bmc }) => bmc.ipmi.port);
  expect(ports.sort()).toEqual([6231, 6232, 6233, 6234, 6235, 6236, 6237, 6238]);
  expect(await names(host)).toHaveLength(8);
});

test('get hosts prints what plan reads', async () => {
  const hosts = cluster.write('hosts.yaml', await cluster.run('get', 'hosts', '-o', 'yaml'));
  const planned = await cluster.run(
    'plan',
    '-f',
    join(repositoryRoot, 'examples/quickstart.yaml'),
    '--hosts',
    hosts,
  );
  expect(planned).toMatch(/lab-worker-1 +hv1/);
});
