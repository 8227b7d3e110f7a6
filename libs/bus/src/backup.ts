import { isDeepStrictEqual } from 'node:util';
import { type Backup, keyOf, RequestError } from '@softmetal/contracts';
import type { Bus } from './bus';
import { retryOnConflict, StateStore } from './state-store';

export async function backUp(bus: Bus): Promise<Backup> {
  const store = new StateStore(bus);
  await bus.retryingOutages(() => store.refresh());
  return {
    format: 1,
    kind: 'Backup',
    time: new Date().toISOString(),
    fleets: [...store.fleets.values()],
    policies: [...store.policies.values()],
    placements: [...store.placements.values()],
  };
}

/**
 * Writes the policies first. They keep the scheduler on hold until each host has reported whether
 * it is ahead of the backup.
 */
export async function restoreInto(store: StateStore, copy: Backup): Promise<void> {
  await store.refresh();
  // Records that an interrupted restore has written do not make the store count as filled.
  const isFromCopy = (records: object[]) => (stored: object) =>
    records.some((record) => isDeepStrictEqual(record, stored));
  if (
    ![...store.fleets.values()].every(isFromCopy(copy.fleets)) ||
    ![...store.placements.values()].every(isFromCopy(copy.placements))
  ) {
    throw new RequestError(
      'Refused',
      'the store is not empty, and a restore would lose what it holds',
    );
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
  const write = (put: () => Promise<void> | false) =>
    retryOnConflict(async () => {
      await store.refresh();
      await put();
    });
  for (const policy of policies.values()) await write(() => store.putPolicy(policy));
  for (const placement of copy.placements) {
    await write(() => !store.placements.has(placement.host) && store.putPlacement(placement));
  }
  for (const record of copy.fleets) {
    await write(() => !store.fleets.has(keyOf(record.fleet.metadata)) && store.putFleet(record));
  }
}
