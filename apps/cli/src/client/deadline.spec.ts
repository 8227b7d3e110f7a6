import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { parseDuration } from '@softmetal/command-line';
import { RequestError } from '@softmetal/contracts';
import { Changes, Deadline } from './deadline';

test.each([
  ['450s', 450_000],
  ['1h30m', 5_400_000],
  ['1.5s', 1500],
  ['250ms', 250],
  ['90', 90_000],
])('%s is %d ms', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test.each(['', 's', '5 minutes', '-1s'])('%j is no time', (text) => {
  expect(() => parseDuration(text)).toThrow('such as 90s');
});

test('a time-out says what it was waiting for, through an outage too', async () => {
  const away = () =>
    Promise.reject(new RequestError('Unavailable', 'the scheduler is not running'));
  await expect(new Deadline(50).poll(away)).rejects.toThrow(
    'timed out after 0.05 s: the scheduler is not running',
  );
});

function scheduler() {
  const client = { watch: (listener) => ((client.announce = listener), () => undefined) };
  return client;
}

test('a watch checks again only after a change, also one that comes during a check', async () => {
  const client = scheduler();
  let checks = 0;
  const waiting = new Deadline(500).watch(client, async () => {
    if (++checks === 1) client.announce();
    return 'not yet';
  });
  await expect(waiting).rejects.toThrow('timed out after 0.5 s: not yet');
  // The first, the one for the change, and the last at the deadline. A timer may fire 1 ms early.
  expect([3, 4]).toContain(checks);
});

test('a request that an outage held up does not delay the next one by a multiple of that', async () => {
  const client = scheduler();
  const now = jest.spyOn(performance, 'now').mockReturnValueOnce(-3_600_000);
  const changes = new Changes(client);
  now.mockRestore();
  client.announce();
  await expect(
    Promise.race([changes.next(), sleep(20_000, 'late', { ref: false })]),
  ).resolves.toBeUndefined();
});
