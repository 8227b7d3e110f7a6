import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { commandFirst } from '../command-first';
import { print } from '../output/terminal';
import { expectation } from './expectation';

/** A shell waits for the answer, so a system that is slow or down gives no names. */
const PATIENCE_MS = 2000;

/** Prints the candidates for the last of `words`, which is the one under the cursor. */
export async function answer(
  words: string[],
  programFor: (name?: string) => Promise<Command>,
): Promise<never> {
  const current = words.at(-1) ?? '';
  const typed = words.slice(0, -1);
  const before = typed[0] === 'help' ? typed.slice(1) : commandFirst(typed);
  const next = expectation(await programFor(before[0]), before, current);
  const candidates =
    'words' in next
      ? next.words
      : await Promise.race([
          (await import('./names')).namesOf(next.namesOf, next.given).catch(() => []),
          sleep(PATIENCE_MS, []),
        ]);
  const matching = candidates.filter((word) => word.startsWith(current));
  if (matching.length > 0) print(matching.join('\n'));
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(0);
}
