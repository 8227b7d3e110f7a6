/** What a benchmark finds, and how it is judged. */

export interface Target {
  /** What is compared: our median divided by the baseline's, or our median itself. */
  of: 'ratio' | 'value';
  atLeast?: number;
  atMost?: number;
}

export interface Figure {
  work: string;
  unit: string;
  /** One for each run. */
  samples: number[];
  /** Measured in the same run. It has no samples if it is a peer that was not given. */
  baseline?: { name: string; samples: number[] };
  target?: Target;
}

export interface Settings {
  runs: number;
  soakMinutes: number;
}

export type Benchmark = (settings: Settings) => Promise<Figure[]>;

export function median(samples: readonly number[]): number | undefined {
  const sorted = samples.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}

export function ratioOf({ samples, baseline }: Figure): number | undefined {
  const [ours, theirs] = [median(samples), median(baseline?.samples ?? [])];
  return ours === undefined || theirs === undefined ? undefined : ours / theirs;
}

/** Undefined if there is no target, or nothing to compare with. */
export function isMet(figure: Figure): boolean | undefined {
  if (!figure.target) return undefined;
  const { of, atLeast = -Infinity, atMost = Infinity } = figure.target;
  const found = of === 'ratio' ? ratioOf(figure) : median(figure.samples);
  return found === undefined ? undefined : found >= atLeast && found <= atMost;
}
