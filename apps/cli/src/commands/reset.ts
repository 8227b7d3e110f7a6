import { Command } from 'commander';
import { type Client, only } from '@softmetal/client';
import { selectorOption } from '@softmetal/command-line';
import { type ApiReply, displayName, formatMebibytes, isUnderWay, MiB } from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { type BmcFlags, targetsOf } from '../client/bmcs';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import { confirm } from '../client/submit';
import { type OutputFlags, printResult, resultOption } from '../output/format';
import { table } from '../output/table';
import { count, print, progress, reportingWait, warn } from '../output/terminal';

interface Flags extends BmcFlags {
  powerOff?: boolean;
  yes?: boolean;
  timeout: number;
}

const inNamespace = (command: Command): Command =>
  addClientFlags(command).option('-n, --namespace <namespace>', 'the namespace');

const operating = (command: Command): Command =>
  inNamespace(command)
    .option('--power-off', 'cut the power of machines that run (default: refuse)')
    .addOption(timeoutOption());

const asking = (command: Command): Command => command.option('-y, --yes', 'do not ask first');

/** Waits for a wipe or a snapshot operation. A time-out ends only the wait, not the operation. */
async function waitFor(
  client: Client,
  started: ApiReply<'machine.wipe'>,
  { timeout }: Flags,
): Promise<void> {
  const deadline = new Deadline(timeout);
  const ended = deadline.watch(client, async () => {
    const errors = [];
    for (const fleet of started.fleets) {
      const { items } = await client.listMachines(only(fleet));
      const ours = items.filter(
        ({ operation, phase }) => operation?.id === started.operation && phase !== 'Removing',
      );
      const [first, ...others] = ours.filter(({ operation }) => isUnderWay(operation));
      const more = others.length > 0 ? ` (and ${others.length} more)` : '';
      if (first) return `${displayName(first)}${more}: ${first.message ?? first.phase}`;
      errors.push(...ours.flatMap(({ operation }) => operation?.error ?? []));
    }
    if (errors.length === 0) return undefined;
    throw new Error(
      `it failed for ${errors.length} of ${count(started.machines, 'machine')}: ${errors[0] ?? ''}`,
    );
  });
  await reportingWait(() => deadline.waitingFor ?? 'the scheduler has not answered', ended);
}

export const wipe = asking(operating(new Command('wipe')))
  .argument('[machines...]')
  .option('--fleet <name>', "all of this fleet's machines")
  .addOption(selectorOption())
  .action((names: string[], flags: Flags) => {
    const { fleet, selector, powerOff } = flags;
    if (names.length === 0 && !selector && fleet === undefined)
      throw new UsageError('name the machines, or give --fleet or --selector');
    return withClient(flags, async (client) => {
      const what =
        names.join(', ') ||
        `${selector ? 'the selected machines' : 'all machines'}${fleet ? ` of fleet ${fleet}` : ''}`;
      await confirm(flags, () => Promise.resolve(`This erases the disks and settings of ${what}.`));
      const started = await client.call('machine.wipe', { ...targetsOf(names, flags), powerOff });
      await waitFor(client, started, flags);
      print(`${count(started.machines, 'machine')} wiped`);
    });
  });

const ofFleet = (verb: string, description: string): Command =>
  new Command(verb)
    .description(description)
    .argument('<name>')
    .requiredOption('--fleet <name>', 'the fleet');

const snapshotRef = (
  name: string,
  { namespace, fleet = '' }: ClientFlags & { fleet?: string },
) => ({
  namespace,
  fleet,
  name,
});

const create = operating(
  ofFleet('create', "save a fleet's disks, UEFI variables and BMC state"),
).action((name: string, flags: Flags) =>
  withClient(flags, async (client) => {
    const started = await client.call('snapshot.create', {
      ...snapshotRef(name, flags),
      powerOff: flags.powerOff,
    });
    await waitFor(client, started, flags);
    print(`snapshot ${name} holds ${count(started.machines, 'machine')}`);
  }),
);

const restore = asking(operating(ofFleet('restore', 'bring a fleet back to a snapshot'))).action(
  (name: string, flags: Flags) =>
    withClient(flags, async (client) => {
      const ref = snapshotRef(name, flags);
      await confirm(flags, () =>
        Promise.resolve(
          `This undoes all that fleet ${ref.fleet} has written since snapshot ${name}.`,
        ),
      );
      const started = await client.call('snapshot.restore', { ...ref, powerOff: flags.powerOff });
      await waitFor(client, started, flags);
      const { items } = await client.call('snapshot.list', {
        namespace: ref.namespace,
        fleet: ref.fleet,
      });
      const restored = items.find((each) => each.name === name)?.machines ?? 0;
      if (restored === 0)
        throw new Error(`snapshot ${name} holds none of the fleet's present machines`);
      if (restored < started.machines)
        warn(
          `snapshot ${name} lacks ${count(started.machines - restored, 'machine')}, which did not change`,
        );
      print(`${count(restored, 'machine')} restored to snapshot ${name}`);
    }),
);

const remove = inNamespace(ofFleet('delete', 'delete a snapshot')).action(
  (name: string, flags: Flags) =>
    withClient(flags, async (client) => {
      await client.call('snapshot.delete', snapshotRef(name, flags));
      print(`snapshot ${name} deleted`);
    }),
);

const list = inNamespace(new Command('list').description('list snapshots'))
  .option('--fleet <name>', "only this fleet's")
  .addOption(resultOption())
  .action((flags: Flags & OutputFlags) =>
    withClient(flags, async (client) => {
      const pages = await client.pages('snapshot.list', {
        namespace: flags.namespace,
        fleet: flags.fleet,
      });
      const items = pages.flatMap((page) => page.items);
      printResult({ items }, flags, () => {
        if (items.length === 0) {
          progress('No snapshots.');
          return undefined;
        }
        return table(items, [
          {
            title: 'FLEET',
            value: ({ namespace, fleet }) => displayName({ namespace, name: fleet }),
          },
          { title: 'NAME', value: ({ name }) => name },
          { title: 'PHASE', value: ({ phase }) => phase },
          { title: 'MACHINES', value: ({ machines }) => machines },
          { title: 'SIZE', value: ({ bytes }) => formatMebibytes(Math.ceil(bytes / MiB)) },
          { title: 'MADE', value: ({ time }) => time },
        ]);
      });
    }),
  );

export const snapshot = new Command('snapshot')
  .addCommand(create)
  .addCommand(restore)
  .addCommand(remove)
  .addCommand(list);
