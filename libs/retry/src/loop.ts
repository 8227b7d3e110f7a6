import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from './retry';

export interface LoopOptions {
  /** One level-triggered pass. It is never run twice at once. */
  pass: () => Promise<void>;
  /** The longest time between passes, which bounds the cost of a missed wake-up. */
  periodMs: number;
  /** The least time from the end of a pass to the next, so that more wake-ups share that one. */
  pauseMs?: (lastPassMs: number) => number;
  onError: (error: unknown) => void;
}

/**
 * Runs a pass on each wake-up and on a timer. Any number of wake-ups during a pass cause one more
 * pass.
 */
export class Loop {
  private running: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;
  private wanted = false;
  private stopped = false;
  private failures = 0;
  private pauseEndsAtMs = 0;

  constructor(private readonly options: LoopOptions) {}

  readonly wake = (): void => {
    if (this.stopped) return;
    this.wanted = true;
    this.running ??= this.run();
  };

  /** Resolves when the pass under way, if any, has ended. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private async run(): Promise<void> {
    clearTimeout(this.timer);
    // Lets wake-ups from the same burst of events share the pass.
    await new Promise((resolve) => setImmediate(resolve));
    while (this.wanted && !this.stopped) {
      const leftMs = this.pauseEndsAtMs - performance.now();
      if (leftMs >= 1) {
        await sleep(leftMs);
        continue;
      }
      const startedAtMs = performance.now();
      this.wanted = false;
      try {
        await this.options.pass();
        this.failures = 0;
      } catch (error) {
        this.failures++;
        this.options.onError(error);
      }
      const nowMs = performance.now();
      this.pauseEndsAtMs = nowMs + (this.options.pauseMs?.(nowMs - startedAtMs) ?? 0);
    }
    this.running = undefined;
    if (!this.stopped) this.timer = setTimeout(this.wake, this.delayMs());
  }

  private delayMs(): number {
    const { periodMs } = this.options;
    return this.failures === 0 ? periodMs : Math.min(backoffMs(this.failures), periodMs);
  }
}
