import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus, ConflictError, retryOnConflict } from '@softmetal/bus';
import { HEARTBEAT_INTERVAL_MS, keyOf, type Placement } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { type Plan, plan, PlanChecker } from '@softmetal/planner';
import { Loop } from '@softmetal/retry';
import { EventPublisher } from '../events/event-publisher';
import { settleOperations, stampOperations } from '../operations/stamping';
import { resealPasswords } from '../secrets/rotation';
import { ClusterStore, type Writer } from '../state/cluster-store';
import {
  isPlanned,
  placementOf,
  placementsOfFleet,
  planInputOf,
  planVersionOf,
  type Snapshot,
} from '../state/snapshot';
import { ImageSizes } from './image-sizes';

/** A command's reply waits this long for its plan, which is half of a client's timeout. */
const MAX_REPLY_DELAY_MS = 30_000;
const MAX_PAUSE_MS = 500;

type Work<T> = (snapshot: Snapshot, writer: Writer) => Promise<T>;

/** Every write to the state stream goes through this. It runs commands and its own passes, one at a time. */
@Injectable()
export class Scheduler implements OnModuleInit, OnModuleDestroy {
  private readonly logger = new Logger('scheduler');
  private readonly exclusive = pLimit(1);
  private readonly checker = new PlanChecker();
  private readonly loop = new Loop({
    periodMs: HEARTBEAT_INTERVAL_MS,
    // The pause lets one pass handle many reports. A command starts its own pass, with no pause.
    pauseMs: (lastPassMs) => Math.min(3 * lastPassMs, MAX_PAUSE_MS),
    pass: () => this.pass(),
    onError: (error) => this.logger.warn(`cannot schedule: ${messageOf(error)}`),
  });
  /** The snapshot with which the last complete pass began. */
  private reconciled: Snapshot | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly store: ClusterStore,
    private readonly images: ImageSizes,
    private readonly events: EventPublisher,
  ) {}

  async onModuleInit(): Promise<void> {
    await this.bus.waitForStreams((message) => this.logger.warn(message));
    this.store.onMessage(this.loop.wake);
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  /**
   * Runs `work` on a fresh snapshot, and again whenever another replica writes first. It does not
   * plan first, so a fleet that cannot be planned can still be changed.
   */
  transact<T>(work: Work<T>): Promise<T> {
    const attempt = async (): Promise<T> => {
      const snapshot = await this.store.refresh();
      return work(snapshot, this.store.writerFor(snapshot));
    };
    return this.exclusive(() => retryOnConflict(attempt));
  }

  /** Holds back a command's reply until its change is planned, so that the next query shows that. */
  async afterPlan<T>(command: Promise<T>): Promise<T> {
    const reply = await command;
    // The change is stored whether or not this pass succeeds, and the loop logs and retries.
    const pass = this.pass().catch(() => undefined);
    await Promise.race([pass, sleep(MAX_REPLY_DELAY_MS, undefined, { ref: false })]);
    return reply;
  }

  private async pass(): Promise<void> {
    try {
      while (!(await this.transact((snapshot) => this.reconcile(snapshot)))) {
        await sleep(this.store.unsettledMs());
      }
    } catch (error) {
      // NATS may have come back without its streams.
      await this.bus.ensureStreams();
      throw error;
    }
  }

  /**
   * Brings the placements in line with the fleets. Each write keeps the invariants by itself, so a
   * crash or a conflict may end this anywhere. Returns false while hosts still have time to report.
   */
  private async reconcile(start: Snapshot): Promise<boolean> {
    if (this.store.unsettledMs() > 0) return false;
    if (start === this.reconciled && !this.images.isDue(start)) return true;

    const steps: Work<void>[] = [
      resealPasswords,
      stampOperations,
      settleOperations,
      (snapshot, writer) => this.images.measureDue(snapshot, writer),
      (snapshot, writer) => this.releaseClaims(snapshot, writer),
      (snapshot, writer) => this.place(snapshot, writer),
      (snapshot) => this.events.publishHostEvents(snapshot),
      (snapshot) => this.events.publishFleetEvents(snapshot),
    ];
    let writer = this.store.writerFor(start);
    await confirmRestoredHosts(start, writer);
    for (const step of steps) {
      const snapshot = await this.store.withOwnWrites();
      // A query's refresh has brought another replica's write, which the earlier steps did not see.
      if (snapshot.storeVersion !== writer.storeVersion) throw new ConflictError();
      if (snapshot.hold !== undefined) return true;
      await step(snapshot, (writer = this.store.writerFor(snapshot)));
    }
    this.reconciled = start;
    return true;
  }

  /** Takes back what removed machines held, and what resized machines held until their restart. */
  private async releaseClaims(snapshot: Snapshot, writer: Writer): Promise<void> {
    const freed = [...snapshot.hosts.values()].flatMap((host) => host.freed ?? []);
    // A removed machine's event is derived from its placement, so it must be published first.
    if (freed.length > 0) await this.events.publishHostEvents(snapshot);
    for (const placement of freed) await writer.putPlacement(bound(placement, snapshot));
  }

  private async place(snapshot: Snapshot, writer: Writer): Promise<void> {
    if (isPlanned(snapshot)) return;
    const { fleets, capacityVersion } = snapshot;

    // 1. Plan, and have the checker verify the result.
    const { placements, unplaced, unchanged } = await this.checkedPlan(snapshot);
    const outcome = { fleets, unplaced, unchanged };
    const committing = new Set(placements.flatMap((placement) => placement.fleets.map(keyOf)));
    await this.store.recordPlan({ ...outcome, committing });

    // 2. Commit, one host at a time.
    for (const placement of placements) await writer.putPlacement(bound(placement, snapshot));

    // 3. A fleet that is being deleted is gone once no host has a part of it.
    for (const [key, record] of fleets) {
      if (record.state !== 'deleting' || placementsOfFleet(key, snapshot).length > 0) continue;
      await writer.putFleet({ ...record, state: 'deleted' });
    }
    const version = planVersionOf({ storeVersion: writer.storeVersion, capacityVersion });
    await this.store.recordPlan({ ...outcome, committing: new Set(), version });
  }

  /** A failure is recorded too, so that the status of the fleets that wait can show its cause. */
  private async checkedPlan(snapshot: Snapshot): Promise<Plan> {
    try {
      const input = planInputOf(snapshot);
      const planned = plan({ ...input, newUuid: () => randomUUID() });
      const violations = this.checker.violations(
        snapshot.placements,
        planned.placements,
        input.hosts,
        input.retired,
      );
      if (violations.length === 0) return planned;
      const messages = violations.map(({ message }) => message).join('; ');
      throw new Error(`the plan breaks an invariant, and was not committed: ${messages}`);
    } catch (error) {
      await this.store.recordPlan({ ...snapshot.plan, error: messageOf(error) });
      throw error;
    }
  }
}

/** After a restore, a host is confirmed once its report shows that it is not ahead of the backup. */
async function confirmRestoredHosts({ policies, hosts }: Snapshot, writer: Writer): Promise<void> {
  for (const policy of policies.values()) {
    const host = hosts.get(policy.host);
    if (!policy.unconfirmed || !host || host.silent || host.ahead) continue;
    await writer.putPolicy({ ...policy, unconfirmed: undefined });
  }
}

/** Binds a placement that has machines to one installation of its host. An empty one suits any. */
function bound(placement: Placement, snapshot: Snapshot): Placement {
  const before = placementOf(placement.host, snapshot);
  const holder = before?.fleets.length ? before : snapshot.hosts.get(placement.host)?.report;
  const installation = placement.fleets.length > 0 ? holder?.installation : undefined;
  return installation === placement.installation ? placement : { ...placement, installation };
}
