/** Failures that a source may have at once. It earns one back at each interval. */
const BURST = 20;
const INTERVAL_MS = 100;
const MAX_WAIT_MS = 1000;
const MAX_SOURCES = 4096;

/**
 * Bounds the rate at which one source can guess passwords. Many clients share an address, so a
 * source that has failed too often is not locked out: its log-ins take turns, and only those that
 * would wait long are refused.
 */
export class Pacing {
  /** When each source will have earned back all its failures. The least recent comes first. */
  private readonly clearAtMs = new Map<string, number>();

  get size(): number {
    return this.clearAtMs.size;
  }

  /** How long a log-in must wait, or undefined to refuse it unchecked. A wait counts as a failure. */
  turn(source: string, nowMs: number): number | undefined {
    const waitMs = (this.clearAtMs.get(source) ?? nowMs) - nowMs - (BURST - 1) * INTERVAL_MS;
    if (waitMs <= 0) return 0;
    if (waitMs > MAX_WAIT_MS) return undefined;
    this.fail(source, nowMs);
    return waitMs;
  }

  fail(source: string, nowMs: number): void {
    const fromMs = Math.max(this.clearAtMs.get(source) ?? nowMs, nowMs);
    const latestMs = nowMs + BURST * INTERVAL_MS + MAX_WAIT_MS;
    this.clearAtMs.delete(source);
    this.clearAtMs.set(source, Math.min(fromMs + INTERVAL_MS, latestMs));
    const [oldest] = this.clearAtMs.keys();
    if (oldest !== undefined && this.size > MAX_SOURCES) this.clearAtMs.delete(oldest);
  }
}
