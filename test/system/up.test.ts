import { randomUUID } from 'node:crypto';
import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { eventually, repositoryRoot, softmetal, startHost } from '@softmetal/rig';
import { commandLine, fleet, smallSet } from './cli.fixture';
import { names, redfish } from './cluster.fixture';

const lab = fleet('lab', { machineSets: [smallSet({ power: 'on' })] });

let host, cli, env;
beforeAll(async () => {
  host = await startHost({ name: 'laptop' });
  // Longer than a socket's path may be, and with a space.
  env = {
    SOFTMETAL_STATE_DIR: join(host.dir, `my state ${'x'.repeat(100)}`),
    SOFTMETAL_ACCEL: 'tcg',
  };
  cli = commandLine({ host, dir: host.dir, env });
});
afterAll(() => host?.stop());

/** The test host's PID namespace holds only what this file started. */
async function processes() {
  const { stdout } = await host.run('ps', ['-eo', 'pid=,args=']);
  const pattern =
    /^ *(\d+) \S*(?:node \S+ (up|scheduler|host-agent|bmc-gateway)|(nats-server))\b/gm;
  return Object.fromEntries(
    [...stdout.matchAll(pattern)].map(([, pid, ours, nats]) => [ours ?? nats, pid]),
  );
}

test('a bad file exits 2 and starts nothing', async () => {
  const file = cli.write('bad.yaml', fleet('lab', { machineSets: [smallSet({ memory: 8 })] }));
  const { exitCode, stderr } = await cli.attempt('up', '--detach', '-f', file);
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(
    /^error: \S+bad\.yaml:9:\d+: spec\.machineSets\[0\]\.memory: "8" is not a size/,
  );
  expect(existsSync(env.SOFTMETAL_STATE_DIR)).toBe(false);
  expect(await cli.attempt('get', 'machines')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('softmetal up'),
  });
});

test('a service that cannot start is named, and the others are stopped', async () => {
  const { exitCode, stderr } = await cli.attempt('up', '--detach', '--kubeconfig', '/nowhere');
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/annotator did not start .*\/nowhere/);
  await eventually(async () => expect(await processes()).toEqual({}));
});

test('down --purge names the files that it keeps where up has never finished starting', async () => {
  expect(await cli.attempt('down', '--purge')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/nothing was removed.*cluster\.key/),
  });
  expect(existsSync(join(env.SOFTMETAL_STATE_DIR, 'cluster.key'))).toBe(true);
});

test('up --detach runs each service as its own process, with NATS behind a password', async () => {
  expect(await cli.run('up', '--detach', '-f', cli.write('lab.yaml', lab))).toMatch(
    /lab-node-0 +Ready +On/,
  );
  expect(Object.keys(await processes()).sort()).toEqual([
    'bmc-gateway',
    'host-agent',
    'nats-server',
    'scheduler',
    'up',
  ]);

  const url = new URL(readFileSync(join(env.SOFTMETAL_STATE_DIR, 'nats.url'), 'utf8'));
  const anonymous = await cli.attempt('get', 'fleets', '--nats-url', url.host);
  expect(anonymous.stderr).toMatch(/Authorization Violation/i);
  expect((await host.run('ps', ['-eo', 'args'])).stdout).not.toContain(url.password);
  expect(statSync(env.SOFTMETAL_STATE_DIR).mode & 0o077).toBe(0);
});

test('a service is live without NATS, but not ready', async () => {
  const args = ['scheduler', '--nats-url', 'nats://127.0.0.1:1', '--ops-port', '9100'];
  const scheduler = host.spawn(softmetal, args, { env });
  const get = async (path) =>
    (await host.run('curl', ['-sSw', '%{http_code}', `http://127.0.0.1:9100${path}`])).stdout;
  await eventually(async () => expect(await get('/livez')).toBe('ok\n200'));
  expect(await get('/readyz')).toBe('starting\n503');
  expect(await get('/metrics')).toMatch(
    /^process_resident_memory_bytes \d+[^]*^softmetal_ready 0/m,
  );
  await scheduler.stop();
});

test('a second up joins the first, unless its flags differ', async () => {
  expect((await cli.attempt('up')).stderr).toContain('already running');
  expect(await cli.attempt('up', '--bind', host.address)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('another --bind'),
  });
});

test('whatever dies is started again, and the guest runs on', async () => {
  const id = await host.virsh('domid', 'lab-node-0');
  const { up, ...children } = await processes();
  await host.run('kill', ['-KILL', ...Object.values(children)]);

  await eventually(async () => expect(await cli.run('power', 'lab-node-0', 'status')).toBe('On'), {
    timeoutMs: 60_000,
  });
  const now = await processes();
  for (const [name, pid] of Object.entries(children))
    expect([undefined, pid]).not.toContain(now[name]);
  expect(await host.virsh('domid', 'lab-node-0')).toBe(id);
});

test('down leaves the machines, and the next up finds them as they were', async () => {
  const before = [
    await cli.get('machines'),
    await cli.get('credentials', 'lab-node-0'),
    await host.virsh('domid', 'lab-node-0'),
  ];
  expect(await cli.run('down')).toBe('softmetal stopped');
  await eventually(async () => expect(await processes()).toEqual({}));

  const up = host.spawn(softmetal, ['up', '-f', cli.write('lab.yaml', lab)], { env });
  await up.waitForOutput(/fleet lab unchanged[^]*softmetal is running/);
  expect([
    await cli.get('machines'),
    await cli.get('credentials', 'lab-node-0'),
    await host.virsh('domid', 'lab-node-0'),
  ]).toEqual(before);

  up.kill('SIGINT');
  expect(await up.exited).toEqual({ exitCode: 0 });
  expect(await processes()).toEqual({});
});

