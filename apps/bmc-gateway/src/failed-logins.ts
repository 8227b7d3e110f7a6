/** How many failures a source may have in a burst. It gets one back at each interval. */
const BURST = 20;
const INTERVAL_MS = 100;
/** Slow checks that began together can fail together, so the wait that they add is limited. */
const MAX_EXCESS = 10;
const MAX_SOURCES = 4096;

/** Bounds the rate at which one source can guess passwords. A successful login is not counted. */
export class FailedLogins {
  onFailure: ((source: string) => void) | undefined;

  /**
   * The time at which each source will have all its failures back. The one that failed longest ago
   * is first.
   */
  private readonly clearAtMs = new Map<string, number>();

  constructor(private readonly nowMs: () => number = () => performance.now()) {}

  get size(): number {
    return this.clearAtMs.size;
  }

  /** Returns how long the source must wait, which is zero if it may try now. */
  waitMs(source: string): number {
    const owedMs = (this.clearAtMs.get(source) ?? 0) - this.nowMs();
    return Math.max(0, owedMs - (BURST - 1) * INTERVAL_MS);
  }

  add(source: string): void {
    this.onFailure?.(source);
    const nowMs = this.nowMs();
    const nextMs = Math.max(this.clearAtMs.get(source) ?? 0, nowMs) + INTERVAL_MS;
    this.clearAtMs.delete(source);
    this.clearAtMs.set(source, Math.min(nextMs, nowMs + (BURST + MAX_EXCESS) * INTERVAL_MS));
    const [oldest] = this.clearAtMs.keys();
    if (oldest !== undefined && this.size > MAX_SOURCES) this.clearAtMs.delete(oldest);
  }
}
