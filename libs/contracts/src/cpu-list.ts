/** Linux's own ceiling (NR_CPUS). It keeps "0-4000000000" from filling memory. */
const MAX_CPU = 8191;

/**
 * Reads a list in the syntax of sysfs and libvirt, such as "0-3,8,^2".
 * Returns the numbers in ascending order, or undefined if the text is no such list.
 */
export function parseCpuList(list: string): number[] | undefined {
  const included = new Set<number>();
  const excluded = new Set<number>();
  const terms = list.replace(/\s+/g, ' ').replace(/ ?- ?/g, '-').replace(/\^ /g, '^');
  for (const term of terms.split(/[\s,]+/).filter(Boolean)) {
    const match = /^(\^?)(\d+)(?:-(\d+))?$/.exec(term);
    if (!match) return undefined;
    const first = Number(match[2]);
    const last = Number(match[3] ?? first);
    if (last < first || last > MAX_CPU) return undefined;
    for (let cpu = first; cpu <= last; cpu++) (match[1] ? excluded : included).add(cpu);
  }
  return [...included].filter((cpu) => !excluded.has(cpu)).sort((a, b) => a - b);
}

export function formatCpuList(cpus: Iterable<number>): string {
  const runs: [first: number, last: number][] = [];
  for (const cpu of [...new Set(cpus)].sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.[1] === cpu - 1) run[1] = cpu;
    else runs.push([cpu, cpu]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(',');
}
