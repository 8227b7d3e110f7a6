import { isDeepStrictEqual } from 'node:util';
import type { StateStore } from '@softmetal/bus';
import { type Backup, keyOf } from '@softmetal/contracts';

/** Policies go first, and hold the scheduler until each host has said whether it is further on. */
export async function restoreInto(store: StateStore, copy: Backup): Promise<void> {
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
