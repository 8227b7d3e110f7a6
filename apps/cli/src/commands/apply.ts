import { Command } from 'commander';
import { only, send } from '@softmetal/client';
import { displayName, type Fleet, type MachineView } from '@softmetal/contracts';
import { isOf, readyMachines, vnodesOf } from '@softmetal/exports';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import {
  clusterIdOption,
  defaultNamespaceOption,
  type FileFlags,
  fileOption,
  loadFleets,
} from '../client/files';
import { submit, yesOption } from '../client/submit';
import { waitUntilPlanned, waitUntilReady } from '../client/wait';
import { addNotifyFlags, type NotifyFlags, signalling } from '../exports/heat';
import { appliedText, failIfUnplaced, leaveOut, previewText } from '../output/changes';
import { print } from '../output/terminal';

interface Flags extends ClientFlags, FileFlags, NotifyFlags {
  file: string[];
  dryRun?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout: number;
}

async function preview(flags: Flags): Promise<void> {
  const fleets = await loadFleets(flags.file, flags);
  const changes = await withClient(flags, (client) => send(client, 'fleet.preview', fleets));
  print(previewText(changes));
  failIfUnplaced(changes.unplaced);
}

/** Applies the files and returns their fleets. `machines` is filled only for --notify. */
async function applyFiles(flags: Flags): Promise<{ fleets: Fleet[]; machines: MachineView[] }> {
  const loaded = await loadFleets(flags.file, flags);
  return withClient(flags, async (client) => {
    const applied = await submit(client, loaded, flags);
    for (const fleet of applied) print(appliedText(fleet));
    const deadline = new Deadline(flags.timeout);
    const machines: MachineView[][] = [];
    for (const fleet of applied) {
      if (flags.wait) {
        await waitUntilReady(client, fleet, deadline, loaded);
        if (flags.notify) machines.push((await client.listMachines(only(fleet))).items);
        print(`fleet ${displayName(fleet)} is Ready`);
      } else {
        await waitUntilPlanned(client, fleet, deadline);
        failIfUnplaced((await client.listMachines({ ...only(fleet), hosts: [] })).unplaced);
      }
    }
    // OpenShift's files may describe only some of a fleet's machines.
    const fleets = loaded.map(({ fleet }) => fleet);
    const isInFiles = (machine: MachineView): boolean =>
      fleets.some(
        (fleet) =>
          isOf(fleet, machine) && fleet.spec.machineSets.some(({ name }) => name === machine.set),
      );
    return { fleets, machines: machines.flat().filter(isInFiles) };
  });
}

const command = new Command('apply')
  .addOption(fileOption().makeOptionMandatory())
  .addOption(clusterIdOption())
  .addOption(defaultNamespaceOption())
  .option('--dry-run', 'show what would be added, changed and removed, and change nothing')
  .addOption(yesOption())
  .option('--wait', 'return only once every machine is Ready')
  .addOption(timeoutOption());

export const apply = addClientFlags(addNotifyFlags(command)).action(async (flags: Flags) => {
  const { dryRun, notify } = flags;
  if (dryRun) await preview(flags);
  else if (!notify) await applyFiles(flags);
  else {
    await signalling({ ...flags, notify }, async () => {
      const { vnodes } = vnodesOf(readyMachines(await applyFiles(flags), leaveOut), leaveOut);
      return { vnodes };
    });
  }
});
