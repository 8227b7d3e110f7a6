import { bmcInMemory, LOGIN, MACHINE } from '../../test/bmc.fixture';
import { withProfile } from '../machines/enrolment';
import { digestOf, LOG_CAPACITY } from '.';

let bmc, domain, key, store;
beforeEach(() => ({ bmc, domain, key, store } = bmcInMemory()));

test.each([
  [['on', 'on'], 'On', 1],
  [['forceOff', 'gracefulShutdown'], 'Off', 0],
  [['on', 'forceOff', 'on'], 'On', 2],
  [['cycle'], 'On', 1],
  [['on', 'forceRestart', 'forceOff'], 'Off', 2],
])('%j, asked at once, end %s after %i starts', async (actions, power, starts) => {
  await Promise.all(actions.map((action) => bmc.act(action)));
  expect([await bmc.power(), domain.starts.length]).toEqual([power, starts]);
});

test.each([
  ['once', [null, 'network', null]],
  ['continuous', [null, 'network']],
  ['disabled', [null]],
])('an override that is %s, over two reboots of two events each', async (lasts, starts) => {
  await bmc.act('on');
  await bmc.configure({ boot: { device: 'network', lasts } });
  await Promise.all([bmc.chassis.onReboot(), bmc.chassis.onReboot()]);
  await Promise.all([bmc.chassis.onReboot(), bmc.chassis.onReboot()]);
  expect(domain.starts).toEqual(starts);
});

test.each([
  ['once', false, true],
  ['continuous', false, false],
  ['disabled', false, false],
  ['disabled', true, true],
])('override %s, console watched %s: the guest is held is %s', async (lasts, watched, held) => {
  await bmc.configure({ boot: { device: 'network', lasts } });
  const viewer = watched ? bmc.chassis.console.attach(() => undefined) : undefined;
  let wasHeld;
  const { write } = store;
  store.write = (uuid, state) => {
    if (domain.state === 'On') wasHeld ??= domain.paused;
    return write(uuid, state);
  };
  await bmc.act('on');
  viewer?.close();
  expect({ wasHeld, isHeld: domain.paused }).toEqual({ wasHeld: held, isHeld: false });
});

test('a request that comes during a delayed start is not lost', async () => {
  const machine = withProfile(MACHINE, { powerOnDelay: '1ms', powerOffDelay: '1h' });
  ({ bmc, domain } = bmcInMemory({ machine }));
  const { start } = domain;
  let request;
  await new Promise((resolve) => {
    domain.start = async (...args) => {
      await start(...args);
      bmc.chassis.invalidatePower();
      request = bmc.act('forceOff');
      await new Promise(setImmediate);
      resolve(undefined);
    };
    void bmc.act('on');
  });
  await request;
  await bmc.configure({ boot: { device: 'network', lasts: 'once' } });
  expect(bmc.powerDelay.target).toBe('Off');
});

test('a start that fails does not use up Once', async () => {
  await bmc.configure({ boot: { device: 'network', lasts: 'once' } });
  domain.start = () => Promise.reject(new Error('no memory'));
  await expect(bmc.act('on')).rejects.toThrow('no memory');
  expect(bmc.boot).toEqual({ device: 'network', lasts: 'once' });
});

test.each([
  [['gracefulShutdown'], 'shutdown', 'Off'],
  [['gracefulShutdown', 'on'], 'shutdown', 'On'],
  [['gracefulShutdown', 'on'], 'killed', 'Off'],
  [['gracefulShutdown', 'on', 'forceOff'], 'shutdown', 'Off'],
])('after %j, a guest that stops by %s ends %s', async (actions, cause, power) => {
  for (const action of ['on', ...actions]) await bmc.act(action);
  domain.state = 'Off';
  await bmc.chassis.onStopped(cause);
  expect(await bmc.power()).toBe(power);
});

test('a change of boot and firmware is refused whole', async () => {
  const change = { boot: { device: 'cd', lasts: 'once' }, firmware: { secureBoot: true } };
  await expect(bmc.configure(change)).rejects.toThrow(/needs UEFI/);
  await expect(bmc.changeBios({ BootMenu: 'Enabled', Turbo: 'On' })).rejects.toThrow(/Turbo/);
  expect([bmc.boot.device, bmc.pendingBios, bmc.log]).toEqual([null, {}, []]);
});

test('a changed password holds until the machine is given another login', async () => {
  let changes = 0;
  bmc.on('login', () => changes++);
  await expect(bmc.changePassword('x'.repeat(21))).rejects.toThrow(/20 bytes/);
  await bmc.changePassword('changed');
  await bmc.update(MACHINE, { ...LOGIN });
  expect(bmc.accepts(digestOf({ ...LOGIN, password: 'changed' }))).toBe(true);
  expect(bmc.accepts(digestOf(LOGIN))).toBe(false);
  await bmc.update(MACHINE, { ...LOGIN, password: 'another' });
  await bmc.update(MACHINE, LOGIN);
  expect([bmc.login, changes]).toEqual([LOGIN, 3]);
});

test("the operator's token is that of this machine alone", () => {
  expect(bmc.acceptsOperatorToken(key.operatorToken(MACHINE.uuid))).toBe(true);
  expect(bmc.acceptsOperatorToken(key.operatorToken('another'))).toBe(false);
});

test('the log keeps the newest entries', async () => {
  for (let n = 0; n < LOG_CAPACITY + 2; n++) await bmc.act('forceOff');
  expect([bmc.log.length, bmc.log[0].id]).toEqual([LOG_CAPACITY, 3]);
});

test('power control goes on when the state cannot be written', async () => {
  store.write = () => Promise.reject(new Error('no space'));
  await bmc.act('on');
  expect(await bmc.power()).toBe('On');
  await bmc.act('forceOff');
  expect(await bmc.power()).toBe('Off');
});

test('a power-off ends a restore that has been failing', async () => {
  await bmc.setRestorePolicy('always-on');
  await bmc.chassis.restore('first boot');
  const { start } = domain;
  domain.start = () => Promise.reject(new Error('no network'));
  await expect(bmc.chassis.restore('second boot')).rejects.toThrow('no network');
  await bmc.act('forceOff');
  domain.start = start;
  await bmc.chassis.restore('second boot');
  expect(await bmc.power()).toBe('Off');
});

test('an insert and an eject, asked at once, keep their order', async () => {
  const insert = (name) => bmc.insertMedia('cd', { url: `http://images.test/${name}` });
  await Promise.allSettled([insert('one.iso'), bmc.ejectMedia('cd')]);
  expect(bmc.media.cd).toBeUndefined();
  await insert('one.iso');
  await Promise.all([bmc.ejectMedia('cd'), insert('two.iso')]);
  expect(bmc.media.cd.name).toBe('two.iso');
});
