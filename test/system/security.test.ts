import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { connect, headers } from 'nats';
import { ClusterKey, Keyring } from '@softmetal/credentials';
import { eventually, freePort, softmetal, spawn, startHost } from '@softmetal/rig';
import { commandLine, fleet, smallSet } from './cli.fixture';
import { names, redfish } from './cluster.fixture';

const STREAMS = [
  'SOFTMETAL_STATE',
  'SOFTMETAL_COMMANDS',
  'SOFTMETAL_EVENTS',
  'KV_softmetal-reports',
];
const VIOLATION = /Permissions Violation/;

let first, second, hv2, operator, machine;
const clients = [];

async function startOne(name) {
  const host = await startHost({ name });
  const stateDir = join(host.dir, 'my state, 100%');
  const env = { SOFTMETAL_STATE_DIR: stateDir, SOFTMETAL_ACCEL: 'tcg' };
  return { host, stateDir, env, ...commandLine({ host, dir: host.dir, env }) };
}

const stateFile = ({ stateDir }, name) => readFileSync(join(stateDir, name), 'utf8');
const issue = async (...args) => JSON.parse(await first.run('credential', 'issue', ...args));

/** As a client that has none of our code would. */
async function login({ url, ca }, options = {}) {
  const { host, username: user, password: pass } = new URL(url);
  const tls = ca && { ca };
  const client = await connect({ servers: host, user, pass, tls, reconnect: false, ...options });
  clients.push(client);
  return client;
}

const command = (name, data) =>
  JSON.stringify({
    specversion: '1.0',
    id: crypto.randomUUID(),
    source: '/ci',
    type: `dev.softmetal.${name}`,
    data,
  });

async function subscribeError(client, subject) {
  const error = await new Promise((callback) => client.subscribe(subject, { callback }));
  return String(error);
}

beforeAll(async () => {
  [first, second] = await Promise.all([startOne('hv1'), startOne('elsewhere')]);
  await first.run('up', '--detach', '--bind', '0.0.0.0');
  operator = await login(
    { url: stateFile(first, 'nats.url'), ca: await first.run('get', 'ca') },
    { servers: first.host.address },
  );
  hv2 = await issue('host', 'hv2');
});
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await Promise.all([first?.host.stop(), second?.host.stop()]);
});

test('join refuses a bad credential, and stores nothing', async () => {
  const attempt = (text) => second.attempt('join', second.write('bad.json', text));
  const [cut, wrong] = [
    await attempt(JSON.stringify(hv2).slice(0, 100)),
    await attempt(JSON.stringify({ ...hv2, url: hv2.url.replace('@', '0@') })),
  ];
  expect(cut).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/bad.json: .* not JSON$/),
  });
  expect(wrong).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/Authorization/) });
  expect(existsSync(second.stateDir)).toBe(false);
});

test('a host joins with one command, over TLS, and a fleet becomes Ready on both', async () => {
  expect(hv2.url).toMatch(`tls://host.hv2:`);
  expect(operator.info.tls_required).toBe(true);
  const args = ['join', '-', '--detach', '--bind', second.host.address, '--labels', 'rack=r2'];
  await second.host.run(softmetal, args, { env: second.env, input: JSON.stringify(hv2) });
  await eventually(async () =>
    expect((await first.get('hosts')).items).toMatchObject([
      { name: 'hv1', phase: 'Ready' },
      { name: 'hv2', phase: 'Ready', labels: { rack: 'r2' } },
    ]),
  );
  await first.apply(fleet('lab', { machineSets: [smallSet({ perHost: 1 })] }), '--wait');
  const { items } = await first.get('machines');
  expect(items.map(({ host }) => host).sort()).toEqual(['hv1', 'hv2']);
  machine = items.find(({ host }) => host === 'hv2');
});

