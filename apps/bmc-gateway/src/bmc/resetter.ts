/** The BMC's part of wipes and snapshots. The agent deals with the disks between `begin` and `finish`. */
import type { Operation, Outcome } from '@softmetal/contracts';
import type { BmcContext } from './context';
import type { DomainControl } from './machine';
import type { MediaBay } from './media-bay';
import type { RaidController } from './raid-controller';
import { type BmcState, freshState, type StateStore } from './state';

export type SnapshotStore = Pick<StateStore, 'readSnapshot' | 'writeSnapshot' | 'removeSnapshot'>;

export class Resetter {
  constructor(
    private readonly context: BmcContext,
    private readonly parts: {
      store: SnapshotStore;
      domain: DomainControl;
      bay: MediaBay;
      raid: RaidController;
      switchOff: () => Promise<void>;
      cancelDownloads: () => Promise<void>;
      /** Called after a wipe or a restore has replaced the state, to end sessions and reload the login. */
      onReplaced: () => Promise<void>;
    },
  ) {}

  /** Returns the outcome if there is nothing to do. Otherwise the machine is off, and stays so until `finish`. */
  async begin({ id, kind, snapshot = '', powerOff }: Operation): Promise<Outcome | undefined> {
    const { context, parts } = this;
    const outcome = await context.serialize(async () => {
      const { machine, state } = context;
      if (state.lastOperation?.id === id) return state.lastOperation;
      // A machine that is newer than the snapshot is left as it is.
      if (kind === 'restore' && !(snapshot in state.snapshots)) return { id };
      if (powerOff || state.lockedFor === id || (await parts.domain.power()) === 'Off') {
        await context.save({ lockedFor: id, transition: undefined });
        return undefined;
      }
      const lastOperation = { id, error: `${machine.name} was switched on meanwhile` };
      await context.save({ lastOperation });
      return lastOperation;
    });
    if (outcome) return outcome;
    await parts.switchOff();
    await parts.cancelDownloads();
    // A deleted volume that a snapshot brings back must not be swept away afterwards.
    await parts.raid.sweep();
    return undefined;
  }

  async finish(
    { id, kind, snapshot = '', error }: Operation,
    saved: { bytes: number; files: number },
  ): Promise<Outcome> {
    const { context, parts } = this;
    const ended = { lockedFor: undefined, lastOperation: { id, error } };
    const isReplaced = await context.serialize(async () => {
      const { machine, state } = context;
      if (state.lockedFor !== id) return false;
      if (error !== undefined) {
        await context.save(ended);
      } else if (kind === 'snapshot') {
        await parts.store.writeSnapshot(machine.uuid, snapshot, state);
        const images = Object.values(state.images).map(({ path }) => path);
        await context.save({
          ...ended,
          snapshots: { ...state.snapshots, [snapshot]: { ...saved, images } },
        });
      } else {
        const from =
          kind === 'wipe' ? freshState() : await parts.store.readSnapshot(machine.uuid, snapshot);
        await context.save({ ...replacing(state, from), ...ended });
        await parts.bay.discardAll(state.images);
        return true;
      }
      return false;
    });
    if (isReplaced) await parts.onReplaced();
    return context.state.lastOperation ?? ended.lastOperation;
  }

  filesIn(snapshot = ''): number {
    return this.context.state.snapshots[snapshot]?.files ?? 0;
  }

  forget(snapshot: string): Promise<void> {
    const { context, parts } = this;
    return context.serialize(async () => {
      const { [snapshot]: forgotten, ...snapshots } = context.state.snapshots;
      await context.save({ snapshots });
      await parts.store.removeSnapshot(context.machine.uuid, snapshot);
      for (const path of forgotten?.images ?? []) await parts.bay.discard({ path });
    });
  }
}

/** Takes everything from `from`, except what belongs to the host and to the operator. */
function replacing(now: BmcState, from: BmcState): Partial<BmcState> {
  const { faults, snapshots, hasFiles, mediaDirs, hostBoot, nextLogId } = now;
  const cleared = Object.fromEntries(Object.keys(now).map((field) => [field, undefined]));
  return { ...cleared, ...from, faults, snapshots, hasFiles, mediaDirs, hostBoot, nextLogId };
}
