import type { Command, Option } from 'commander';
import { type Kind, kindCalled } from '../kinds';

/** What may come next: these words, or the names of what the running system has. */
export type Expectation =
  { words: readonly string[] } | { namesOf: Kind | 'namespace'; given: Record<string, string> };

/** Follows the words before the cursor through the commands, their flags and their arguments. */
export function expectation(
  program: Command,
  before: readonly string[],
  current: string,
): Expectation {
  let command = program;
  let open: Option | undefined;
  const operands: string[] = [];
  const given: Record<string, string> = {};
  // bash makes a word of the "=" in --flag=value.
  for (const word of before.filter((each) => each !== '=')) {
    const below = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
    if (open) {
      given[open.attributeName()] = word;
      open = undefined;
    } else if (word.startsWith('-')) {
      open = command.options.find(
        ({ short, long, required }) => required && [short, long].includes(word),
      );
    } else if (below) command = below;
    else operands.push(word);
  }

  if (open) {
    const name = open.name();
    const isNamed = name === 'fleet' || name === 'namespace';
    return isNamed ? { namesOf: name, given } : { words: open.argChoices ?? [] };
  }
  if (current.startsWith('-'))
    return {
      words: command
        .createHelp()
        .visibleOptions(command)
        .flatMap(({ long }) => long ?? []),
    };
  if (command.commands.length > 0) return { words: command.commands.map((each) => each.name()) };
  const slots = command.registeredArguments;
  const slot = slots[operands.length] ?? slots.find(({ variadic }) => variadic);
  if (!slot || slot.argChoices) return { words: slot?.argChoices ?? [] };
  // A plain "name" is of the kind that came before it, as in `describe host NAME`.
  const kind = kindCalled(
    (slot.name() === 'name' ? (operands[0] ?? command.parent?.name()) : slot.name()) ?? '',
  );
  return kind ? { namesOf: kind, given } : { words: [] };
}
