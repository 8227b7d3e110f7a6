import { randomUUID } from 'node:crypto';
import { Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Bus } from '@softmetal/bus';
import { HEARTBEAT_INTERVAL_MS, keyOf, subjects, type WatchMessage } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { memoize } from '../memoize';
import { ClusterStore } from '../state/cluster-store';
import { isPlanned, type LastPlan, type Snapshot } from '../state/snapshot';

/** Beyond this many names, a message says `all`. That keeps it far below the size limit of NATS. */
const MAX_NAMES = 1000;

type Changes = Pick<WatchMessage, 'all' | 'fleets' | 'hosts'>;

function changedKeys<T>(before: ReadonlyMap<string, T>, after: ReadonlyMap<string, T>): string[] {
  if (before === after) return [];
  const removed = [...before.keys()].filter((key) => !after.has(key));
  return [...removed, ...[...after.keys()].filter((key) => before.get(key) !== after.get(key))];
}

/** For each fleet that the last plan could not finish, a text that changes when its status would. */
const unfinishedOf = memoize((plan: LastPlan, isCurrent: boolean) => {
  const texts = new Map([...plan.committing].map((key) => [key, 'committing']));
  for (const { namespace, fleet, name, message } of [...plan.unplaced, ...plan.unchanged]) {
    const key = keyOf({ namespace, name: fleet });
    texts.set(key, `${texts.get(key) ?? String(isCurrent)} ${name} ${message}`);
  }
  return texts;
});

/** Names every fleet and host whose view may differ between two snapshots. */
export function changesBetween(before: Snapshot, after: Snapshot): Changes {
  const hosts = new Set([
    ...changedKeys(before.hosts, after.hosts),
    ...changedKeys(before.placements, after.placements),
  ]);
  const onHosts = [...hosts].flatMap((host) =>
    [before, after].flatMap(({ placements }) => placements.get(host)?.fleets.map(keyOf) ?? []),
  );
  const keys = new Set([
    ...onHosts,
    ...changedKeys(before.fleets, after.fleets),
    ...changedKeys(before.plan.fleets, after.plan.fleets),
    ...changedKeys(
      unfinishedOf(before.plan, isPlanned(before)),
      unfinishedOf(after.plan, isPlanned(after)),
    ),
  ]);
  const affectsAll = before.hold !== after.hold || before.plan.error !== after.plan.error;
  if (affectsAll || hosts.size + keys.size > MAX_NAMES) return { all: true, fleets: [], hosts: [] };
  const fleets = [...keys].map((key) => {
    const [namespace = '', name = ''] = key.split('/');
    return { namespace, name };
  });
  return { all: false, fleets, hosts: [...hosts] };
}

/** Tells clients on softmetal.watch what has changed, so that none of them has to poll. */
@Injectable()
export class WatchPublisher implements OnModuleInit, OnModuleDestroy {
  private readonly scheduler = randomUUID();
  private readonly loop = new Loop({
    periodMs: HEARTBEAT_INTERVAL_MS,
    // In a big rollout, one message then covers many snapshots.
    pauseMs: (lastPassMs) => 10 * lastPassMs,
    pass: () => Promise.resolve().then(() => this.publish()),
    onError: (error) => new Logger('watch').warn(messageOf(error)),
  });
  private sequence = 0;
  private published: Snapshot;

  constructor(
    private readonly bus: Bus,
    private readonly store: ClusterStore,
  ) {
    this.published = store.latest;
  }

  onModuleInit(): void {
    this.store.onSnapshot(this.loop.wake);
    // Messages are lost while the connection is down. The gap tells clients so at once.
    this.bus.onReconnect(() => {
      this.sequence++;
      this.loop.wake();
    });
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  private publish(): void {
    const changes = changesBetween(this.published, this.store.latest);
    this.published = this.store.latest;
    const message: WatchMessage = {
      scheduler: this.scheduler,
      sequence: ++this.sequence,
      ...changes,
    };
    this.bus.publish(subjects.watch, 'watch', message);
  }
}
