import { resolve } from 'node:path';
import { Command } from 'commander';
import { backUp, restoreInto, StateStore } from '@softmetal/bus';
import { Backup } from '@softmetal/contracts';
import { messageOf, UsageError } from '@softmetal/errors';
import { readRecord, writeRecord } from '@softmetal/state-folder';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { count, print } from '../output/terminal';

const contents = ({ fleets, placements }: Backup): string =>
  `${count(fleets.filter(({ state }) => state !== 'deleted').length, 'fleet')} and ${count(placements.length, 'placement')}`;

export const backup = addClientFlags(new Command('backup').argument('<file>')).action(
  (file: string, flags: ClientFlags) =>
    withClient(flags, async ({ bus }) => {
      const copy = await backUp(bus);
      await writeRecord(resolve(file), copy);
      print(
        `${file} holds ${contents(copy)}. It is of use only with the cluster key, which it does not hold.`,
      );
    }),
);

export const restore = addClientFlags(new Command('restore').argument('<file>')).action(
  async (file: string, flags: ClientFlags) => {
    const copy = await readRecord(file, Backup).catch((error: unknown) => {
      throw new UsageError(messageOf(error));
    });
    if (!copy) throw new UsageError(`${file}: no such file`);
    await withClient(flags, ({ bus }) =>
      bus
        .retryingOutages(() => restoreInto(new StateStore(bus), copy))
        .catch((cause: unknown) => {
          // A store that is in use is no fault of the input, so the exit code is 1.
          throw new Error(messageOf(cause), { cause });
        }),
    );
    print(
      `restored ${contents(copy)}, as of ${copy.time}. "softmetal get fleets" says if the hosts have moved on.`,
    );
  },
);

export const recover = addClientFlags(new Command('recover')).action((flags: ClientFlags) =>
  withClient(flags, async (client) => {
    const { hosts, fleets } = await client.call('store.recover', {});
    if (hosts === 0) print('no host is ahead of the store, so there is nothing to recover');
    else
      print(
        `recovered ${count(fleets, 'fleet')} from ${count(hosts, 'host')}. Apply each fleet's file again to manage it.`,
      );
  }),
);
