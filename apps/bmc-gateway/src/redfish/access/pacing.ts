import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { tooManyLogins } from '../errors';

/** Failures that a source may have at once. It earns one back at each interval. */
const BURST = 20;
const INTERVAL_MS = 100;
const MAX_WAITING = 10;
const MAX_SOURCES = 4096;

interface Source {
  /** When it will have earned back all its failures. */
  clearAtMs: number;
  inTurn: LimitFunction;
}

/**
 * Bounds the rate at which one source can guess passwords. Many clients share an address, so a
 * source that has failed too often is not locked out: its log-ins take turns, and only those that
 * find the queue full are refused. A right one costs its source nothing.
 */
export class Pacing {
  /** The one that failed longest ago comes first. */
  private readonly sources = new Map<string, Source>();

  constructor(
    private readonly nowMs: () => number = () => performance.now(),
    private readonly wait: (ms: number) => Promise<unknown> = sleep,
  ) {}

  get size(): number {
    return this.sources.size;
  }

  /** `check` gives undefined for a failure. */
  async attempt<T>(name: string, check: () => Promise<T | undefined>): Promise<T | undefined> {
    const counted = async () => {
      const result = await check();
      if (result === undefined) this.fail(name);
      return result;
    };
    const source = this.sources.get(name);
    if (!source || this.waitMs(source) <= 0) return counted();
    if (source.inTurn.pendingCount >= MAX_WAITING) throw tooManyLogins();
    return source.inTurn(async () => {
      if (this.waitMs(source) > 0) await this.wait(this.waitMs(source));
      return counted();
    });
  }

  private waitMs({ clearAtMs }: Source): number {
    return clearAtMs - this.nowMs() - (BURST - 1) * INTERVAL_MS;
  }

  private fail(name: string): void {
    const nowMs = this.nowMs();
    const source = this.sources.get(name) ?? { clearAtMs: nowMs, inTurn: pLimit(1) };
    // Slow checks that began together can fail together. That must not make a long wait.
    const latestMs = nowMs + (BURST + MAX_WAITING) * INTERVAL_MS;
    source.clearAtMs = Math.min(Math.max(source.clearAtMs, nowMs) + INTERVAL_MS, latestMs);
    this.sources.delete(name);
    this.sources.set(name, source);
    const [oldest] = this.sources.keys();
    if (oldest !== undefined && this.size > MAX_SOURCES) this.sources.delete(oldest);
  }
}
