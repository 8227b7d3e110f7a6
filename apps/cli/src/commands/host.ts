import { Command } from 'commander';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { confirmRemoval, yesOption } from '../client/submit';
import { count, print } from '../output/terminal';

function cordoning(verb: 'cordon' | 'uncordon', description: string): Command {
  return addClientFlags(new Command(verb).description(description).argument('<name>')).action(
    (name: string, flags: ClientFlags) =>
      withClient(flags, async (client) => {
        const { changed } = await client.call('host.cordon', { name, cordoned: verb === 'cordon' });
        print(`host ${name} ${changed ? '' : 'was already '}${verb}ed`);
      }),
  );
}

const retire = addClientFlags(
  new Command('retire')
    .description('give up a host that is gone, and its machines; their addresses stay out of use')
    .argument('<name>')
    .addOption(yesOption()),
).action((name: string, flags: ClientFlags & { yes?: boolean }) =>
  withClient(flags, async (client) => {
    await confirmRemoval(flags, async () =>
      (await client.listMachines({ hosts: [name] })).items.filter(({ host }) => host === name),
    );
    const { machines } = await client.call('host.retire', { name });
    print(`host ${name} retired, with ${count(machines, 'machine')}`);
  }),
);

const trust = addClientFlags(
  new Command('trust')
    .description('accept the new key of a host whose key is pinned, as after a reinstallation')
    .argument('<name>'),
).action((name: string, flags: ClientFlags) =>
  withClient(flags, async (client) => {
    const { changed } = await client.call('host.trust', { name });
    print(`the key of host ${name} ${changed ? 'is now' : 'was already'} trusted`);
  }),
);

export const host = new Command('host')
  .addCommand(retire)
  .addCommand(cordoning('cordon', 'place no new machines on it; those that it has stay'))
  .addCommand(cordoning('uncordon', 'place new machines on it again'))
  .addCommand(trust);
