import { jest } from '@jest/globals';
import { Loop } from './loop';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('wake-ups during a pass cause exactly one more', async () => {
  let passes = 0;
  const pass = async () => {
    passes++;
    await new Promise((resolve) => setTimeout(resolve, 100));
  };
  const loop = new Loop({ periodMs: 10_000, pass, onError: () => undefined });
  loop.wake();
  await jest.advanceTimersByTimeAsync(50);
  for (let times = 0; times < 5; times++) loop.wake();
  await jest.advanceTimersByTimeAsync(5000);
  expect(passes).toBe(2);

  await jest.advanceTimersByTimeAsync(6000);
  expect(passes).toBe(3);
  await loop.stop();
  loop.wake();
  await jest.advanceTimersByTimeAsync(60_000);
  expect(passes).toBe(3);
});

test('a failed pass is reported, and tried again ever more slowly', async () => {
  const errors = [];
  const pass = () => Promise.reject(new Error('no'));
  const loop = new Loop({ periodMs: 60_000, pass, onError: (error) => errors.push(error) });
  loop.wake();
  await jest.advanceTimersByTimeAsync(2000);
  // At 0, 250, 750 and 1750 ms.
  expect(errors).toHaveLength(4);
  await loop.stop();
});

test('a loop that is stopped during its pause begins no more passes', async () => {
  jest.useRealTimers();
  let passes = 0;
  const pass = async () => {
    passes++;
    loop.wake();
  };
  const loop = new Loop({ periodMs: 10_000, pauseMs: () => 500, pass, onError: () => undefined });
  loop.wake();
  await new Promise((resolve) => setImmediate(resolve));
  await new Promise((resolve) => setImmediate(resolve));
  await loop.stop();
  expect(passes).toBe(1);
});