test("all that one host holds opens no other host's BMC", async () => {
  const victim = (await first.get('machines')).items.find(({ host }) => host === 'hv1');
  const keyring = await Keyring.open({ stateDir: second.stateDir });
  const { secrets } = keyring;
  const files = readdirSync(second.stateDir, { recursive: true })
    .filter((name) => statSync(join(second.stateDir, name), { throwIfNoEntry: false })?.isFile())
    .map((name) => stateFile(second, name));
  const domain = await second.host.virsh('dumpxml', '--security-info', machine.name);
  const held = [JSON.stringify([hv2, secrets]), domain, ...files].join('\n');
  const { password } = await first.get('credentials', victim.name);
  expect(held).toContain((await first.get('credentials', machine.name)).password);
  for (const secret of [password, stateFile(first, 'cluster.key').trim()])
    expect(held).not.toContain(secret);

  const own = secrets.machines[machine.uuid];
  const guess = new ClusterKey(stateFile(second, 'host.key').trim()).secretsFor(victim.uuid, own);
  const statusOf = async ({ bmc }, ...login) => {
    const curl = ['-sk', '-o', '/dev/null', '-w', '%{http_code}', ...login, bmc.redfish];
    return (await second.host.run('curl', curl)).stdout;
  };
  for (const each of [own, guess]) {
    for (const login of [
      ['-u', `admin:${each.password}`],
      ['-H', `x-auth-token: ${each.token}`],
    ]) {
      expect(await statusOf(machine, ...login)).toBe(each === own ? '200' : '401');
      expect(await statusOf(victim, ...login)).toBe('401');
    }
  }
  const certificate = new X509Certificate(secrets.tls.cert);
  const addresses = [second, first].map(({ host }) => certificate.checkIP(host.address));
  expect([certificate.ca, addresses]).toEqual([false, [second.host.address, undefined]]);
});

