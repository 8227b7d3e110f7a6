import { Command } from 'commander';
import { addClientFlags, type ClientFlags, refOf, withBus } from '../client/client';
import { dial } from '../console/dial';
import { relay } from '../console/relay';
import { progress } from '../output/terminal';

export const serialConsole = addClientFlags(
  new Command('console')
    .argument('<machine>')
    .option('-n, --namespace <namespace>', "the machine's namespace"),
).action(async (name: string, flags: ClientFlags) => {
  const access = await withBus(flags, (bus) => bus.call('machine.console', refOf(name, flags)));
  const serial = await dial(access);
  // Raw mode comes first, or a key typed at once would still be the terminal's.
  const left = relay(serial);
  progress(`Attached to ${name}. Ctrl-] leaves.`);
  await left;
  if (process.stdin.isTTY) progress('');
});
