import { Command, Option } from 'commander';
import { outputOption, selectorOption } from '@softmetal/command-line';
import { listQuirks } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, refOf, withClient } from '../client/client';
import { requireReadAccess } from '../client/installation';
import { KIND_NAMES } from '../kinds';
import { fleets, hosts, type Listing, machines, networks } from '../lists/listings';
import { type ListFlags, showChanges, showList } from '../lists/show';
import { facts } from '../output/descriptions';
import { type OutputFlags, printResult, resultOption } from '../output/format';
import { table } from '../output/table';
import { print } from '../output/terminal';
import { linkOf, requireDashboard } from '../up/dashboard';

type Flags = ClientFlags & OutputFlags;

function lister<T extends object>(listing: Listing<T>): Command {
  const [plural, ...aliases] = KIND_NAMES[listing.kind];
  const command = new Command(plural)
    .aliases(aliases)
    .description(`list ${plural} (${aliases.join(', ')})`)
    .argument(`[${plural}...]`, 'only those with these names')
    .addOption(
      outputOption(['wide', 'name', 'json', 'yaml'], 'more columns, only names, or all fields'),
    )
    .addOption(selectorOption())
    .option('-w, --watch', 'go on printing each one that changes')
    .option('--no-headers', "leave out the table's first line");
  if (listing.kind !== 'host') {
    command
      .option('-n, --namespace <namespace>', 'only this namespace')
      .addOption(new Option('-A, --all-namespaces', 'the default').conflicts('namespace'));
  }
  return addClientFlags(command).action(
    (names: string[], flags: ClientFlags & ListFlags & { watch?: boolean }) =>
      withClient(flags, (client) =>
        (flags.watch ? showChanges : showList)(client, listing, names, flags),
      ),
  );
}

const credentials = addClientFlags(
  new Command('credentials')
    .aliases(['credential', 'creds'])
    .description("print a machine's BMC login")
    .argument('<machine>')
    .option('-n, --namespace <namespace>', "the machine's namespace")
    .addOption(resultOption()),
).action((name: string, flags: Flags) =>
  withClient(flags, async (client) => {
    const login = await client.call('machine.credentials', refOf(name, flags));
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
  withClient(flags, async (client) =>
    print((await client.call('cluster.ca', {})).certificate.trimEnd()),
  ),
);

const dashboard = addClientFlags(
  new Command('dashboard')
    .description("print the dashboard's links and tokens")
    .addOption(resultOption()),
).action(async (flags: Flags) => {
  requireReadAccess(flags.stateDir);
  const access = await requireDashboard(flags.stateDir);
  const { url, token, readOnlyToken } = access;
  const readOnlyLink = readOnlyToken && linkOf(url, readOnlyToken);
  printResult(access, flags, () =>
    facts({ Link: linkOf(url, token), 'Read-only link': readOnlyLink, Token: token }),
  );
});

const quirks = new Command('quirks')
  .alias('quirk')
  .description('list the quirks that a BMC can have; needs no running service')
  .addOption(resultOption())
  .action((flags: OutputFlags) => {
    const items = listQuirks();
    printResult({ items }, flags, (options) =>
      table(
        items,
        [
          { title: 'NAME', value: ({ name }) => name },
          { title: 'SEEN ON', value: ({ seenOn }) => seenOn },
          { title: 'HANDLED BY', value: ({ handledBy }) => handledBy, wide: true },
          { title: 'SOURCE', value: ({ source }) => source, wide: true },
          { title: 'BEHAVIOUR', value: ({ behaviour }) => behaviour.replaceAll('`', '') },
        ],
        options,
      ),
    );
  });

export const get = new Command('get')
  .addCommand(lister(fleets))
  .addCommand(lister(machines).option('--fleet <name>', 'only this fleet'))
  .addCommand(lister(networks).option('--fleet <name>', 'only this fleet'))
  .addCommand(lister(hosts))
  .addCommand(credentials)
  .addCommand(ca)
  .addCommand(dashboard)
  .addCommand(addClientFlags(quirks));