test('when up is killed, its children end too', async () => {
  await cli.run('up', '--detach');
  await host.run('kill', ['-KILL', (await processes()).up]);
  await eventually(async () => expect(await processes()).toEqual({}));
});

test.each([
  ['in the foreground', []],
  ['in the foreground, with a file', ['-f']],
  ['detached', ['--detach']],
  ['detached, with a file', ['--detach', '-f']],
])('without its store, up %s serves the BMCs until the store is recovered', async (_, flags) => {
  const file = cli.write('lab.yaml', lab);
  const guest = () => host.virsh('dumpxml', 'lab-node-0');
  await cli.run('up', '--detach', '-f', file);
  const before = await guest();
  const [machine] = (await cli.get('machines')).items;
  const login = await cli.get('credentials', 'lab-node-0');
  await cli.run('down');
  rmSync(join(env.SOFTMETAL_STATE_DIR, 'nats'), { recursive: true });

  const hasFile = flags.includes('-f');
  const up = host.spawn(softmetal, ['up', ...flags, ...(hasFile ? [file] : [])], { env });
  await up.waitForOutput(/softmetal (is running|runs in the background)/);
  if (flags.includes('--detach')) expect(await up.exited).toEqual({ exitCode: hasFile ? 1 : 0 });
  expect(up.output()).toMatch(/warning: the store is empty.*softmetal recover.*softmetal restore/);
  expect(up.output().includes('the file was not applied')).toBe(hasFile);
  expect(await redfish(host, machine, login)).toMatchObject({ PowerState: 'On' });

  expect(await cli.run('recover')).toMatch(/^recovered 1 fleet from 1 host/);
  await cli.run('apply', '-f', file, '--wait');
  expect((await cli.get('machines')).items).toEqual([machine]);
  expect(await cli.get('credentials', 'lab-node-0')).toEqual(login);
  expect(await guest()).toBe(before);
  await cli.run('down');
});

test('down --purge keeps the state of machines that the store has lost', async () => {
  const store = join(env.SOFTMETAL_STATE_DIR, 'nats');
  renameSync(store, `${store}.aside`);
  expect(await cli.attempt('down', '--purge')).toMatchObject({ exitCode: 1 });
  expect(existsSync(join(env.SOFTMETAL_STATE_DIR, 'cluster.key'))).toBe(true);
  await cli.run('down');
  rmSync(store, { recursive: true });
  renameSync(`${store}.aside`, store);
});

test('down --purge removes nothing while a fleet belongs to Kubernetes, unless it is forced', async () => {
  await cli.run('up', '--detach');
  const {
    username,
    password,
    host: servers,
  } = new URL(readFileSync(join(env.SOFTMETAL_STATE_DIR, 'nats.url'), 'utf8'));
  const data = { manifest: fleet('theirs', { machineSets: [] }), owner: 'Vino' };
  const event = JSON.stringify({
    specversion: '1.0',
    id: '1',
    source: '/test',
    type: 'apply',
    data,
  });
  // NATS listens on the test host's loopback.
  const asAnnotator = `
    const { connect } = require(${JSON.stringify(join(repositoryRoot, 'node_modules/nats'))});
    connect(${JSON.stringify({ servers, user: username, pass: password })}).then(async (client) => {
      await client.request('softmetal.api.resource.apply', ${JSON.stringify(event)}, { timeout: 60000 });
      await client.close();
    });`;
  await host.run(process.execPath, ['-e', asAnnotator]);
  expect(await cli.attempt('down', '--purge')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/fleet theirs belongs to the Kubernetes Vino.*--force/),
  });
  expect((await cli.get('fleet', 'lab')).status.phase).not.toBe('Deleting');
  await cli.run('down');
});

/** Runs `up`, and kills whichever process is about to give `file` its name by `call`. */
async function upKilledAt(call, file) {
  const preload = cli.write(
    'die.js',
    `const files = require('node:fs/promises');
    const real = files.${call};
    files.${call} = (from, to) =>
      to.includes('/${file}') ? process.kill(process.pid, 'SIGKILL') : real(from, to);`,
  );
  const dying = { ...env, NODE_OPTIONS: `--require ${preload}` };
  const { exitCode } = await commandLine({ host, dir: host.dir, env: dying }).attempt('up', '-d');
  expect(exitCode).toBe(1);
  await eventually(async () => expect(await processes()).toEqual({}));
}

test('down --purge removes the machines and only our own files, half-written ones included', async () => {
  const files = () => readdirSync(env.SOFTMETAL_STATE_DIR).sort();
  rmSync(join(env.SOFTMETAL_STATE_DIR, 'dashboard.token'));
  const before = files();
  await upKilledAt('rename', 'nats.conf');
  await upKilledAt('rename', 'dashboard.token');
  await upKilledAt('link', 'dashboard.token');
  const drafts = files().filter((name) => /^(nats\.conf|dashboard\.token)\./.test(name));
  expect(drafts.filter((name) => !before.includes(name))).toHaveLength(3);

  const mine = ['cluster.key.bak', 'nats.conf.tmp', 'notes.txt', `notes.txt.${randomUUID()}.tmp`];
  for (const name of mine) writeFileSync(join(env.SOFTMETAL_STATE_DIR, name), 'mine');
  await cli.run('down', '--purge', '--force');
  expect(await names(host)).toEqual([]);
  expect(files()).toEqual(mine);
  expect(await cli.run('down', '--purge')).toMatch(/^there is nothing of softmetal's/);
});
