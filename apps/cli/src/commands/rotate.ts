import { Command } from 'commander';
import { displayName } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import { waitUntilReady } from '../client/wait';
import { print } from '../output/terminal';

export const rotate = addClientFlags(
  new Command('rotate')
    .argument('<fleet>')
    .option('-n, --namespace <namespace>', "the fleet's namespace")
    .addOption(timeoutOption()),
).action((name: string, flags: ClientFlags & { timeout: number }) =>
  withBus(flags, async (bus) => {
    const fleet = await bus.call('fleet.rotate', refOf(name, flags));
    await waitUntilReady(bus, fleet, new Deadline(flags.timeout));
    print(`fleet ${displayName(fleet)} has new passwords: "softmetal get credentials" prints them`);
  }),
);
