import { Command } from 'commander';
import { displayName } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, listMachines, only, withBus } from '../client/client';
import { fileOption, loadFleets } from '../client/files';
import { submit } from '../client/submit';
import { Deadline, timeoutOption, waitUntilReady } from '../client/wait';
import { print } from '../output/terminal';
import { warnOfUnplaced } from '../output/unplaced';

interface Flags extends ClientFlags {
  file: string[];
  wait?: boolean;
  timeout: number;
}

export const apply = addClientFlags(
  new Command('apply')
    .description('create a fleet, or change one')
    .addOption(fileOption().makeOptionMandatory())
    .option('--wait', 'return only once every machine is Ready')
    .addOption(timeoutOption()),
).action(async (flags: Flags) => {
  const fleets = await loadFleets(flags.file);
  await withBus(flags, async (bus) => {
    const applied = await submit(bus, fleets);
    for (const fleet of applied) print(`fleet ${displayName(fleet)} ${fleet.result}`);
    const deadline = new Deadline(flags.timeout);
    for (const fleet of applied) {
      if (flags.wait) {
        await waitUntilReady(bus, fleet, deadline);
        print(`fleet ${displayName(fleet)} is Ready`);
      } else {
        const { unplaced } = await listMachines(bus, only(fleet));
        warnOfUnplaced(unplaced);
        if (unplaced.length > 0) process.exitCode = 1;
      }
    }
  });
});
