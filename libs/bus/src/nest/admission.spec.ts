import { jest } from '@jest/globals';
import { Admission, MAX_OPEN_REQUESTS, MAX_REQUESTS_PER_SECOND } from './admission';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('refuses past the rate, until the next second', async () => {
  const admission = new Admission();
  for (let sent = 0; sent < MAX_REQUESTS_PER_SECOND; sent++) await admission.run(async () => 'ok');
  await expect(admission.run(async () => 'ok')).rejects.toThrow('too many requests');
  jest.advanceTimersByTime(1000);
  expect(await admission.run(async () => 'ok')).toBe('ok');
});

test('refuses at once while too many are open', async () => {
  const admission = new Admission();
  for (let sent = 0; sent < MAX_OPEN_REQUESTS; sent++)
    void admission.run(() => new Promise(() => undefined));
  await expect(admission.run(async () => 'ok')).rejects.toMatchObject({ code: 'Unavailable' });
});
