import { createLogUpdate } from 'log-update';
import type { MachineView } from '@softmetal/contracts';
import { padded } from './table';
import { beforeWriting, type Colour, coloured, noteWrite, progress } from './terminal';

type Progress = Pick<MachineView, 'uuid' | 'name' | 'host' | 'phase' | 'message'>;
type Show = (machines: Progress[]) => void;

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const SETTLED: Partial<Record<Progress['phase'], [mark: string, colour: Colour]>> = {
  Ready: ['✓', 'green'],
  Failed: ['✗', 'red'],
};

const stateOf = ({ phase, message }: Progress): string =>
  (message ? `${phase}: ${message}` : phase).replace(/\p{Cc}+/gu, ' ');

/** A line for each machine, redrawn in place on a terminal. A pipe gets one for each change. */
export function showingProgress(work: (show: Show) => Promise<void>): Promise<void> {
  return process.stderr.isTTY && process.env.TERM !== 'dumb' ? live(work) : plain(work);
}

function plain(work: (show: Show) => Promise<void>): Promise<void> {
  const shown = new Map<string, string>();
  return work((machines) => {
    for (const machine of machines) {
      const state = stateOf(machine);
      if (shown.get(machine.uuid) !== state) progress(`  ${machine.name}: ${state}`);
      shown.set(machine.uuid, state);
    }
  });
}

async function live(work: (show: Show) => Promise<void>): Promise<void> {
  // The cursor stays visible, so nothing has to be restored if a signal ends the process.
  const update = createLogUpdate(process.stderr, { showCursor: true });
  const startedAtMs = Date.now();
  let machines: Progress[] = [];
  const draw = (): void => {
    const { columns, rows } = process.stderr;
    const size = { columns: columns || 80, rows: rows || 24 };
    if (machines.length === 0) return;
    update(frame(machines, Date.now() - startedAtMs, size));
    noteWrite();
  };
  const timer = setInterval(draw, FRAME_MS);
  beforeWriting(() => update.clear());
  try {
    await work((now) => (machines = now));
  } finally {
    clearInterval(timer);
    beforeWriting(undefined);
    draw();
    update.done();
  }
}

/** Where the terminal is too small for all machines, the Ready ones are the first to be left out. */
export function frame(
  machines: Progress[],
  elapsedMs: number,
  { columns, rows }: { columns: number; rows: number },
): string {
  const ready = machines.filter(({ phase }) => phase === 'Ready');
  const room = Math.max(rows - 3, 1);
  const shown =
    machines.length <= room
      ? machines
      : [...machines.filter(({ phase }) => phase !== 'Ready'), ...ready].slice(0, room);
  const names = padded(shown.map(({ name, host }) => [name, host]));
  const spinner = SPINNER.charAt(Math.floor(elapsedMs / FRAME_MS) % SPINNER.length);
  const lines = shown.map((machine, index) => {
    const [mark, colour] = SETTLED[machine.phase] ?? [spinner, 'yellow'];
    const text = [...(names[index] ?? []), stateOf(machine)].join('  ');
    return `  ${coloured(colour, mark)} ${text.slice(0, columns - 5)}`;
  });
  const hidden = machines.length - shown.length;
  const total = `${ready.length} of ${machines.length} Ready, ${Math.floor(elapsedMs / 1000)} s`;
  return [
    ...lines,
    coloured('dim', `  ${total}${hidden > 0 ? ` (${hidden} not shown)` : ''}`),
  ].join('\n');
}
