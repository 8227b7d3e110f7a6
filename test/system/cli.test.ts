import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { parse } from 'yaml';
import { eventually, repositoryRoot, softmetal, spawn } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { startCluster } from './cluster.fixture';

const set = (name, more) => smallSet({ name, selfTest: 'none', labels: { role: name }, ...more });
const COLOUR = new RegExp(`${'\x1b'}\\[3\\dm`);

let cluster, host;
const listed = async (...args) => (await cluster.run('get', ...args, '-o', 'name')).split('\n');

/** Runs a shell's command line on a terminal, which `script` makes. */
function onTerminal(line, { env = {}, input = '' } = {}) {
  const PATH = `${dirname(softmetal)}:${process.env.PATH}`;
  return execa('script', ['-qec', `stty cols 100 rows 30; ${line}`, '/dev/null'], {
    extendEnv: false,
    env: { ...cluster.env, PATH, HOME: cluster.dir, TERM: 'xterm', LANG: 'C.UTF-8', ...env },
    input,
  });
}

beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1', { args: ['--labels', 'rack=r1'] });
  await cluster.apply(fleet('lab', { machineSets: [set('master'), set('worker')] }), '--wait');
  await cluster.apply(fleet('job', { machineSets: [set('worker')] }), '-n', 'ci', '--wait');
});
afterAll(() => cluster?.stop());

test('--version is that of the package and the chart', async () => {
  const read = (path) => parse(readFileSync(join(repositoryRoot, path), 'utf8'));
  const version = await cluster.run('--version');
  expect(read('package.json').version).toBe(version);
  expect(read('deploy/helm/softmetal/Chart.yaml').appVersion).toBe(version);
});

test.each(['--help', 'plan -f examples/quickstart.yaml --hosts examples/hosts.yaml'])(
  '%s loads no service',
  async (line) => {
    const coverage = join(cluster.dir, `coverage-${line.length}`);
    await execa(softmetal, line.split(' '), {
      cwd: repositoryRoot,
      env: { NODE_V8_COVERAGE: coverage },
    });
    const loaded = readdirSync(coverage)
      .flatMap((name) => JSON.parse(readFileSync(join(coverage, name), 'utf8')).result)
      .filter(({ url }) => url.includes('/dist/'))
      .map(({ url }) => fileURLToPath(url));
    expect([...new Set(loaded.map(dirname))]).toEqual([join(repositoryRoot, 'dist/cli')]);
    // The bundler heads each module with its path.
    const packages = loaded.flatMap(
      (path) => readFileSync(path, 'utf8').match(/^\/\/ \S*node_modules\/\S+/gm) ?? [],
    );
    expect(packages.some((path) => path.includes('commander'))).toBe(true);
    expect(packages.filter((path) => /@nestjs|fastify|nats/.test(path))).toEqual([]);
  },
);

test.each([
  ['machines', 'ci/job-worker-0 lab-master-0 lab-worker-0'],
  ['m -l role=worker', 'ci/job-worker-0 lab-worker-0'],
  ['machine -l role!=master -n default', 'lab-worker-0'],
  ['ma --fleet job', 'ci/job-worker-0'],
  ['m job-worker-0 -n ci', 'ci/job-worker-0'],
  ['fleet/lab', 'lab'],
  ['fl -A', 'ci/job lab'],
  ['host -l rack=r1', 'hv1'],
  ['h -l rack=r2', ''],
])('get %s', async (line, names) => {
  expect((await listed(...line.split(' '))).join(' ')).toBe(names);
});

test('one name gives that object, and a name that is unknown an error', async () => {
  expect(await cluster.get('machine', 'lab-master-0')).toMatchObject({ set: 'master' });
  expect(await cluster.attempt('get', 'machine', 'job-worker-0')).toMatchObject({
    exitCode: 1,
    stderr: 'error: there is no machine job-worker-0',
  });
});

test.each([
  [
    'get m --fleet lab',
    '{range .items[*]}{.name}={.set};{end}',
    'lab-master-0=master;lab-worker-0=worker;',
  ],
  ['get fleet lab', '{.status.phase}', 'Ready'],
  ['get credentials lab-master-0', '{.username}', 'admin'],
  ['describe host hv1', '{.host.labels.rack}', 'r1'],
  ['export ironic --fleet lab', '{.nodes[-1].name}', 'lab-worker-0'],
  ['events', '{.specversion}', expect.stringMatching(/^(1\.0)+$/)],
])('%s -o jsonpath=%s', async (line, template, text) => {
  expect(await cluster.run(...line.split(' '), '-o', `jsonpath=${template}`)).toEqual(text);
});

test('a template that is malformed is bad usage', async () => {
  expect(await cluster.attempt('get', 'm', '-o', 'jsonpath={.items[}')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('expected an index'),
  });
});

