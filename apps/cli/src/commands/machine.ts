import { Argument, Command } from 'commander';
import { PowerAction } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, refOf, withClient } from '../client/client';
import { print } from '../output/terminal';

export const power = addClientFlags(
  new Command('power')
    .argument('<machine>')
    .addArgument(new Argument('<action>').choices(PowerAction.options))
    .option('-n, --namespace <namespace>', "the machine's namespace"),
).action((name: string, action: PowerAction, flags: ClientFlags) =>
  withClient(flags, async (client) => {
    print((await client.call('machine.power', { ...refOf(name, flags), action })).power);
  }),
);
