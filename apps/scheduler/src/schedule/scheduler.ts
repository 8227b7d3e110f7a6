import { Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus, ConflictError, ReportReader, StateStore } from '@softmetal/bus';
import { HEARTBEAT_INTERVAL_MS, type Placement } from '@softmetal/contracts';
import { ClusterKey } from '@softmetal/credentials';
import { PlanChecker, PlannerMemory } from '@softmetal/planner';
import { Loop, messageOf } from '@softmetal/process';
import { schedule } from './commit';
import { assessHost, type KnownHost, released } from './hosts';
import type { Shortfall, Snapshot } from './snapshot';

/** Decides and writes, one task at a time, always on a fold that has just been refreshed. */
@Injectable()
export class Scheduler implements OnModuleInit, OnModuleDestroy {
  private readonly logger = new Logger('scheduler');
  private readonly exclusive = pLimit(1);
  private readonly store: StateStore;
  private readonly reader: ReportReader;
  private readonly loop: Loop;
  private readonly memory = new PlannerMemory();
  private readonly checker = new PlanChecker();

  private hosts = new Map<string, KnownHost>();
  private shortfall: Shortfall = { unplaced: [], unchanged: [] };
  /** The version of the fold that the last plan left. Undefined when a host has changed since. */
  private plannedVersion: number | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly key: ClusterKey,
  ) {
    this.store = new StateStore(bus);
    this.reader = new ReportReader(bus, (message) => this.logger.warn(message));
    this.loop = new Loop({
      periodMs: HEARTBEAT_INTERVAL_MS,
      pass: () => this.pass(),
      onError: (error) => this.logger.warn(`cannot schedule: ${messageOf(error)}`),
    });
  }

  async onModuleInit(): Promise<void> {
    await this.bus.waitForStreams((message) => this.logger.warn(message));
    this.store.onChange(this.loop.wake);
    this.reader.onChange(this.loop.wake);
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  /** Sees every write that was acknowledged before it, also another replica's, and its plan. */
  read<T>(view: (snapshot: Snapshot) => T): Promise<T> {
    return this.inTurn(async () => {
      await this.planIfStale();
      return view(this.snapshot());
    });
  }

  /** Plans nothing first, so that a fleet which cannot be planned can still be changed. */
  transact<T>(work: (store: StateStore, snapshot: Snapshot) => Promise<T>): Promise<T> {
    return this.inTurn(() => work(this.store, this.snapshot()));
  }

  private snapshot(): Snapshot {
    const { fleets, placements } = this.store;
    return { fleets, placements, hosts: this.hosts, memory: this.memory, ...this.shortfall };
  }

  /** Runs `work` again each time that another replica has written first. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.exclusive(async () => {
      for (;;) {
        try {
          await this.refresh();
          return await work();
        } catch (error) {
          // A conflict means that another replica made progress, so this cannot spin.
          if (!(error instanceof ConflictError)) throw error;
        }
      }
    });
  }

  private async pass(): Promise<void> {
    try {
      await this.inTurn(() => this.planIfStale());
    } catch (error) {
      // NATS may have come back without its streams.
      await this.bus.ensureStreams();
      throw error;
    }
  }

  private async planIfStale(): Promise<void> {
    if (this.plannedVersion === this.store.version) return;
    this.shortfall = await schedule(this.store, this.hosts, this.memory, this.checker);
    this.plannedVersion = this.store.version;
  }

  private async refresh(): Promise<void> {
    // In this order, no report is newer than the placement that it is compared with.
    await this.reader.refresh();
    await this.store.refresh();
    const hosts = new Map<string, KnownHost>();
    for (const [name, report] of this.reader.reports) {
      const placement = this.store.placements.get(name);
      const silent = this.reader.isSilent(name);
      const policy = this.store.policies.get(name);
      const now = assessHost(report, { silent, cluster: this.key.id, placement, policy });
      if (needsPlan(this.hosts.get(name), now, placement)) this.plannedVersion = undefined;
      hosts.set(name, now);
    }
    if (hosts.size !== this.hosts.size) this.plannedVersion = undefined;
    this.hosts = hosts;
  }
}

/** Heartbeats, and reports that only tell of a machine's phase or power, change no plan. */
function needsPlan(before: KnownHost | undefined, now: KnownHost, placement?: Placement): boolean {
  if (!before || before.host.unavailable !== now.host.unavailable) return true;
  if (before.report === now.report) return false;
  if (placement && released(placement, now.report)) return true;
  return JSON.stringify(before.host) !== JSON.stringify(now.host);
}
