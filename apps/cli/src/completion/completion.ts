import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command, type Option } from 'commander';
import { commandFirst } from '../dispatch';
import { kindNamed, type Kind } from '../kinds';
import { print } from '../output/terminal';

/** A shell waits for the answer, so a system that is slow or down gives no names. */
const TIMEOUT_MS = 2000;

/** Prints the candidates for the last of `words`, which is the one under the cursor. */
export async function answer(
  words: string[],
  programFor: (name?: string) => Promise<Command>,
): Promise<never> {
  const current = words.at(-1) ?? '';
  const typed = words.slice(0, -1);
  const before = typed[0] === 'help' ? typed.slice(1) : commandFirst(typed);
  const next = candidatesFor(await programFor(before[0]), before, current);
  const candidates =
    'words' in next
      ? next.words
      : await Promise.race([
          (await import('./names')).namesOf(next.namesOf, next.given).catch(() => []),
          sleep(TIMEOUT_MS, []),
        ]);
  const matching = candidates.filter((word) => word.startsWith(current));
  if (matching.length > 0) print(matching.join('\n'));
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(0);
}

/**
 * The candidates for the next word: either fixed words, or the names of objects in the running
 * system.
 */
export type Candidates =
  { words: readonly string[] } | { namesOf: Kind | 'namespace'; given: Record<string, string> };

/** Follows the words before the cursor through the commands, their flags and their arguments. */
export function candidatesFor(
  program: Command,
  before: readonly string[],
  current: string,
): Candidates {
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
  const kind = kindNamed(
    (slot.name() === 'name' ? (operands[0] ?? command.parent?.name()) : slot.name()) ?? '',
  );
  return kind ? { namesOf: kind, given } : { words: [] };
}

/**
 * Each script passes the words so far to `softmetal __complete`, which prints a candidate a line.
 * Where there is none, the shell completes file names.
 */
const SCRIPTS = {
  bash: `
_softmetal() {
  mapfile -t COMPREPLY < <("$1" __complete "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _softmetal softmetal`,

  zsh: `
#compdef softmetal
_softmetal() {
  local -a found
  found=(\${(f)"$(\${words[1]} __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _softmetal ]]; then _softmetal "$@"; else compdef _softmetal softmetal; fi`,

  fish: `
function __softmetal_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l found ($words[1] __complete $words[2..] "$current" 2>/dev/null)
  if set -q found[1]
    printf '%s\\n' $found
  else
    __fish_complete_path "$current"
  end
end
complete -c softmetal -f -a '(__softmetal_complete)'`,
};

export const completion = new Command('completion')
  .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
  .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell].trim()));
