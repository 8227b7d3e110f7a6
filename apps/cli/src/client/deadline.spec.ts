import { RequestError } from '@softmetal/contracts';
import { Deadline, parseDuration } from './deadline';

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
  await expect(new Deadline(50).until(away)).rejects.toThrow(
    'timed out after 0.05 s: the scheduler is not running',
  );
});

test('a wake-up during a check brings the next one without a pause', async () => {
  const deadline = new Deadline(10_000);
  const order = [];
  await deadline.until(async () => {
    if (order.push('check') > 1) return undefined;
    deadline.wake();
    setTimeout(() => order.push('timer'), 5);
    return 'not yet';
  });
  expect(order).toEqual(['check', 'check']);
});
