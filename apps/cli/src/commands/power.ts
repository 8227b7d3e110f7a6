import { Argument, Command } from 'commander';
import { PowerAction } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { print } from '../output/terminal';

export const power = addClientFlags(
  new Command('power')
    .argument('<machine>')
    .addArgument(new Argument('<action>').choices(PowerAction.options))
    .option('-n, --namespace <namespace>', "the machine's namespace"),
).action((name: string, action: PowerAction, flags: ClientFlags) =>
  withBus(flags, async (bus) => {
    print((await bus.call('machine.power', { ...refOf(name, flags), action })).power);
  }),
);
