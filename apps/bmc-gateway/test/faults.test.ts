/** Faults, delays and the trace, through the control socket and both protocols. */
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { askGateway } from '@softmetal/bmc-control';
import { eventually } from '@softmetal/rig';
import { basic, ROOT, SESSIONS, startLab } from './redfish.fixture';

let lab, one, other, slow;
let ids = 0;

const ask = (name, data) => askGateway(lab.gateway.stateDir, name, data);
const addFault = (rule, { uuid } = one) =>
  ask('fault.add', { machines: [uuid], id: String(ids++), rule });
const faultsOf = async ({ uuid }) => (await ask('status', {})).machines[uuid]?.faults ?? [];
const traceOf = ({ uuid }) => ask('trace', { machine: uuid });
const statuses = async (times, request) => {
  const all = [];
  while (all.length < times) all.push((await request()).status);
  return all;
};
const PXE = { Boot: { BootSourceOverrideTarget: 'Pxe' } };

/** It gives up after two tries of a second each. */
const ipmi = async ({ port, login }, command) => {
  const args = `-I lanplus -C 3 -N 1 -R 2 -H 127.0.0.1 -p ${port} -U admin -E ${command}`.split(
    ' ',
  );
  return (
    await execa('ipmitool', args, {
      env: { IPMI_PASSWORD: login.password },
      all: true,
      reject: false,
    })
  ).all;
};

async function restartGateway() {
  lab.gateway.process.kill('SIGKILL');
  await lab.gateway.process.exited;
  await lab.gateway.start();
  await eventually(() => ask('status', {}));
  await eventually(() => other.get(other.path));
}

beforeAll(async () => {
  lab = await startLab();
  one = await lab.addMachine({ name: 'one' });
  other = await lab.addMachine({ name: 'other' });
  const profile = { powerOnDelay: '2s', powerOffDelay: '2s', resetTime: '2s' };
  slow = await lab.addMachine({ name: 'slow', profile });
});
afterEach(async () => {
  await ask('fault.clear', {});
  await one.reset('ForceOff');
});
afterAll(() => lab?.stop());