describe('with a further host and two publishers', () => {
  let host, publisher, other, hv3, ci;
  beforeAll(async () => {
    const all = [issue('host', 'hv3.lab'), issue('publisher', 'ci'), issue('publisher', 'other')];
    [hv3, ci] = await Promise.all(all);
    host = await login(hv3, { inboxPrefix: '_INBOX_host_hv3_lab' });
    publisher = await login(ci);
    other = await login(await all[2]);
  });

  test('a publisher sends commands and reads events, and nobody sees its replies', async () => {
    const overheard = other.subscribe('_INBOX.>', { callback: () => undefined });
    await other.flush();
    const power = command('machine.power', { name: machine.name, action: 'status' });
    const reply = await publisher.request('softmetal.api.machine.power', power, {
      timeout: 30_000,
    });
    expect(reply.json().data).toEqual({ power: 'Off' });

    const live = publisher.subscribe('softmetal.event.command.rejected', { max: 1 });
    await publisher.jetstream().publish('softmetal.command.fleet.delete', 'not JSON');
    for await (const event of live) expect(event.json().data.code).toBe('Invalid');

    const { consumers } = await publisher.jetstreamManager();
    const config = { ack_policy: 'explicit', filter_subject: 'softmetal.event.command.>' };
    await consumers.add('SOFTMETAL_EVENTS', { ...config, durable_name: ci.consumer });
    const consumer = await publisher.jetstream().consumers.get('SOFTMETAL_EVENTS', ci.consumer);
    const stored = await consumer.next();
    expect(stored.json().type).toBe('dev.softmetal.command.rejected');
    expect(await stored.ackAck()).toBe(true);

    await other.flush();
    expect(overheard.getReceived()).toBe(0);
  });

  test('both are refused everything else', async () => {
    const neither = [
      ...STREAMS.flatMap((name) =>
        ['PURGE', 'DELETE', 'UPDATE', 'MSG.GET'].map((verb) => `$JS.API.STREAM.${verb}.${name}`),
      ),
      '$KV.softmetal-reports.hv2.report',
      '$JS.API.CONSUMER.MSG.NEXT.SOFTMETAL_STATE.hv2',
      '$JS.API.CONSUMER.DELETE.SOFTMETAL_EVENTS.other',
      '$JS.API.CONSUMER.CREATE.SOFTMETAL_STATE.hv3_lab.softmetal.state.placement.hv2',
      '$JS.API.CONSUMER.DURABLE.CREATE.SOFTMETAL_STATE.hv3_lab',
      'softmetal.state.placement.hv3_lab',
      'softmetal.event.fleet.ready',
      'softmetal.api.machine.credentials',
      'softmetal.host.hv2.power',
      'softmetal.host.hv2.secrets',
      'softmetal.api.cluster.rotate',
      '_INBOX_host_hv2.reply',
    ];
    for (const [client, more] of [
      [host, ['softmetal.api.fleet.delete', 'softmetal.command.fleet.delete']],
      [publisher, ['$KV.softmetal-reports.hv3_lab.report', 'softmetal.api.fleets.list']],
    ]) {
      for (const subject of [...neither, ...more]) {
        await expect(client.request(subject, '', { timeout: 30_000 })).rejects.toThrow(VIOLATION);
      }
      for (const subject of [
        '>',
        'softmetal.state.>',
        'softmetal.host.hv2.*',
        '_INBOX_softmetal.>',
        '_INBOX_host_hv2.>',
      ]) {
        expect(await subscribeError(client, subject)).toMatch(VIOLATION);
      }
    }
  });

  test('neither reaches a stream through a reply subject, a deliver subject or a rollup', async () => {
    const { streams } = await operator.jetstreamManager();
    const lasting = async () => {
      const [state, , events, bucket] = await Promise.all(
        STREAMS.map(async (name) => (await streams.info(name, { subjects_filter: '>' })).state),
      );
      const reports = Object.keys(bucket.subjects).filter((key) => key.includes('.report_'));
      expect(reports).toHaveLength(2);
      return [state.subjects, events.first_seq, reports];
    };
    const before = await lasting();
    const ask = async (subject, body, options = {}) =>
      (await host.request(subject, JSON.stringify(body), { timeout: 30_000, ...options })).json();
    const consumer = 'SOFTMETAL_STATE.hv3_lab';
    const filter = 'softmetal.state.placement.hv3_lab';
    const create = (config) =>
      ask(`$JS.API.CONSUMER.CREATE.${consumer}.${filter}`, {
        stream_name: 'SOFTMETAL_STATE',
        config: {
          durable_name: 'hv3_lab',
          filter_subject: filter,
          ack_policy: 'explicit',
          ...config,
        },
      });
    expect(await create({ filter_subject: 'softmetal.state.>' })).toHaveProperty('error');
    expect(await create({ deliver_subject: 'softmetal.state.fleet.a.b' })).toHaveProperty('error');
    expect(await create({})).not.toHaveProperty('error');

    const targets = [
      'softmetal.state.fleet.a.b',
      ...STREAMS.flatMap((name) => [
        `$JS.API.STREAM.PURGE.${name}`,
        `$JS.API.STREAM.DELETE.${name}`,
      ]),
    ];
    const pull = '{"batch":1,"no_wait":true}';
    for (const reply of targets) {
      host.publish('$KV.softmetal-reports.hv3_lab.heartbeat', '{}', { reply });
      host.publish(`$JS.API.CONSUMER.MSG.NEXT.${consumer}`, pull, { reply });
      publisher.publish('$JS.API.CONSUMER.MSG.NEXT.SOFTMETAL_EVENTS.ci', pull, { reply });
      publisher.publish('softmetal.command.fleet.delete', '', { reply });
      publisher.publish('softmetal.api.fleet.delete', '', { reply });
    }
    // Answered after those before them.
    await publisher.request('softmetal.api.fleet.delete', '', { timeout: 30_000 });
    await host.request(`$JS.API.CONSUMER.MSG.NEXT.${consumer}`, pull, { timeout: 30_000 });

    const rollup = headers();
    rollup.set('Nats-Rollup', 'all');
    const heartbeat = '$KV.softmetal-reports.hv3_lab.heartbeat';
    expect(await ask(heartbeat, {}, { headers: rollup })).toHaveProperty('error');

    await ask(`$JS.API.CONSUMER.DELETE.${consumer}`);
    const push = { deliver_subject: '$JS.API.STREAM.PURGE.SOFTMETAL_STATE', headers_only: true };
    expect(await create(push)).toMatchObject({ delivered: { consumer_seq: 0 } });
    expect(await create(push)).not.toHaveProperty('push_bound');
    expect(await lasting()).toEqual(before);
  });

  test('a name has one credential, which ends at once when it is revoked', async () => {
    const again = await first.attempt('credential', 'issue', 'publisher', 'ci');
    expect(again).toMatchObject({ exitCode: 2, stdout: '' });
    await first.run('credential', 'revoke', 'publisher', 'ci');
    await publisher.closed();
    await expect(login(ci)).rejects.toThrow(/Authorization Violation/);
    expect(await first.run('credential', 'list')).toMatch(
      /^KIND.*\nhost +hv2 .*\nhost +hv3.lab .*\npublisher +other .*$/,
    );
    await expect(
      other.jetstream().publish('softmetal.command.fleet.delete', ''),
    ).resolves.toMatchObject({ stream: 'SOFTMETAL_COMMANDS' });
  });
});

test('a joined host still gets its placements after NATS has reloaded', async () => {
  const bmc = { credentials: { username: 'second', password: 'round-two' } };
  await first.apply(fleet('lab', { bmc, machineSets: [smallSet({ perHost: 1 })] }), '--wait');
  await eventually(() => expect(stateFile(second, 'agent/placement.json')).toContain('"second"'));
});

