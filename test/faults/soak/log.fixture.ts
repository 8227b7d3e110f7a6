const secondsSince = (ms) => ((Date.now() - ms) / 1000).toFixed(1);

/** What one seed has done: its steps for a failure's message, and its counts for a success's. */
export function createLog(seed) {
  const startedAtMs = Date.now();
  const lines = [];
  const counts = new Map();
  let steps = 0;

  const write = (text) => lines.push(`${new Date().toISOString().slice(11, 23)} ${text}`);
  const count = (name) => counts.set(name, (counts.get(name) ?? 0) + 1);

  const log = {
    count,
    faults: 0,
    /** How many faults have struck and are not yet healed. */
    active: 0,
    step: (title) => write(`${String(++steps).padStart(4)}. ${title}`),
    fault(kind, title) {
      log.faults++;
      count(kind);
      log.step(title);
    },
    outcome(title, outcome) {
      count(`operations ${outcome.split(':')[0]}${log.active > 0 ? ', during a fault' : ''}`);
      write(`        (${title}: ${outcome})`);
    },
    steps: () => lines.join('\n'),
    summary: () =>
      `Seed ${seed}: ${log.faults} faults in ${steps} steps and ${secondsSince(startedAtMs)} s\n` +
      [...counts]
        .sort()
        .map(([name, times]) => `${String(times).padStart(5)}  ${name}\n`)
        .join(''),
  };
  return log;
}
