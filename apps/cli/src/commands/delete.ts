import { Argument, Command } from 'commander';
import { listMachines, only } from '@softmetal/bus';
import { displayName } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { confirmRemoval, yesOption } from '../client/confirm';
import { Deadline, timeoutOption, waitUntilGone } from '../client/wait';
import { print } from '../output/terminal';

interface Flags extends ClientFlags {
  yes?: boolean;
  wait?: boolean;
  timeout: number;
}

export const remove = addClientFlags(
  new Command('delete')
    .description('remove a fleet, with its machines and their disks')
    .addArgument(new Argument('<kind>').choices(['fleet', 'fleets']))
    .argument('<name>')
    .option('-n, --namespace <namespace>', "the fleet's namespace")
    .addOption(yesOption())
    .option('--wait', 'return only once every machine is gone')
    .addOption(timeoutOption()),
).action((_kind: string, name: string, flags: Flags) =>
  withBus(flags, async (bus) => {
    const fleet = refOf(name, flags);
    await confirmRemoval(flags, async () => (await listMachines(bus, only(fleet))).items);
    await bus.call('fleet.delete', fleet);
    if (flags.wait) await waitUntilGone(bus, fleet, new Deadline(flags.timeout));
    print(`fleet ${displayName(fleet)} ${flags.wait ? 'deleted' : 'is being deleted'}`);
  }),
);
