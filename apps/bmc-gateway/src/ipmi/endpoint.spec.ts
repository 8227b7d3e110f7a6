import { jest } from '@jest/globals';
import { LOGIN } from '../../test/bmc.fixture';
import {
  callOutside,
  endpointInMemory,
  exchange,
  logIn,
  logInV15,
  openSession,
  padded,
  peerAt,
  requestBytes,
} from '../../test/ipmi-console.fixture';
import { MAX_ATTEMPTS } from './attempts';
import { MAX_RUNNING } from './endpoint';
import { MAX_SESSIONS } from './sessions';

const deviceId = [0x06, 0x01];
const cycle = [0x00, 0x02, [0x02]];

let bmc, domain, endpoint;
beforeEach(() => {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate'] });
  ({ bmc, domain, endpoint } = endpointInMemory());
});
afterEach(() => jest.useRealTimers());

const works = async (session) => (await session.call(...deviceId))?.[0] === 0;

test('answers a presence ping with its tag, and never a pong', async () => {
  const pong = await endpoint.receive(Buffer.from('0600ff06000011be802a0000', 'hex'), peerAt());
  expect(pong.toString('hex')).toBe('0600ff06000011be402a0010000011be000000008100000000000000');
  expect(await endpoint.receive(pong, peerAt())).toBeUndefined();
});

test('lists suites 17 and 3 before a log-in, and gives each console the one it proposed', async () => {
  const suites = [0xc0, 17, 0x03, 0x44, 0x81, 0xc0, 3, 0x01, 0x41, 0x81];
  expect(await callOutside(endpoint, 0x06, 0x54, [0x0e, 0, 0x80])).toEqual([0, 1, ...suites]);
  for (const algorithms of [
    [3, 4, 1],
    [1, 1, 1],
  ]) {
    const answer = await exchange(endpoint, openSession(algorithms));
    expect([answer[16], answer[24], answer[32]]).toEqual(algorithms);
  }
});

test.each([[[0, 0, 0]], [[1, 0, 0]], [[1, 1, 0]], [[2, 2, 1]]])(
  'refuses the algorithms %j',
  async (algorithms) => {
    expect((await exchange(endpoint, openSession(algorithms)))[1]).toBe(0x11);
  },
);

test('IPMI 1.5 is neither offered nor served unless asked for', async () => {
  const capabilities = [0x06, 0x38, [0x8e, 4]];
  expect(await callOutside(endpoint, ...capabilities)).toEqual([0, 1, 0x84, 4, 3, 0, 0, 0, 0]);
  ({ endpoint } = endpointInMemory({ v15: false }));
  expect(await callOutside(endpoint, ...capabilities)).toEqual([0, 1, 0x80, 4, 2, 0, 0, 0, 0]);
  expect(await logInV15(endpoint, LOGIN)).toBeUndefined();
});

test('IPMI 1.5 does not take the first 16 bytes of a longer password', async () => {
  const login = { ...LOGIN, password: 'x'.repeat(20) };
  ({ endpoint } = endpointInMemory({ login }));
  expect(await logInV15(endpoint, login)).toBeUndefined();
  expect(await works(await logIn(endpoint, login))).toBe(true);
});

