import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Command } from 'commander';
import { StateStore } from '@softmetal/bus';
import { Backup, keyOf } from '@softmetal/contracts';
import { messageOf, readRecord, UsageError, writeRecord } from '@softmetal/process';
import { addClientFlags, type ClientFlags, withBus } from '../client/client';
import { count, print } from '../output/terminal';

const contents = ({ fleets, placements }: Backup): string =>
  `${count(fleets.filter(({ state }) => state !== 'deleted').length, 'fleet')} and ${count(placements.length, 'placement')}`;

export const backup = addClientFlags(new Command('backup').argument('<file>')).action(
  (file: string, flags: ClientFlags) =>
    withBus(flags, async (bus) => {
      const store = new StateStore(bus);
      await store.refresh();
      const copy: Backup = {
        format: 1,
        kind: 'Backup',
        time: new Date().toISOString(),
        fleets: [...store.fleets.values()],
        policies: [...store.policies.values()],
        placements: [...store.placements.values()],
      };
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
    await withBus(flags, (bus) => fill(new StateStore(bus), copy));
    print(
      `restored ${contents(copy)}, as of ${copy.time}. "softmetal get fleets" says if the hosts have moved on.`,
    );
  },
);

/** Policies go first, and hold the scheduler until each host has said whether it is further on. */
async function fill(store: StateStore, copy: Backup): Promise<void> {
  await store.refresh();
  // What a restore that was cut short has left does not count.
  const isFromCopy = (records: object[]) => (stored: object) =>
    records.some((record) => isDeepStrictEqual(record, stored));
  if (
    ![...store.fleets.values()].every(isFromCopy(copy.fleets)) ||
    ![...store.placements.values()].every(isFromCopy(copy.placements))
  ) {
    throw new Error('the store is not empty, and a restore would lose what it holds');
  }
  const policies = new Map(copy.policies.map((policy) => [policy.host, policy]));
  for (const { host } of copy.placements) {
    policies.set(host, {
      format: 1,
      host,
      cordoned: false,
      ...policies.get(host),
      unconfirmed: true,
    });
  }
  for (const policy of policies.values()) await store.retrying(() => store.putPolicy(policy));
  for (const placement of copy.placements) {
    await store.retrying(async () => {
      if (!store.placements.has(placement.host)) await store.putPlacement(placement);
    });
  }
  for (const record of copy.fleets) {
    await store.retrying(async () => {
      if (!store.fleets.has(keyOf(record.fleet.metadata))) await store.putFleet(record);
    });
  }
}

export const recover = addClientFlags(new Command('recover')).action((flags: ClientFlags) =>
  withBus(flags, async (bus) => {
    const { hosts, fleets } = await bus.call('store.recover', {});
    if (hosts === 0) print('no host is ahead of the store, so there is nothing to recover');
    else
      print(
        `recovered ${count(fleets, 'fleet')} from ${count(hosts, 'host')}. Apply each fleet's file again to manage it.`,
      );
  }),
);
