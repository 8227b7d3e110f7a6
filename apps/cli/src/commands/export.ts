import { Command, Option } from 'commander';
import type { Client } from '@softmetal/client';
import { outputOption, selectorOption } from '@softmetal/command-line';
import { BmcScheme } from '@softmetal/contracts';
import { machineObjects } from '@softmetal/manifests';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { timeoutOption } from '../client/deadline';
import { fileOption, loadFleets } from '../client/files';
import { bareMetalHostObjects } from '../exports/bare-metal-hosts';
import { vnodesOf } from '../exports/heat';
import {
  type Inventory,
  loginsOf,
  readyMachines,
  type Scope,
  takeInventory,
} from '../exports/inventory';
import { ironicNode, type IronicOptions } from '../exports/ironic';
import { type DataFormat, printData } from '../output/format';

type Flags = ClientFlags & Scope & { output: DataFormat };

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

function printExport(
  flags: Flags,
  make: (inventory: Inventory, client: Client) => object | Promise<object>,
): Promise<void> {
  return withClient(flags, async (client) =>
    printData(await make(await takeInventory(client, flags), client), flags.output),
  );
}

const listOf = (items: object[]): object => ({ apiVersion: 'v1', kind: 'List', items });

const vnodes = exporter('vnodes', "each machine's MAC and IPMI port", 'json').action(
  (flags: Flags) => printExport(flags, (inventory) => vnodesOf(readyMachines(inventory))),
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
    await printExport(flags, async (inventory, client) => {
      const machines = readyMachines(inventory);
      const logins = await loginsOf(client, machines);
      const { bmcScheme } = flags;
      return listOf(bareMetalHostObjects({ ...inventory, machines, logins, files, bmcScheme }));
    });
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
    printExport(flags, async (inventory, client) => {
      const nodes = [];
      for (const machine of readyMachines(inventory)) {
        const { namespace, name } = machine;
        const login = await client.call('machine.credentials', { namespace, name });
        nodes.push(ironicNode(machine, login, flags));
      }
      return { nodes };
    }),
  );

const machines = exporter('machines', "Machine objects of OpenShift's machine API", 'yaml')
  .alias('machine')
  .action((flags: Flags) =>
    printExport(flags, (inventory) =>
      listOf(machineObjects(inventory.fleets, inventory.machines, inventory.hosts)),
    ),
  );

export const exportCommand = new Command('export')
  .addCommand(vnodes)
  .addCommand(bareMetalHosts)
  .addCommand(ironic)
  .addCommand(machines);