describe.each([
  ['2.0', logIn],
  ['1.5', logInV15],
])('IPMI %s', (_, enter) => {
  test("refuses a wrong name or password, and another machine's packets", async () => {
    expect(await enter(endpoint, { ...LOGIN, password: 'wrong' })).toBeUndefined();
    expect(await enter(endpoint, { ...LOGIN, username: 'root' })).toBeUndefined();
    expect(await callOutside(endpoint, ...cycle)).toEqual([0xd4]);
    const elsewhere = await enter(endpointInMemory().endpoint, LOGIN);
    for (const datagram of [elsewhere.lastOfLogIn, elsewhere.seal(requestBytes(9, ...cycle))]) {
      expect(await endpoint.receive(datagram, peerAt())).toBeUndefined();
    }
    expect(domain.starts).toEqual([]);
  });

  test('refuses a log-in that began before the password changed', async () => {
    const meanwhile = () => bmc.changePassword('new');
    expect(await enter(endpoint, LOGIN, { meanwhile })).toBeUndefined();
  });

  test('after twenty failures an address gets ten tries a second, and others go on', async () => {
    const session = await enter(endpoint, LOGIN);
    const wrong = { ...LOGIN, password: 'wrong' };
    for (let n = 0; n < 19; n++) await enter(endpoint, wrong);
    // The twentieth, by the other version, comes while this one is under way.
    const meanwhile = () => (enter === logIn ? logInV15 : logIn)(endpoint, wrong);
    expect(await enter(endpoint, LOGIN, { meanwhile })).toBeUndefined();
    expect(await enter(endpoint, LOGIN)).toBeUndefined();
    expect(await works(session)).toBe(true);
    expect(await works(await logIn(endpoint, LOGIN, { peer: peerAt('192.0.2.9') }))).toBe(true);
    jest.advanceTimersByTime(100);
    expect(await works(await enter(endpoint, LOGIN))).toBe(true);
  });

  test('commands that come faster than they end are told that the BMC is busy', async () => {
    const session = await enter(endpoint, LOGIN);
    const flood = Array.from({ length: 2 * MAX_RUNNING }, (_, n) =>
      session.call(0x00, 0x02, [n % 2]),
    );
    expect((await Promise.all(flood)).filter(([code]) => code === 0xc0)).toHaveLength(MAX_RUNNING);
    expect(await works(session)).toBe(true);
  });

  test('repeats the last answer of the log-in', async () => {
    const session = await enter(endpoint, LOGIN);
    expect(await endpoint.receive(session.lastOfLogIn, peerAt())).toBeDefined();
    expect((await session.call(0x06, 0x3d, [0]))[3]).toBe(1);
  });

  test('a resent or replayed request acts once', async () => {
    const session = await enter(endpoint, LOGIN);
    const request = requestBytes(60, ...cycle);
    const first = session.seal(request);
    expect(await session.send(first)).toEqual([0]);
    expect(await Promise.all([first, session.seal(request)].map(session.send))).toEqual([[0], [0]]);
    for (let i = 0; i < 10; i++) await session.call(...deviceId);
    expect(await session.send(first)).toBeUndefined();
    expect(domain.starts).toHaveLength(1);
  });

  test('a renumbered resend joins the command, until its reply has surely arrived', async () => {
    const session = await enter(endpoint, LOGIN);
    const { start } = domain;
    domain.start = (...args) => start(...args).then(() => jest.advanceTimersByTime(1000));
    expect(await Promise.all([session.call(...cycle), session.call(...cycle)])).toEqual([[0], [0]]);
    for (const [waitMs, starts] of [
      [900, 1],
      [200, 2],
      [10, 2],
      [2000, 3],
      [100, 4],
    ]) {
      jest.advanceTimersByTime(waitMs);
      await session.call(...cycle);
      expect(domain.starts).toHaveLength(starts);
    }
  });

  test.each([
    ['a minute of silence', () => jest.advanceTimersByTime(60_000)],
    ["another's change of password", () => bmc.changePassword('new')],
    ['a reset of the BMC', () => bmc.reset()],
    ['Close Session', (session) => session.call(0x06, 0x3c, [...session.id])],
  ])('%s ends a session for good', async (_, end) => {
    const session = await enter(endpoint, LOGIN);
    for (let i = 0; i < 2; i++) {
      jest.advanceTimersByTime(59_000);
      expect(await works(session)).toBe(true);
    }
    await end(session);
    await endpoint.receive(session.lastOfLogIn, peerAt());
    expect(await session.call(...cycle)).toBeUndefined();
    jest.advanceTimersByTime(10_000);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('a replay does not keep a session alive', async () => {
    const session = await enter(endpoint, LOGIN);
    const datagram = session.seal(requestBytes(60, ...deviceId));
    for (let i = 0; i < 2; i++) {
      await session.send(datagram);
      jest.advanceTimersByTime(30_000);
    }
    expect(await works(session)).toBe(false);
  });

  test('the console that resets the BMC hears so, twice if need be, and can log out', async () => {
    const session = await enter(endpoint, LOGIN);
    const reset = requestBytes(60, 0x06, 0x02);
    for (let i = 0; i < 2; i++) expect(await session.send(session.seal(reset))).toEqual([0]);
    expect(bmc.log).toHaveLength(1);
    expect(await works(session)).toBe(false);
    expect(await session.call(0x06, 0x3c, [...session.id])).toEqual([0]);
  });

  test('the console that changes the password keeps its session', async () => {
    const session = await enter(endpoint, LOGIN);
    expect(await session.call(0x06, 0x47, [2, 2, ...padded('new')])).toEqual([0]);
    expect(await works(session)).toBe(true);
    expect(await enter(endpoint, LOGIN)).toBeUndefined();
    expect(await works(await enter(endpoint, { ...LOGIN, password: 'new' }))).toBe(true);
  });

  test('sessions are capped, and a closed one makes room at once', async () => {
    const sessions = [];
    while (sessions.length < MAX_SESSIONS) sessions.push(await enter(endpoint, LOGIN));
    expect(await enter(endpoint, LOGIN)).toBeUndefined();
    await sessions[0].call(0x06, 0x3c, [...sessions[0].id]);
    expect(await works(await enter(endpoint, LOGIN))).toBe(true);
  });

  test.each([
    ['another host, on many ports', (n) => peerAt('192.0.2.9', n)],
    ['another port of the same host', () => peerAt(undefined, 6000)],
  ])('a log-in gets through a flood of them from %s', async (_, flooder) => {
    const challenge = Buffer.from('0600ff0700000000000000000018', 'hex');
    const request = requestBytes(0, 0x06, 0x39, [2, ...padded(LOGIN.username)]);
    const meanwhile = async () => {
      for (let n = 1; n < 5 * MAX_ATTEMPTS; n++) {
        expect(await endpoint.receive(openSession([3, 4, 1], n), flooder(n))).toBeDefined();
        expect(
          await endpoint.receive(Buffer.concat([challenge, request]), flooder(n)),
        ).toBeDefined();
      }
    };
    expect(await works(await enter(endpoint, LOGIN, { meanwhile }))).toBe(true);
  });
});

test('a closed endpoint leaves no timer and no listener', async () => {
  await logIn(endpoint, LOGIN);
  endpoint.close();
  expect([jest.getTimerCount(), bmc.eventNames()]).toEqual([0, []]);
});