test('--watch prints each change, and a pipe gets plain progress', async () => {
  const watch = spawn(softmetal, ['get', 'm', '--watch'], { env: cluster.env });
  await watch.waitForOutput(/lab-worker-0 .*Ready +Off/);
  await host.virsh('start', 'lab-worker-0');
  await watch.waitForOutput(/lab-worker-0 .*Ready +On/);
  await host.virsh('destroy', 'lab-worker-0');

  const file = cluster.write('brief.yaml', fleet('brief', { machineSets: [set('node')] }));
  const { stderr } = await cluster.attempt('apply', '-f', file, '--wait');
  expect(stderr).toMatch(/^( {2}brief-node-0: \w+\n)* {2}brief-node-0: Ready$/);
  await watch.waitForOutput(/brief-node-0 .*Ready/);
  expect(await cluster.run('delete', '-f', file, '--wait')).toBe('fleet brief deleted');
  await watch.waitForOutput(/brief-node-0 .*Gone/);
  await watch.stop();
  expect(watch.output().match(/lab-master-0|NAME/g)).toEqual(['NAME', 'lab-master-0']);
});

test('a terminal gets live progress, in colour unless NO_COLOR is set', async () => {
  const file = cluster.write('job.yaml', fleet('job', { machineSets: [set('worker')] }));
  const line = `softmetal apply -n ci -f ${file} --wait`;
  expect((await onTerminal(line)).stdout).toMatch(COLOUR);
  const { stdout } = await onTerminal(line, { env: { NO_COLOR: '1' } });
  expect(stdout).toMatch(/✓ job-worker-0 {2}hv1 {2}Ready\s+1 of 1 Ready/);
  expect(stdout).not.toMatch(COLOUR);
});

test.each([
  ['bash --norc -i', 'source <(softmetal completion bash)'],
  ['zsh -f -i', 'autoload compinit; compinit -u -D; source <(softmetal completion zsh)'],
])('%s completes commands, flags and names', async (shell, setUp) => {
  const input = `${setUp}\nsoftmetal ge\tmach\tlab-m\t--out\tj\t\nexit\n`;
  expect((await onTerminal(shell, { input })).stdout).toContain('"name": "lab-master-0"');
});

test('and so does fish', async () => {
  const script = "softmetal completion fish | source; complete -C 'softmetal power lab-'";
  const { stdout } = await onTerminal(`fish --no-config -c "${script}" | cat`);
  expect(stdout.trim().split(/\s+/)).toEqual(['lab-master-0', 'lab-worker-0']);
});

test('a misspelt name stops a delete before anything has gone', async () => {
  expect(await cluster.attempt('delete', 'fleet', 'lab', 'lba')).toMatchObject({ exitCode: 1 });
  expect((await cluster.get('fleet', 'lab')).status.phase).toBe('Ready');
});

test('a time-out says what it was still waiting for', async () => {
  host.agent.kill('SIGSTOP');
  const file = cluster.write('late.yaml', fleet('late', { machineSets: [set('a'), set('b')] }));
  const { exitCode, stderr } = await cluster.attempt(
    'apply',
    '-f',
    file,
    '--wait',
    '--timeout',
    '1s',
  );
  host.agent.kill('SIGCONT');
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(
    /timed out .*0 of 2 .*\n {2}late-a-0 on hv1 is Placed.*\n {2}late-b-0 on hv1/,
  );
  await eventually(async () => expect((await cluster.get('fleet', 'late')).status.ready).toBe(2));
});

const start = (...args) => spawn(softmetal, args, { env: cluster.env });

async function ended(command) {
  const { exitCode } = await command.exited;
  return { exitCode, output: command.output() };
}

test.each(['events --follow', 'get machines --watch', 'trace lab-worker-0 --follow'])(
  '%s ends when its reader has gone',
  async (line) => {
    await cluster.run('power', 'lab-worker-0', 'off');
    const command = execa(softmetal, line.split(' '), { env: cluster.env, timeout: 30_000 });
    command.stdout.destroy();
    expect(await command).toMatchObject({ exitCode: 0, stderr: '' });
  },
);

test('--fleet takes a name with its namespace, as lists print it', async () => {
  expect(await listed('machines', '--fleet', 'ci/job')).toEqual(['ci/job-worker-0']);
  expect(
    JSON.parse(await cluster.run('snapshot', 'list', '--fleet', 'ci/job', '-o', 'json')),
  ).toEqual({ items: [] });
});

test('a second request with an empty body is carried out like the first', async () => {
  for (const status of ['500', '503']) {
    await cluster.run('fault', 'add', 'lab-worker-0', '--on', 'power', '--status', status);
    await cluster.client.request('softmetal.api.fault.clear', '', { timeout: 30_000 });
    expect(await cluster.run('fault', 'list')).not.toContain(status);
  }
});

