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
