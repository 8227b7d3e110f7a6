import { CATALOG } from './catalog';
import { commandFirst } from './dispatch';
import { programFor } from './program';

const examples = Object.values(CATALOG)
  .flatMap((entries) => Object.values(entries))
  .flatMap((entry) => entry.examples);

/** Makes each command refuse by throwing, and only say that it was reached. */
function disarm(command, reached) {
  command.exitOverride();
  if (command.commands.length === 0) command.action(() => reached.push(command.name()));
  for (const below of command.commands) disarm(below, reached);
}

test.each(examples)('the example "%s" is a command line that is taken', async (example) => {
  const [line] = example.replace('"$HEAT_URL"', 'https://heat.example/signal').split(/ [|>] /);
  const words = line.split(' ');
  const program = await programFor(words[0]);
  const reached = [];
  disarm(program, reached);
  await program.parseAsync(words, { from: 'user' });
  expect(reached).toHaveLength(1);
});

test.each([
  ['get machines', 'get machines'],
  ['-n ci get machines', 'get machines -n ci'],
  ['--namespace=ci --state-dir /s get m', 'get m --namespace=ci --state-dir /s'],
  ['-n ci power -- a on', 'power -n ci -- a on'],
  ['get fleet/lab -o yaml', 'get fleet lab -o yaml'],
  ['delete fleet/a fleet/b --wait', 'delete fleet a b --wait'],
  ['describe machine/ci/lab-0', 'describe machine ci/lab-0'],
  ['power ci/lab-0 on', 'power ci/lab-0 on'],
  ['help export ironic', 'export ironic --help'],
  ['help', '--help'],
])('%s', (typed, targets) => {
  expect(commandFirst(typed.split(' '))).toEqual(targets.split(' '));
});
