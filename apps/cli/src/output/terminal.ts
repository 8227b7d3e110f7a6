/** Results go to standard output; progress and warnings to standard error. */
import { styleText } from 'node:util';

let eraseLiveLines: (() => void) | undefined;
let lastWriteMs = performance.now();

/** How long ago anything was written. */
const silenceMs = (): number => performance.now() - lastWriteMs;

/** Records output that was not written through this module. */
export function noteWrite(): void {
  lastWriteMs = performance.now();
}

/** Registers a function that erases the progress lines before anything else is written. */
export function beforeWriting(erase: (() => void) | undefined): void {
  eraseLiveLines = erase;
}

export function print(text: string, end = '\n'): void {
  eraseLiveLines?.();
  noteWrite();
  process.stdout.write(text + end);
}

/** Ends a command that would otherwise print for ever, once a reader such as `head` has left. */
export function exitWithReader(): void {
  process.stdout.once('error', () => process.exit());
}

export function progress(text: string): void {
  eraseLiveLines?.();
  noteWrite();
  process.stderr.write(`${text}\n`);
}

export type Colour = 'green' | 'yellow' | 'red' | 'dim';

/** Colours text for standard error. Node's hasColors() honours NO_COLOR and TERM=dumb. */
export function coloured(colour: Colour, text: string): string {
  const { stderr } = process;
  return stderr.isTTY && stderr.hasColors() ? styleText(colour, text, { stream: stderr }) : text;
}

export function warn(text: string): void {
  progress(`${coloured('yellow', 'warning:')} ${text}`);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** One word of a POSIX shell, for lines that are printed to be pasted. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

const MAX_SILENCE_MS = 5000;
const CHECK_EVERY_MS = 500;

/** Keeps the messages of `reportingWait` from interrupting a question to the user. */
export async function awaitingUser<T>(answer: Promise<T>): Promise<T> {
  noteWrite();
  const timer = setInterval(noteWrite, CHECK_EVERY_MS);
  return answer.finally(() => clearInterval(timer));
}

/** Says what `work` waits for, whenever nothing else has been written for five seconds. */
export async function reportingWait<T>(
  waitingFor: string | (() => string),
  work: Promise<T>,
  say = progress,
): Promise<T> {
  const startedAtMs = performance.now();
  const timer = setInterval(() => {
    if (silenceMs() < MAX_SILENCE_MS) return;
    const elapsedMs = performance.now() - startedAtMs;
    const what = typeof waitingFor === 'string' ? waitingFor : waitingFor();
    say(`waiting (${Math.round(elapsedMs / 1000)} s): ${what}`);
  }, CHECK_EVERY_MS);
  return work.finally(() => clearInterval(timer));
}
