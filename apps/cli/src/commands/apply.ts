import { Command } from 'commander';
import { listMachines, only } from '@softmetal/bus';
import { displayName } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, withBus } from '../client/client';
import { yesOption } from '../client/confirm';
import { fileOption, loadFleets } from '../client/files';
import { send, submit } from '../client/submit';
import { Deadline, timeoutOption, waitUntilReady } from '../client/wait';
import { previewText } from '../output/descriptions';
import { print } from '../output/terminal';
import { failIfUnplaced } from '../output/unplaced';

interface Flags extends ClientFlags {
  file: string[];
  dryRun?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout: number;
}

export const apply = addClientFlags(
  new Command('apply')
    .description('create a fleet, or change one')
    .addOption(fileOption().makeOptionMandatory())
    .option('--dry-run', 'show what would be added, changed and removed, and change nothing')
    .addOption(yesOption())
    .option('--wait', 'return only once every machine is Ready')
    .addOption(timeoutOption()),
).action(async (flags: Flags) => {
  const fleets = await loadFleets(flags.file);
  await withBus(flags, async (bus) => {
    if (flags.dryRun) {
      const preview = await send(bus, 'fleet.preview', fleets);
      print(previewText(preview));
      failIfUnplaced(preview.unplaced);
      return;
    }
    const applied = await submit(bus, fleets, flags);
    for (const fleet of applied) print(`fleet ${displayName(fleet)} ${fleet.result}`);
    const deadline = new Deadline(flags.timeout);
    for (const fleet of applied) {
      if (flags.wait) {
        await waitUntilReady(bus, fleet, deadline);
        print(`fleet ${displayName(fleet)} is Ready`);
      } else {
        failIfUnplaced((await listMachines(bus, only(fleet))).unplaced);
      }
    }
  });
});
