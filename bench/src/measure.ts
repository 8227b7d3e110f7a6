import { readFile } from 'node:fs/promises';

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedAtMs = performance.now();
  await work();
  return performance.now() - startedAtMs;
}

/**
 * Runs the contenders in turn, `runs` times over, so that a change in the machine's load falls on
 * all of them alike. One that is undefined, as a peer that was not given, gets no samples.
 */
export async function inTurns<Name extends string, Sample>(
  runs: number,
  contenders: Record<Name, (() => Promise<Sample>) | undefined>,
): Promise<Record<Name, Sample[]>> {
  const names = Object.keys(contenders) as Name[];
  const entries = names.map((name): [Name, Sample[]] => [name, []]);
  for (let run = 0; run < runs; run++) {
    for (const [name, samples] of entries) {
      const measure = contenders[name];
      if (measure) samples.push(await measure());
    }
  }
  return Object.fromEntries(entries) as Record<Name, Sample[]>;
}

/** A line of /proc/PID/smaps_rollup (Pss) or of /proc/PID/status (VmRSS, and its peak, VmHWM). */
export async function memoryMiB(pid: number, field: 'Pss' | 'VmRSS' | 'VmHWM'): Promise<number> {
  const text = await readFile(
    `/proc/${pid}/${field === 'Pss' ? 'smaps_rollup' : 'status'}`,
    'utf8',
  );
  const [, kiB] = new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(text) ?? [];
  if (kiB === undefined) throw new Error(`process ${pid} has no ${field}`);
  return Number(kiB) / 1024;
}

/** A figure counts only if the work was really done. */
export function insist(condition: boolean, what: string): asserts condition {
  if (!condition) throw new Error(`the benchmark went wrong: expected that ${what}`);
}
