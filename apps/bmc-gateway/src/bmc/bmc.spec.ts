import { bmcInMemory } from '../../test/bmc.fixture';

let bmc, domain;
beforeEach(() => ({ bmc, domain } = bmcInMemory()));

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
  await bmc.changeBoot({ device: 'network', lasts });
  await Promise.all([bmc.onReboot(), bmc.onReboot()]);
  await Promise.all([bmc.onReboot(), bmc.onReboot()]);
  expect(domain.starts).toEqual(starts);
});

test('a start that fails does not use up Once', async () => {
  await bmc.changeBoot({ device: 'network', lasts: 'once' });
  domain.startPaused = () => Promise.reject(new Error('no memory'));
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
  await bmc.onStopped(cause);
  expect(await bmc.power()).toBe(power);
});
