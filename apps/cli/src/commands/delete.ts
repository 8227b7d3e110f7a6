import { Command } from 'commander';
import { listFleets, listMachines, only } from '@softmetal/bus';
import { displayName, type FleetRef, keyOf, RequestError } from '@softmetal/contracts';
import { UsageError } from '@softmetal/process';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { confirmRemoval, yesOption } from '../client/confirm';
import { clusterIdOption, type FileFlags, fileOption, loadFleets } from '../client/files';
import { Deadline, timeoutOption } from '../client/deadline';
import { waitUntilGone } from '../client/wait';
import { kindArgument } from '../kinds';
import { print } from '../output/terminal';

interface Flags extends ClientFlags, FileFlags {
  file?: string[];
  ignoreNotFound?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout: number;
}

async function fleetsMeant(names: string[], flags: Flags): Promise<FleetRef[]> {
  if (names.length > 0 === (flags.file !== undefined)) {
    throw new UsageError('give either "delete fleet NAME" or "delete -f FILE"');
  }
  if (!flags.file) return names.map((name) => refOf(name, flags));
  const loaded = await loadFleets(flags.file, flags);
  return loaded.map(({ fleet: { metadata } }) => ({
    namespace: metadata.namespace,
    name: metadata.name,
  }));
}

export const remove = addClientFlags(
  new Command('delete')
    .addArgument(kindArgument('[kind]', ['fleet']))
    .argument('[fleets...]')
    .addOption(fileOption())
    .addOption(clusterIdOption())
    .option('-n, --namespace <namespace>', "the fleets' namespace")
    .option('--ignore-not-found', 'take a fleet that does not exist as deleted')
    .addOption(yesOption())
    .option('--wait', 'return only once every machine is gone')
    .addOption(timeoutOption()),
).action(async (_kind: unknown, names: string[], flags: Flags) => {
  const meant = await fleetsMeant(names, flags);
  await withBus(flags, async (bus) => {
    // A misspelt name must stop the command before any other fleet has gone.
    const known = new Set((await listFleets(bus)).map(({ metadata }) => keyOf(metadata)));
    const missing = meant.find((fleet) => !known.has(keyOf(fleet)));
    if (missing && !flags.ignoreNotFound) {
      throw new RequestError('NotFound', `there is no fleet ${displayName(missing)}`);
    }
    const fleets = meant.filter((fleet) => known.delete(keyOf(fleet)));
    await confirmRemoval(flags, async () => {
      const lists = await Promise.all(fleets.map((fleet) => listMachines(bus, only(fleet))));
      return lists.flatMap(({ items }) => items);
    });
    for (const fleet of fleets) await bus.call('fleet.delete', fleet);
    const deadline = new Deadline(flags.timeout);
    for (const fleet of fleets) {
      if (flags.wait) await waitUntilGone(bus, fleet, deadline);
      print(`fleet ${displayName(fleet)} ${flags.wait ? 'deleted' : 'is being deleted'}`);
    }
  });
});