test('the cluster key is rotated while a guest runs and its BMC answers', async () => {
  const [oldCa, bmcLogin] = [
    await first.run('get', 'ca'),
    await first.get('credentials', machine.name),
  ];
  expect(await first.run('get', 'ca')).toBe(oldCa);
  await first.run('power', machine.name, 'on');
  const guest = await second.host.virsh('domid', machine.name);
  const poll = (ca) =>
    second.host.run('curl', [
      ...['-sSf', '--cacert', second.write('ca.pem', ca)],
      ...['-u', `${bmcLogin.username}:${bmcLogin.password}`, machine.bmc.redfish],
    ]);

  let output;
  const rotation = first.run('rotate', '--cluster-key').finally(() => (output ??= ''));
  while (output === undefined) await poll(oldCa);
  expect(await rotation).toContain('version 2');

  const newCa = await first.run('get', 'ca');
  expect(newCa).not.toBe(oldCa);
  await eventually(() => poll(newCa));
  await Promise.all([oldCa, newCa].map((ca) => login({ ...hv2, ca })));
  await eventually(() => expect(stateFile(second, 'nats-ca.pem').trim()).toBe(newCa));
  expect(await second.host.virsh('domid', machine.name)).toBe(guest);
  expect(await first.run('power', machine.name, 'off')).toBe('Off');
});

test('an outside server takes the printed accounts', async () => {
  const url = `nats://127.0.0.1:${await freePort()}`;
  const { stdout, stderr } = await first.attempt(
    'credential',
    'issue',
    'publisher',
    'ci',
    '--nats-url',
    url,
  );
  const accounts = JSON.parse(stderr.slice(stderr.indexOf('{')));
  accounts.SOFTMETAL.jetstream = true;
  const config = { listen: new URL(url).host, jetstream: { store_dir: first.host.dir }, accounts };
  const server = spawn('nats-server', [
    '-c',
    first.write('outside.conf', JSON.stringify(config, undefined, 2)),
  ]);
  try {
    await server.waitForOutput(/Server is ready/);
    const manager = await (await login(JSON.parse(stdout))).jetstreamManager();
    await expect(manager.streams.info('SOFTMETAL_EVENTS')).rejects.toThrow('stream not found');
  } finally {
    await server.stop();
  }
});

test('state files are private, and no password is in a log, an argument or the issuer’s files', async () => {
  const { password } = new URL(hv2.url);
  for (const { host, stateDir } of [first, second]) {
    const paths = ['', ...readdirSync(stateDir, { recursive: true })].map((name) =>
      join(stateDir, name),
    );
    expect(paths).toContain(join(stateDir, 'agent/ledger.json'));
    expect(paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.mode & 0o077)).toEqual(
      [],
    );
    const found = await host.run('grep', ['-rlF', '-D', 'skip', password, stateDir], {
      reject: false,
    });
    expect(found.stdout).toBe(host === first.host ? '' : join(stateDir, 'nats.url'));
    const { stdout } = await host.run('ps', ['-ewwo', 'args']);
    expect(stdout).not.toContain(password);
  }
});

test('a joined host comes up, with its last --bind and its BMCs, while NATS is away, and reports once it is back', async () => {
  const bmcLogin = await first.get('credentials', machine.name);
  await Promise.all([first.run('down'), second.run('down')]);
  const { exitCode, stderr } = await second.attempt('join', '--detach', '--labels', 'rack=r3');
  expect({ exitCode, stderr }).toEqual({
    exitCode: 0,
    stderr: expect.stringContaining('cannot reach NATS'),
  });
  await eventually(async () =>
    expect(await redfish(second.host, machine, bmcLogin)).toMatchObject({ PowerState: 'Off' }),
  );

  await first.run('up', '--detach', '--bind', '0.0.0.0');
  await eventually(async () => expect((await first.get('hosts')).items[1].labels.rack).toBe('r3'));
});

test('a host whose credential is revoked is cut off from NATS, and still serves its BMCs', async () => {
  const [client, bmcLogin] = [await login(hv2), await first.get('credentials', machine.name)];
  await first.run('credential', 'revoke', 'host', 'hv2');
  await client.closed();
  await expect(login(hv2)).rejects.toThrow(/Authorization Violation/);
  expect(await redfish(second.host, machine, bmcLogin)).toMatchObject({ PowerState: 'Off' });
});

test('down --purge on a joined host removes its state, and nothing of the cluster’s', async () => {
  expect((await second.attempt('up')).stderr).toContain('softmetal join');
  await second.run('down', '--purge');
  expect(readdirSync(second.stateDir)).toEqual([]);
  expect(await names(second.host)).toEqual([machine.name]);
  expect((await first.get('fleets')).items).toMatchObject([{ metadata: { name: 'lab' } }]);
});
