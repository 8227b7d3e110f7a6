import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import type { Client } from '@softmetal/client';
import { parseDuration } from '@softmetal/command-line';
import { RequestError } from '@softmetal/contracts';
import { backoffMs } from '@softmetal/retry';

const MAX_TIMER_MS = 2 ** 31 - 1;
const GRACE_MS = 2000;

export const timeoutOption = (): Option =>
  new Option('--timeout <time>', 'how long to wait')
    .argParser(parseDuration)
    .default(450_000, '450s');

/** After each request, a waiting command pauses for a multiple of the time that the request took. */
const PAUSE = { factor: 4, minMs: 10, maxMs: 2000 };

/** Lets a loop that asks the scheduler sleep until the watch subject reports a change. */
export class Changes {
  readonly stop: () => void;
  private change = new AbortController();
  private wokeAtMs = performance.now();

  constructor(client: Pick<Client, 'watch'>) {
    this.stop = client.watch(() => this.change.abort());
  }

  /** Waits for a change since the last call, or for `timeoutMs`. The pause bounds the scheduler's load. */
  async next(timeoutMs = MAX_TIMER_MS): Promise<void> {
    const busyMs = performance.now() - this.wokeAtMs;
    const pauseMs = Math.min(PAUSE.minMs + busyMs * PAUSE.factor, PAUSE.maxMs, timeoutMs);
    await sleep(pauseMs);
    await sleep(timeoutMs - pauseMs, undefined, { signal: this.change.signal }).catch(
      () => undefined,
    );
    this.change = new AbortController();
    this.wokeAtMs = performance.now();
  }
}

export const isUnavailable = (error: unknown): error is RequestError =>
  error instanceof RequestError && error.code === 'Unavailable';

/** A check returns what it still waits for, or undefined when the wait is over. */
type Check = () => Promise<string | undefined>;

/** One time limit for any number of waits. Each wait continues through an outage. */
export class Deadline {
  /** What the last check of the current wait returned. */
  waitingFor: string | undefined;
  private readonly endsAtMs: number;

  constructor(private readonly timeoutMs: number) {
    this.endsAtMs = Date.now() + timeoutMs;
  }

  /** Runs `check` now, and after each change that the scheduler reports. */
  async watch(client: Pick<Client, 'watch'>, check: Check): Promise<void> {
    const changes = new Changes(client);
    const pause = (hasFailed: boolean) =>
      changes.next(Math.min(this.leftMs(), hasFailed ? 1000 : Infinity));
    await this.until(check, pause).finally(changes.stop);
  }

  /** Polls a condition on this host, such as a socket or a file, which nothing announces. */
  poll(check: Check): Promise<void> {
    let polls = 0;
    return this.until(check, () =>
      sleep(backoffMs(++polls, { firstDelayMs: 20, maxDelayMs: 100 })),
    );
  }

  private async until(check: Check, pause: (hasFailed: boolean) => Promise<void>): Promise<void> {
    for (;;) {
      const expiry = new AbortController();
      const outcome = await Promise.race([
        check().catch((error: unknown) => {
          if (isUnavailable(error)) return error;
          throw error;
        }),
        // A check that is under way at the deadline may finish, so that the error can quote it.
        sleep(this.leftMs() + GRACE_MS, 'the scheduler does not answer', { signal: expiry.signal }),
      ]).finally(() => expiry.abort());
      this.waitingFor = outcome instanceof Error ? outcome.message : outcome;
      if (this.waitingFor === undefined) return;
      if (this.leftMs() === 0)
        throw new Error(`timed out after ${this.timeoutMs / 1000} s: ${this.waitingFor}`);
      await pause(outcome instanceof Error);
    }
  }

  private leftMs(): number {
    return Math.min(Math.max(this.endsAtMs - Date.now(), 0), MAX_TIMER_MS - GRACE_MS);
  }
}