describe('a fault', () => {
  test('strikes its own machine, on every port, as often as it says, across a crash', async () => {
    await addFault({ on: 'power', status: 503, times: 3 });
    const shared = lab.client(lab.gateway.httpsPort, basic(one.login));
    expect((await one.reset('On')).status).toBe(503);
    expect(
      (await shared.post(`${one.path}/Actions/ComputerSystem.Reset`, { ResetType: 'On' })).status,
    ).toBe(503);
    expect([(await other.reset('ForceOff')).status, (await one.get(one.path)).status]).toEqual([
      204, 200,
    ]);
    await restartGateway();
    expect(await faultsOf(one)).toMatchObject([{ remaining: 1 }]);
    expect(await ipmi(one, 'power on')).toContain('Node busy');
    expect([await faultsOf(one), await one.state()]).toEqual([[], 'shut off']);
    expect((await one.reset('On')).status).toBe(204);
  });

  test.each([
    ['boot', () => one.patch(one.path, PXE)],
    ['media', () => one.post(`${one.manager}/VirtualMedia/Cd/Actions/VirtualMedia.EjectMedia`, {})],
    ['firmware', () => one.post(`${one.path}/Bios/Actions/Bios.ResetBios`, {})],
    ['read', () => one.get(one.chassis)],
    [
      'login',
      () =>
        lab
          .client(lab.gateway.httpsPort)
          .post(SESSIONS, { UserName: 'admin', Password: one.login.password }),
    ],
  ])('on %s strikes only that', async (on, request) => {
    const session = await one.logIn(one.login);
    await addFault({ on, status: 418 });
    expect((await request()).status).toBe(418);
    expect(
      (await session.post(`${one.path}/Actions/ComputerSystem.Reset`, { ResetType: 'ForceOff' }))
        .status,
    ).toBe(204);
  });

  test('is not used up by a wrong password, by the other protocol or by our own services', async () => {
    await addFault({ on: 'any', protocol: 'redfish', status: 500, times: 1 });
    const token = lab.gateway.key.operatorToken(one.uuid);
    const as = (headers) => lab.client(one.port, headers).get(one.path);
    expect((await as(basic({ username: 'admin', password: 'wrong' }))).status).toBe(401);
    expect(await ipmi(one, 'power status')).toBe('Chassis Power is off');
    expect((await as({ 'x-auth-token': token })).status).toBe(200);
    expect((await as({ ...basic(one.login), 'x-softmetal-self-test': token })).status).toBe(200);
    expect((await as({ ...basic(one.login), 'x-softmetal-self-test': 'guess' })).status).toBe(500);
    expect(statSync(join(lab.gateway.stateDir, 'control.sock')).mode & 0o077).toBe(0);
  });

  test('that ignores answers success by both protocols, and does nothing', async () => {
    await addFault({ on: 'any', ignore: true });
    expect([(await one.reset('On')).status, await ipmi(one, 'power on')]).toEqual([
      204,
      'Chassis Power Control: Up/On',
    ]);
    expect([(await one.read(one.path)).PowerState, await one.state()]).toEqual(['Off', 'shut off']);
  });

  test('that drops gives no answer, and an IPMI resend uses up no other', async () => {
    await addFault({ on: 'power', drop: true, times: 3 });
    const curl = [
      '-sk',
      '-m',
      '1',
      '-u',
      `admin:${one.login.password}`,
      '--json',
      '{"ResetType":"On"}',
    ];
    const url = `https://127.0.0.1:${one.port}${one.path}/Actions/ComputerSystem.Reset`;
    expect((await execa('curl', [...curl, url], { reject: false })).exitCode).toBe(28);
    expect(await ipmi(one, 'power on')).toContain('Unable to set Chassis Power Control');
    expect([await faultsOf(one), await one.state()]).toMatchObject([
      [{ remaining: 1 }],
      'shut off',
    ]);
    const dropped = (await traceOf(one)).items.filter(({ fault }) => fault === 'drop on power');
    expect(dropped.map(({ protocol, status }) => [protocol, status])).toEqual([
      ['redfish', undefined],
      ['ipmi', undefined],
    ]);
  });

  test('that delays holds up no other request', async () => {
    await addFault({ on: 'boot', delay: '1s' });
    const order = [];
    const startedMs = performance.now();
    await Promise.all(
      [one.patch(one.path, PXE), one.get(one.path)].map(async (reply) =>
        order.push((await reply).status),
      ),
    );
    expect([order, performance.now() - startedMs > 990]).toEqual([[200, 204], true]);
  });

  test.each([[{ status: 503 }], [{ drop: true }]])(
    'on an IPMI login, %j, strikes one login',
    async (effect) => {
      await addFault({ on: 'login', protocol: 'ipmi', times: 2, ...effect });
      expect(await ipmi(one, 'power status')).toContain('Unable to establish');
      expect(await faultsOf(one)).toMatchObject([{ remaining: 1 }]);
    },
  );

  test('on an IPMI login ends for a console that keeps its socket, as pyghmi does', async () => {
    const header = '0600ff07 0610 00000000 00000000 2000';
    const algorithms = '0000000801000000 0100000801000000 0200000801000000';
    const openSession = `${header} 00000000 01000000 ${algorithms}`.replaceAll(' ', '');
    const socket = createSocket('udp4');
    const open = async () => {
      socket.send(Buffer.from(openSession, 'hex'), one.port, '127.0.0.1');
      const [reply] = await once(socket, 'message');
      return { status: reply[17] };
    };
    await addFault({ on: 'login', protocol: 'ipmi', status: 503, times: 2 });
    expect(await statuses(3, open).finally(() => socket.close())).toEqual([1, 1, 0]);
  });

  test('that holds requests does not hold up the end of the gateway', async () => {
    await addFault({ on: 'power', drop: true, times: 1 });
    await addFault({ on: 'boot', delay: '1h', times: 1 });
    const held = Promise.allSettled([one.reset('On'), one.patch(one.path, PXE)]);
    await eventually(async () => expect(await faultsOf(one)).toEqual([]));
    const { exitCode } = await lab.gateway.process.stop();
    await restartGateway();
    expect([exitCode, ...(await held).map(({ status }) => status)]).toEqual([
      0,
      'rejected',
      'rejected',
    ]);
  });

  test('with a rate strikes the same requests for the same seed, also across a restart', async () => {
    const run = async (seed, between = undefined) => {
      await ask('fault.clear', {});
      await addFault({ on: 'read', status: 500, rate: 0.5, seed });
      const first = await statuses(15, () => one.get(one.path));
      await between?.();
      return [...first, ...(await statuses(15, () => one.get(one.path)))];
    };
    const first = await run(7);
    expect(new Set(first)).toEqual(new Set([200, 500]));
    expect(await run(7, restartGateway)).toEqual(first);
    expect(await run(8)).not.toEqual(first);
  });

  test('ends when its time is up', async () => {
    await addFault({ on: 'read', status: 500, for: '2s' });
    expect((await one.get(one.path)).status).toBe(500);
    await eventually(async () => expect(await faultsOf(one)).toEqual([]));
    expect((await one.get(one.path)).status).toBe(200);
  });
});

