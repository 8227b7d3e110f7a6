import { Command } from 'commander';
import { type Bus, listFleets, listHosts, listMachines } from '@softmetal/bus';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { fleetColumns, hostColumns, machineColumns } from '../output/columns';
import { type OutputFlags, outputOption, printResult } from '../output/format';
import { type Column, table } from '../output/table';
import { print, progress } from '../output/terminal';
import { warnOfUnplaced } from '../output/unplaced';

type Flags = ClientFlags & OutputFlags & { fleet?: string };

function printList<T>(
  list: { items: T[] },
  columns: Column<T>[],
  kind: string,
  flags: Flags,
): void {
  printResult(list, flags, (options) => {
    if (list.items.length > 0) return table(list.items, columns, options);
    progress(`There are no ${kind}.`);
    return undefined;
  });
}

function lister(
  kind: string,
  description: string,
  show: (bus: Bus, flags: Flags) => Promise<void>,
): Command {
  return addClientFlags(new Command(kind).alias(kind.slice(0, -1)).description(description))
    .addOption(outputOption())
    .action((flags: Flags) => withBus(flags, (bus) => show(bus, flags)));
}

const fleets = lister('fleets', 'list fleets', async (bus, flags) => {
  const items = await listFleets(bus, { namespace: flags.namespace });
  const { problem } = await bus.call('fleets.list', { limit: 1 });
  const list = { items, problem };
  printList(list, fleetColumns, 'fleets', flags);
  if (problem !== undefined) throw new Error(problem);
}).option('-n, --namespace <namespace>', 'only this namespace');

const machines = lister('machines', 'list machines', async (bus, flags) => {
  const list = await listMachines(bus, { namespace: flags.namespace, fleet: flags.fleet });
  printList(list, machineColumns, 'machines', flags);
  warnOfUnplaced(list.unplaced);
})
  .option('-n, --namespace <namespace>', 'only this namespace')
  .option('--fleet <name>', 'only this fleet');

const hosts = lister('hosts', 'list hosts', async (bus, flags) => {
  printList({ items: await listHosts(bus) }, hostColumns, 'hosts', flags);
});

const credentials = addClientFlags(
  new Command('credentials')
    .description("print a machine's BMC login")
    .argument('<machine>')
    .option('-n, --namespace <namespace>', "the machine's namespace")
    .addOption(outputOption()),
).action((name: string, flags: Flags) =>
  withBus(flags, async (bus) => {
    const login = await bus.call('machine.credentials', refOf(name, flags));
    printResult(login, flags, () =>
      Object.entries(login)
        .map((pair) => pair.join(': '))
        .join('\n'),
    );
  }),
);

const ca = addClientFlags(
  new Command('ca').description("print the certificate that verifies the cluster's BMCs"),
).action((flags: Flags) =>
  withBus(flags, async (bus) => print((await bus.call('cluster.ca', {})).certificate.trimEnd())),
);

export const get = new Command('get')
  .description("list fleets, machines or hosts, or print a machine's credentials or the CA")
  .addCommand(fleets)
  .addCommand(machines)
  .addCommand(hosts)
  .addCommand(credentials)
  .addCommand(ca);
