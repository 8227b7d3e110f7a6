import { Command, Option } from 'commander';
import type { Client } from '@softmetal/client';
import { outputOption, selectorOption } from '@softmetal/command-line';
import { BmcScheme } from '@softmetal/contracts';
import {
  absenceOf,
  type ExportInput,
  FORMATS,
  type IronicOptions,
  type Scope,
  takeInventory,
} from '@softmetal/exports';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import { fileOption, loadFleets } from '../client/files';
import { waitUntilReady } from '../client/wait';
import { failIfUnplaced, leaveOut } from '../output/changes';
import { type DataFormat, printData } from '../output/format';

type Flags = ClientFlags & Scope & { output: DataFormat; wait?: boolean; timeout: number };

function exporter(name: string, description: string, format: 'json' | 'yaml'): Command {
  return addClientFlags(
    new Command(name)
      .description(description)
      .option('--fleet <name>', 'only this fleet')
      .option('-n, --namespace <namespace>', 'only this namespace')
      .addOption(selectorOption())
      .addOption(outputOption(['json', 'yaml'], 'how to print it').default(format))
      .option('--wait', 'first wait until the fleets exist and are Ready')
      .addOption(timeoutOption()),
  );
}

/** The export may start before the fleet is applied, so it first waits for one to exist. */
async function waitForFleets(client: Client, flags: Flags): Promise<void> {
  const find = () => client.listFleets({ namespace: flags.namespace, fleet: flags.fleet });
  const deadline = new Deadline(flags.timeout);
  await deadline.watch(client, async () =>
    (await find()).length > 0 ? undefined : absenceOf(flags),
  );
  for (const { metadata, status } of await find()) {
    if (status.phase !== 'Deleting') await waitUntilReady(client, metadata, deadline);
  }
}

function printExport(
  flags: Flags,
  make: (input: ExportInput) => object | Promise<object>,
): Promise<void> {
  return withClient(flags, async (client) => {
    if (flags.wait) await waitForFleets(client, flags);
    const inventory = await takeInventory(client, flags);
    failIfUnplaced(inventory.unplaced);
    printData(await make({ client, inventory, leaveOut }), flags.output);
  });
}

const vnodes = exporter('vnodes', "each machine's MAC and IPMI port", 'json').action(
  (flags: Flags) => printExport(flags, FORMATS.vnodes),
);

const bareMetalHosts = exporter(
  'baremetalhosts',
  'BareMetalHosts and their Secrets, for Metal3',
  'yaml',
)
  .aliases(['bmh', 'baremetalhost'])
  .addOption(
    new Option(
      '--bmc-scheme <scheme>',
      "Metal3's driver (default: the fleet's, or redfish)",
    ).choices(BmcScheme.options),
  )
  .addOption(fileOption("the fleet's files, if it has a networkDataTemplate"))
  .action(async (flags: Flags & { bmcScheme?: BmcScheme; file?: string[] }) => {
    const files = flags.file ? await loadFleets(flags.file, flags) : [];
    await printExport(flags, (input) => FORMATS.baremetalhosts(input, { ...flags, files }));
  });

const ironic = exporter('ironic', 'nodes and ports, for "baremetal create"', 'yaml')
  .addOption(
    new Option('--driver <name>', 'the hardware type')
      .choices(['redfish', 'ipmi', 'idrac'])
      .default('redfish'),
  )
  .option(
    '--verify-ca <path>',
    'where the conductor has the output of "get ca" (default: do not verify)',
  )
  .option('--boot-interface <name>', "such as redfish-virtual-media (default: the conductor's)")
  .option('--resource-class <name>', "the nodes' resource class", 'baremetal')
  .action((flags: Flags & IronicOptions) =>
    printExport(flags, (input) => FORMATS.ironic(input, flags)),
  );

const machines = exporter('machines', "Machine objects of OpenShift's machine API", 'yaml')
  .alias('machine')
  .action((flags: Flags) => printExport(flags, FORMATS.machines));

export const exportCommand = new Command('export')
  .addCommand(vnodes)
  .addCommand(bareMetalHosts)
  .addCommand(ironic)
  .addCommand(machines);