describe('a slow BMC', () => {
  const powerOf = async () => (await slow.read(slow.path)).PowerState;
  const until = (state) => eventually(async () => expect(await powerOf()).toBe(state));

  test('shows PoweringOn, and starts its machine even if the gateway crashes meanwhile', async () => {
    await slow.reset('On');
    expect([await powerOf(), await slow.state()]).toEqual(['PoweringOn', 'shut off']);
    await restartGateway();
    await until('On');
  });

  // QEMU may still be starting when this request comes.
  test('takes both delays in a power cycle, and an opposite request calls one off', async () => {
    expect(await ipmi(slow, 'power cycle')).toContain('Cycle');
    expect([await powerOf(), await slow.state()]).toEqual(['PoweringOff', 'running']);
    await until('PoweringOn');
    await slow.reset('ForceOff');
    expect(await powerOf()).toBe('Off');
  });

  test('is away after a reset', async () => {
    await slow.post(`${slow.manager}/Actions/Manager.Reset`, {});
    expect((await slow.get(slow.path)).status).toBe(503);
    await until('Off');
  });
});

describe('the trace', () => {
  test('has who asked what, and what the machine did next', async () => {
    const { cursor: after } = await traceOf(other);
    await other.patch(other.path, PXE);
    await lab.gateway.ipmitool(other, 'power on');
    const { items, events } = await ask('trace', { machine: other.uuid, after });
    const common = { client: '127.0.0.1', user: 'admin', durationMs: expect.any(Number) };
    expect(items.filter(({ isRead }) => !isRead)).toMatchObject([
      { ...common, protocol: 'redfish', request: `PATCH ${other.path}`, body: PXE, status: 204 },
      {
        ...common,
        protocol: 'ipmi',
        request: 'Chassis Control',
        body: { action: 'on' },
        status: 0,
      },
    ]);
    expect(events[0].message).toBe('Booting from network');
    await other.reset('ForceOff');
  });

  test('holds no secret and no control code', async () => {
    const session = await one.logIn(one.login);
    const Image = lab.images.url('private/a.iso?signature=SECRET1').replace('//', '//me:SECRET2@');
    await session.post(`${one.path}/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia`, {
      Image,
      Password: 'SECRET3',
    });
    await session.post(`${ROOT}/EventService/Subscriptions`, {
      HttpHeaders: [{ 'X-Key': 'SECRET4' }],
    });
    await session.patch(one.path, { '\u001b[2J': `\u009b31m\u202e${one.login.password}` });
    await session.get(`${one.path}?token=SECRET5`);
    await lab.client(one.port, basic({ username: 'SECRET6', password: 'x' })).get(one.path);
    await lab.gateway.ipmitool(one, 'user test 2 16 SECRET7').catch(() => undefined);
    const text = JSON.stringify(await traceOf(one));
    for (const seen of ['InsertMedia', '"status":401', 'Set User Password', 'private/a.iso'])
      expect(text).toContain(seen);
    for (const secret of ['SECRET', session.token, one.login.password])
      expect(text).not.toContain(secret);
    expect(text).not.toMatch(/\\u00|[\u007f-\u009f\u202e]/);
  });

  test('keeps the changes, however many polls follow', async () => {
    await one.patch(one.path, { IndicatorLED: 'Lit' });
    const polls = Array.from(
      { length: 200 },
      () => `http://127.0.0.1:${lab.gateway.httpPort}${one.path}`,
    );
    await execa('curl', ['-s', '-u', `admin:${one.login.password}`, ...polls]);
    const { items } = await traceOf(one);
    expect(items.filter(({ isRead, fault }) => isRead && !fault)).toHaveLength(128);
    expect(items.findLast(({ isRead }) => !isRead).body).toEqual({ IndicatorLED: 'Lit' });
  });
});
