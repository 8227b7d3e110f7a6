import { bmcInMemory, LOGIN, MACHINE } from '../../../test/bmc.fixture';
import { FailedLogins } from '../../failed-logins';
import { Registry } from '../../machines/registry';
import { Access } from './access';
import { LoginThrottle } from './login-throttle';
import { MAX_SESSIONS, SESSION_TIMEOUT_SECONDS, Sessions } from './sessions';

describe('a login that a connection sends again', () => {
  const refused = { status: 401 };

  async function admittedOnce() {
    const registry = Object.assign(new Registry(), { complete: true });
    const { bmc: first } = bmcInMemory();
    const { bmc: second } = bmcInMemory({ machine: { ...MACHINE, uuid: 'second' } });
    for (const bmc of [first, second]) registry.set({ bmc });
    const [access, socket] = [new Access(registry, { scopeOf: () => 'host' }, { mode: {} }), {}];
    const reached = async (login = LOGIN) =>
      [first, second].map((await access.admit(socket, login)).reach);
    expect(await reached()).toEqual([true, true]);
    return { registry, first, second, reached };
  }

  test('loses each machine whose password changes', async () => {
    const { first, second, reached } = await admittedOnce();
    await first.changePassword('another');
    expect(await reached()).toEqual([false, true]);
    await second.changePassword('another');
    await expect(reached()).rejects.toMatchObject(refused);
  });

  test('is refused once its machines have gone', async () => {
    const { registry, first, second, reached } = await admittedOnce();
    for (const { machine } of [first, second]) registry.delete(machine.uuid);
    await expect(reached()).rejects.toMatchObject(refused);
  });

  test.each([{ password: 'wrong' }, { username: 'other' }, null])(
    'does not vouch for %j',
    async (change) => {
      const { reached } = await admittedOnce();
      await expect(reached(change && { ...LOGIN, ...change })).rejects.toMatchObject(refused);
    },
  );
});

describe('sessions', () => {
  const [a, b] = [bmcInMemory().bmc, bmcInMemory().bmc];
  const open = (sessions, ...machines) =>
    sessions.open({ username: 'admin', reach: (bmc) => machines.includes(bmc) }, machines).token;

  test('end when idle, and not while they are used', () => {
    let nowMs = 0;
    const sessions = new Sessions(() => nowMs);
    const [busy, idle] = [open(sessions, a), open(sessions, a)];
    for (let step = 0; step < 2; step++) {
      nowMs += SESSION_TIMEOUT_SECONDS * 600;
      expect(sessions.use(busy)).toBeDefined();
    }
    expect(sessions.use(idle)).toBeUndefined();
    expect(sessions.within(() => true)).toHaveLength(1);
  });

  test('at the cap, the least recently used of the same login gives way', () => {
    const sessions = new Sessions();
    const tokens = [open(sessions, b), open(sessions, a, b), open(sessions, a), open(sessions, a)];
    for (let count = 0; count < 3 * MAX_SESSIONS; count++) {
      sessions.use(tokens[2]);
      open(sessions, a);
    }
    expect(tokens.map((token) => Boolean(sessions.use(token)))).toEqual([true, true, true, false]);
    expect(sessions.within((bmc) => bmc === a)).toHaveLength(MAX_SESSIONS);
  });

  test('outlive a machine only if they have another', () => {
    const sessions = new Sessions();
    const tokens = [open(sessions, a), open(sessions, a, b)];
    sessions.forget(a);
    expect(tokens.map((token) => Boolean(sessions.use(token)))).toEqual([false, true]);
  });
});

describe('pacing', () => {
  const [wrong, right] = [async () => undefined, async () => 'in'];

  /** After this many failures from "shared", on a clock that only waiting moves. */
  async function pacingAfter(failures) {
    const clock = { nowMs: 0 };
    const throttle = new LoginThrottle(
      new FailedLogins(() => clock.nowMs),
      async (ms) => (clock.nowMs += ms),
    );
    for (let count = 0; count < failures; count++) await throttle.attempt('shared', wrong);
    return { throttle, clock };
  }

  test('after twenty failures a source gets ten guesses a second, and others do not wait', async () => {
    const { throttle, clock } = await pacingAfter(120);
    expect(await throttle.attempt('another', right)).toBe('in');
    expect(clock.nowMs).toBe(10_000);
  });

  test('right log-ins wait for one turn, however many there are', async () => {
    const { throttle, clock } = await pacingAfter(20);
    for (let count = 0; count < 100; count++)
      expect(await throttle.attempt('shared', right)).toBe('in');
    expect(clock.nowMs).toBe(100);
  });

  test('what does not fit in the queue is refused unchecked', async () => {
    const { throttle } = await pacingAfter(20);
    const flood = Array.from({ length: 100 }, () => throttle.attempt('shared', wrong));
    const refused = (await Promise.allSettled(flood)).filter(
      ({ reason }) => reason?.status === 429,
    );
    expect(refused.length).toBeGreaterThanOrEqual(89);
  });

  test('remembers a bounded number of sources', async () => {
    const failures = new FailedLogins();
    const throttle = new LoginThrottle(failures);
    for (let source = 0; source < 5000; source++) await throttle.attempt(String(source), wrong);
    expect(failures.size).toBe(4096);
  });
});
