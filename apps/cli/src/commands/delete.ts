import { Command } from 'commander';
import { only, refusalIn } from '@softmetal/client';
import {
  displayName,
  type Fleet,
  type FleetRef,
  type FleetView,
  keyOf,
  RequestError,
} from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { isPart } from '@softmetal/manifests';
import { addClientFlags, type ClientFlags, refOf, withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import {
  deleteFleet,
  noneOf,
  type PartRemoval,
  planRemoval,
  refuseOwned,
  waitUntilGone,
  waitUntilRemoved,
} from '../client/delete';
import { clusterIdOption, type FileFlags, fileOption, loadFleets } from '../client/files';
import { confirmRemoval, yesOption } from '../client/submit';
import { kindArgument } from '../kinds';
import { print, warn } from '../output/terminal';

interface Flags extends ClientFlags, FileFlags {
  file?: string[];
  ignoreNotFound?: boolean;
  force?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout: number;
}

/** With `part`, only the machines in that partial fleet are deleted. */
type DeleteTarget = FleetRef & { part?: Fleet };

async function targetsOf(names: string[], flags: Flags): Promise<DeleteTarget[]> {
  if (names.length > 0 === (flags.file !== undefined)) {
    throw new UsageError('give either "delete fleet NAME" or "delete -f FILE"');
  }
  if (!flags.file) return names.map((name) => refOf(name, flags));
  const loaded = await loadFleets(flags.file, flags);
  for (const each of loaded) {
    const path = each.emptyFields.find(([root]) => root === 'metadata');
    const message = 'is empty, so it is not clear which fleet to delete; give it a value';
    if (path) throw refusalIn(each, [{ path, message }]);
  }
  return loaded.map(({ fleet }) => ({
    namespace: fleet.metadata.namespace,
    name: fleet.metadata.name,
    part: isPart(fleet) ? fleet : undefined,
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
    .option('--force', 'also delete a fleet that belongs to a Kubernetes cluster which is gone')
    .addOption(yesOption())
    .option('--wait', 'return only once every machine is gone')
    .addOption(timeoutOption()),
).action(async (_kind: unknown, names: string[], flags: Flags) => {
  const targets = await targetsOf(names, flags);
  await withClient(flags, async (client) => {
    // A misspelt name must stop the command before any other fleet has gone.
    const known = new Map(
      (await client.listFleets()).map((fleet) => [keyOf(fleet.metadata), fleet]),
    );
    const missing = targets.find((fleet) => !known.has(keyOf(fleet)));
    if (missing && !flags.ignoreNotFound) {
      throw new RequestError('NotFound', `there is no fleet ${displayName(missing)}`);
    }
    const fleets: FleetView[] = [];
    const parts = new Map<FleetRef, PartRemoval>();
    for (const { part, ...ref } of targets) {
      const stored = known.get(keyOf(ref));
      if (!stored) continue;
      known.delete(keyOf(ref));
      const isGoing = stored.status.phase === 'Deleting';
      const removal = part && !isGoing ? await planRemoval(client, stored, part) : undefined;
      if (!removal) fleets.push(stored);
      else if (removal.names.length > 0) parts.set(ref, removal);
      else if (!flags.ignoreNotFound) throw noneOf(displayName(ref));
    }
    if (!flags.force) refuseOwned(fleets);
    await confirmRemoval(flags, async () => {
      const lists = await Promise.all(
        fleets.map(({ metadata }) => client.listMachines(only(metadata))),
      );
      return [
        ...lists.map(({ items }) => items),
        ...[...parts.values()].map(({ machines }) => machines),
      ].flat();
    });
    const deletions = [];
    for (const fleet of fleets) {
      deletions.push(await deleteFleet(client, fleet));
      const { owner } = fleet.status;
      if (!owner) continue;
      const name = displayName(fleet.metadata);
      warn(`if the ${owner} ${name} still exists, its annotator makes the fleet anew`);
    }
    for (const { manifest } of parts.values()) await client.call('fleet.apply', manifest);
    const deadline = new Deadline(flags.timeout);
    const outcome = flags.wait ? 'deleted' : 'is being deleted';
    for (const [fleet, removal] of parts) {
      if (flags.wait) await waitUntilRemoved(client, fleet, removal, deadline);
      for (const name of removal.names)
        print(`machine ${displayName({ ...fleet, name })} ${outcome}`);
    }
    for (const fleet of deletions) {
      if (flags.wait) await waitUntilGone(client, fleet, deadline);
      print(`fleet ${displayName(fleet)} ${outcome}`);
    }
  });
});
