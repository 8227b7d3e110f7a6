import { Argument, Command, Option } from 'commander';
import { selectorOption } from '@softmetal/command-line';
import { describeFault, displayName, FaultRule, FaultTarget, Protocol } from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { addBmcFlags, type BmcFlags, withBmcs } from '../client/bmcs';
import { faultColumns } from '../output/columns';
import { type OutputFlags, printResult, resultOption } from '../output/format';
import { table } from '../output/table';
import { count, print, progress } from '../output/terminal';

const onMachines = (name: string, description: string): Command =>
  addBmcFlags(new Command(name).description(description).argument('[machines...]'))
    .addOption(selectorOption())
    .option('--fleet <name>', "only this fleet's machines");

function ruleOf(flags: object): FaultRule {
  const fields = Object.entries(flags).filter(([name]) => name in FaultRule.shape);
  const { data, error } = FaultRule.safeParse(Object.fromEntries(fields));
  if (data) return data;
  const problems = error.issues.map(({ path: [field], message }) =>
    field
      ? `--${String(field)}: ${message}`
      : 'give exactly one of --status, --delay, --drop and --ignore',
  );
  throw new UsageError(problems.join('; '));
}

const add = onMachines('add', 'make BMCs fail some requests')
  .addOption(
    new Option('--on <requests>', 'which requests')
      .choices(FaultTarget.options)
      .makeOptionMandatory(),
  )
  .addOption(new Option('--protocol <name>', 'only by this protocol').choices(Protocol.options))
  .option('--status <code>', 'answer with this error, from 400 to 599')
  .option('--delay <time>', 'answer this much later, such as 30s')
  .option('--drop', 'never answer')
  .option('--ignore', 'answer success, and do nothing')
  .option('--times <count>', 'end after striking this many requests of a machine')
  .option('--rate <fraction>', 'strike only this part of the requests, such as 0.2')
  .option('--seed <number>', 'strike the same requests in each run (default: a random seed)')
  .option('--for <time>', 'end after this long, such as 5m')
  .action((names: string[], flags: BmcFlags) => {
    const rule = ruleOf(flags);
    if (names.length === 0 && !flags.selector && flags.fleet === undefined)
      throw new UsageError('name the machines, or give --selector or --fleet');
    return withBmcs(flags, async (bmcs) => {
      const { id, machines } = await bmcs.addFault(names, rule);
      print(`fault ${id} added to ${count(machines, 'machine')}: ${describeFault(rule)}`);
    });
  });

const list = onMachines('list', 'list the faults that are in force')
  .addOption(resultOption())
  .action((names: string[], flags: BmcFlags & OutputFlags) =>
    withBmcs(flags, async (bmcs) => {
      const items = await bmcs.listFaults(names);
      printResult({ items }, flags, () => {
        if (items.length === 0) {
          progress('No faults.');
          return undefined;
        }
        const machine = ({ machine: name, namespace }: (typeof items)[number]) =>
          displayName({ name, namespace });
        return table(items, [{ title: 'MACHINE', value: machine }, ...faultColumns]);
      });
    }),
  );

const clear = onMachines('clear', 'end the faults of these machines, or of all').action(
  (names: string[], flags: BmcFlags) =>
    withBmcs(flags, async (bmcs) =>
      print(`${count((await bmcs.clearFaults(names)).cleared, 'fault')} cleared`),
    ),
);

export const fault = new Command('fault').addCommand(add).addCommand(list).addCommand(clear);

export const link = addBmcFlags(new Command('link'))
  .argument('<machine>')
  .argument('<interface>', 'its name or its MAC')
  .addArgument(new Argument('<state>').choices(['up', 'down']))
  .action((name: string, nic: string, state: 'up' | 'down', flags: BmcFlags) =>
    withBmcs(flags, async (bmcs) => {
      const { changed } = await bmcs.link(name, nic, state);
      print(`${nic} of ${name} ${changed ? 'is' : 'was already'} ${state}`);
    }),
  );
