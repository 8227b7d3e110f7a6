import { Command } from 'commander';
import { addClientFlags, type ClientFlags, withBus } from '../client/client';
import { print } from '../output/terminal';

function cordoning(verb: 'cordon' | 'uncordon', description: string): Command {
  return addClientFlags(new Command(verb).description(description).argument('<name>')).action(
    (name: string, flags: ClientFlags) =>
      withBus(flags, async (bus) => {
        const { changed } = await bus.call('host.cordon', { name, cordoned: verb === 'cordon' });
        print(`host ${name} ${changed ? '' : 'was already '}${verb}ed`);
      }),
  );
}

export const host = new Command('host')
  .description('keep new machines off a host, or let them on again')
  .addCommand(cordoning('cordon', 'place no new machines on it; those that it has stay'))
  .addCommand(cordoning('uncordon', 'place new machines on it again'));
