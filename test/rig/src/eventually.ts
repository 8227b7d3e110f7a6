import { setTimeout as sleep } from 'node:timers/promises';

/** Retries `attempt` until it stops throwing. At the deadline, its last error is the test's. */
export async function eventually<T>(
  attempt: () => T | Promise<T>,
  { timeoutMs = 30_000, intervalMs = 50 }: { timeoutMs?: number; intervalMs?: number } = {},
): Promise<T> {
  const start = performance.now();
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      const elapsedMs = performance.now() - start;
      if (elapsedMs >= timeoutMs) throw error;
      // A long wait is usually for a guest, which needs the cores more than the polling does.
      await sleep(Math.max(intervalMs, Math.min(elapsedMs / 10, 500)));
    }
  }
}
