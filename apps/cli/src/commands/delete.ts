import { Argument, Command } from 'commander';
import { displayName } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { Deadline, timeoutOption, waitUntilGone } from '../client/wait';
import { print } from '../output/terminal';

interface Flags extends ClientFlags {
  wait?: boolean;
  timeout: number;
}

export const remove = addClientFlags(
  new Command('delete')
    .description('remove a fleet, with its machines and their disks')
    .addArgument(new Argument('<kind>').choices(['fleet', 'fleets']))
    .argument('<name>')
    .option('-n, --namespace <namespace>', "the fleet's namespace")
    .option('--wait', 'return only once every machine is gone')
    .addOption(timeoutOption()),
).action((_kind: string, name: string, flags: Flags) =>
  withBus(flags, async (bus) => {
    const fleet = await bus.call('fleet.delete', refOf(name, flags));
    if (flags.wait) await waitUntilGone(bus, fleet, new Deadline(flags.timeout));
    print(`fleet ${displayName(fleet)} ${flags.wait ? 'deleted' : 'is being deleted'}`);
  }),
);