/** Kills NATS while the scheduler holds a request about the fleet, so that its answer is lost. */
async function crashUnder(name, fleetName) {
  const requests = cluster.client.subscribe(`softmetal.api.${name}`);
  await cluster.client.flush();
  for await (const request of requests) {
    if (!request.string().includes(`"${fleetName}"`)) continue;
    cluster.scheduler.kill('SIGSTOP');
    break;
  }
  await cluster.nats.crash().finally(() => cluster.scheduler.kill('SIGCONT'));
}

test('apply, delete, a watch and a follower of events go on after NATS is killed', async () => {
  const [watch, follower] = [start('get', 'fleets', '--watch'), start('events', '--follow')];
  await Promise.all([watch.waitForOutput(/lab +/), follower.waitForOutput(/fleet.ready +lab/)]);
  const file = cluster.write('storm.yaml', fleet('storm', { machineSets: [set('node')] }));

  // A lost request used to hold its sender for a minute.
  const apply = start('apply', '-f', file, '--wait', '--timeout=50s');
  await crashUnder('fleet.apply', 'storm');
  expect(await ended(apply)).toMatchObject({
    exitCode: 0,
    output: expect.stringMatching(/connection to NATS is lost[^]*fleet storm is Ready/),
  });
  await watch.waitForOutput(/storm .*Ready/, { timeoutMs: 20_000 });

  host.agent.kill('SIGSTOP');
  const remove = start('delete', '-f', file, '--wait', '--timeout=50s');
  await crashUnder('fleets.list', 'storm').finally(() => host.agent.kill('SIGCONT'));
  expect(await ended(remove)).toMatchObject({
    exitCode: 0,
    output: expect.not.stringContaining('a new one of that name'),
  });
  expect(await cluster.run('get', 'fleets')).not.toContain('storm');
  await watch.waitForOutput(/storm .*Gone/, { timeoutMs: 20_000 });
  await follower.waitForOutput(/machine.removed +storm-node-0/, { timeoutMs: 20_000 });
  expect(follower.output().match(/machine.placed +storm-node-0/g)).toHaveLength(1);
  await Promise.all([watch.stop(), follower.stop()]);
});

test('of two applies that race, the one that is superseded says so and exits 1', async () => {
  const apply = (replicas) => {
    const manifest = fleet('race', { machineSets: [set('node', { replicas })] });
    return start('apply', '-f', cluster.write(`race-${replicas}.yaml`, manifest), '--wait');
  };
  host.agent.kill('SIGSTOP');
  const first = apply(2);
  await first.waitForOutput(/fleet race created/);
  const [second, same] = [apply(1), apply(1)];
  await Promise.all([second, same].map((each) => each.waitForOutput(/race-node-0/)));
  // New passwords make a new generation, and supersede nothing.
  const rotate = start('rotate', 'race');
  await rotate.waitForOutput(/race-node-0/).finally(() => host.agent.kill('SIGCONT'));

  expect(await ended(first)).toMatchObject({
    exitCode: 1,
    output: expect.stringContaining('error: fleet race was superseded'),
  });
  expect(first.output()).not.toContain('is Ready');
  for (const each of [second, same, rotate])
    expect(await ended(each)).toMatchObject({ exitCode: 0 });
});

test('delete --wait ends although the name has been taken again', async () => {
  host.agent.kill('SIGSTOP');
  const polls = cluster.client.subscribe('softmetal.api.fleets.list');
  const remove = start('delete', 'fleet', 'race', '--wait');
  for await (const poll of polls) if (poll.json().data.fleet === 'race') break;
  remove.kill('SIGSTOP');
  host.agent.kill('SIGCONT');
  await eventually(() => cluster.apply(fleet('race', { machineSets: [] })));
  remove.kill('SIGCONT');
  expect(await ended(remove)).toMatchObject({
    exitCode: 0,
    output: expect.stringContaining('a new one of that name has been applied'),
  });
});

test('a fleet whose Kubernetes cluster is gone is deleted with --force', async () => {
  const data = { manifest: fleet('left', { machineSets: [set('node')] }), owner: 'Fleet' };
  const event = { specversion: '1.0', id: 'left', source: '/test', type: 'apply', data };
  await cluster.client.request('softmetal.api.resource.apply', JSON.stringify(event), {
    timeout: 60_000,
  });
  await eventually(() => host.virsh('domstate', 'left-node-0'));

  expect(await cluster.attempt('delete', 'fleet', 'race', 'left')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/fleet left belongs to the Kubernetes Fleet.*--force/),
  });
  expect(await listed('fleets', 'race', 'left')).toEqual(['left', 'race']);
  expect(await cluster.run('delete', 'fleet', 'left', '--force', '--wait')).toBe(
    'fleet left deleted',
  );
  expect(await host.virsh('list', '--all')).not.toContain('left-node-0');
});
