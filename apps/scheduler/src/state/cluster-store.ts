import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, Logger } from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus, ConflictError, ReportReader, StateStore } from '@softmetal/bus';
import { KeySource } from '../secrets/key-source';
import { HostTracker } from './hosts';
import { holdOf, type LastPlan, NO_PLAN, recordsOf, type Snapshot } from './snapshot';

/** How long hosts get to report, after the store has been read from its start, before any plan. */
export const SETTLE_MS = Symbol('SETTLE_MS');

/** Writes what was decided on one snapshot. A write throws ConflictError if the store has moved on. */
export interface Writer extends Pick<StateStore, 'putFleet' | 'putPolicy' | 'putPlacement'> {
  /** The store's version after the last write. */
  storeVersion: number;
}

/**
 * Turns the state stream and the agents' reports into immutable snapshots. Its lock is held for one
 * refresh or one write, so a query waits for a single write and never for a whole rollout.
 */
@Injectable()
export class ClusterStore {
  /** The newest snapshot, which may lag behind NATS. */
  latest: Snapshot;

  private readonly logger = new Logger('store');
  private readonly exclusive = pLimit(1);
  private readonly changes = new EventEmitter<{ snapshot: [] }>();
  private readonly store: StateStore;
  private readonly reports: ReportReader;
  private readonly tracker: HostTracker;
  private nextRefresh: Promise<Snapshot> | undefined;
  /** False after a refresh has failed part of the way. */
  private isComplete = false;

  constructor(
    bus: Bus,
    private readonly keySource: KeySource,
    @Inject(SETTLE_MS) private readonly settleMs: number,
  ) {
    this.store = new StateStore(bus);
    this.reports = new ReportReader(bus, (message) => this.logger.warn(message));
    this.tracker = new HostTracker(keySource.read());
    this.latest = this.snapshotWith(NO_PLAN);
  }

  /** Calls `wake` whenever NATS may hold something new. */
  onMessage(wake: () => void): void {
    this.store.onChange(wake);
    this.reports.onChange(wake);
  }

  /** Calls `wake` whenever `latest` is replaced. */
  onSnapshot(wake: () => void): void {
    this.changes.on('snapshot', wake);
  }

  /** Returns a snapshot for a query. Right after a start, it waits for reports and the first plan. */
  async read(): Promise<Snapshot> {
    for (;;) {
      const snapshot = await this.refresh();
      const isUsable = snapshot.plan !== NO_PLAN || snapshot.hold !== undefined;
      if (isUsable && this.unsettledMs() === 0) return snapshot;
      await sleep(Math.max(this.unsettledMs(), 10));
    }
  }

  /** The result holds every write that was acknowledged before the call, by any replica. */
  refresh(): Promise<Snapshot> {
    return (this.nextRefresh ??= this.exclusive(async () => {
      this.nextRefresh = undefined;
      this.isComplete = false;
      await this.reports.refresh();
      await this.store.refresh();
      this.isComplete = true;
      return this.publish();
    }));
  }

  /** The result holds this process's own writes. It normally costs no request to NATS. */
  async withOwnWrites(): Promise<Snapshot> {
    return (await this.exclusive(() => this.isComplete && this.publish())) || this.refresh();
  }

  /** Publishes a plan together with the writes so far, so that it is never ahead of its placements. */
  async recordPlan(plan: LastPlan): Promise<void> {
    await this.exclusive(() => {
      if (this.isComplete) this.publish(plan);
      else this.latest = { ...this.latest, plan };
    });
  }

  writerFor({ storeVersion }: Snapshot): Writer {
    const { store } = this;
    const write = (put: () => Promise<void>): Promise<void> =>
      this.exclusive(async () => {
        // A query's refresh may have read another replica's write. NATS would then accept ours.
        if (!this.isComplete || store.version !== writer.storeVersion) throw new ConflictError();
        await put();
        writer.storeVersion = store.version;
      });
    const writer: Writer = {
      storeVersion,
      putFleet: (record) => write(() => store.putFleet(record)),
      putPolicy: (policy) => write(() => store.putPolicy(policy)),
      putPlacement: (placement) => write(() => store.putPlacement(placement)),
    };
    return writer;
  }

  /** How much longer hosts may take to report. Until they have, a lost store looks like a new one. */
  unsettledMs(): number {
    return Math.max(0, this.store.readFromStartAtMs + this.settleMs - performance.now());
  }

  private publish(plan = this.latest.plan): Snapshot {
    const { latest, tracker } = this;
    tracker.update(this.reports, this.store, this.keySource.read());
    if (tracker.hosts === latest.hosts && plan === latest.plan) return latest;
    this.latest = this.snapshotWith(plan);
    this.changes.emit('snapshot');
    return this.latest;
  }

  private snapshotWith(plan: LastPlan): Snapshot {
    const { hosts, capacityVersion, key } = this.tracker;
    const records = recordsOf(this.store, this.store.version);
    const hold = holdOf(hosts, records.policies);
    return { ...records, hosts, capacityVersion, key, plan, hold };
  }
}
