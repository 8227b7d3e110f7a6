import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { Client } from '@softmetal/client';
import { keyOf, type Watched } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { ChangeLog } from './change-log';

/** Beyond this many changed hosts, listing everything is as cheap. */
const MAX_HOSTS = 500;
const MAX_PAUSE_MS = 2000;

/**
 * A copy of the cluster's fleets, machines and hosts, from which every watch is fed. It follows the
 * scheduler only while somebody watches, and then catches up by comparing.
 */
@Injectable()
export class Mirror extends EventEmitter<{ changed: [] }> {
  readonly log = new ChangeLog();
  /** Whether the log has been compared with the cluster since the mirror began to follow. */
  isCurrent = false;

  private watchers = 0;
  private stopFollowing: (() => void) | undefined;
  /** The hosts to list again. Undefined stands for all. */
  private stale: Set<string> | undefined;
  private generations = '';
  private readonly loop = new Loop({
    periodMs: 60_000,
    // A rollout changes something all the time, and listing after every change would slow it.
    pauseMs: (lastPassMs) => Math.min(50 + 2 * lastPassMs, MAX_PAUSE_MS),
    pass: () => this.pass(),
    onError: (error) => {
      this.stale = undefined;
      this.log.replace('status', [['cluster', { problem: messageOf(error) }]]);
      this.emit('changed');
    },
  });

  constructor(private readonly client: Client) {
    super();
    this.setMaxListeners(0);
    client.bus.onDisconnect(() => {
      this.log.replace('status', [['cluster', { problem: client.bus.outage() }]]);
      this.emit('changed');
    });
  }

  /** Returns the function to call when the watch has ended. */
  follow(): () => void {
    if (this.watchers++ === 0) {
      this.stopFollowing = this.client.watch(({ all, hosts }) => {
        for (const host of hosts) this.stale?.add(host);
        if (all || (this.stale?.size ?? 0) > MAX_HOSTS) this.stale = undefined;
        this.loop.wake();
      });
      [this.stale, this.isCurrent] = [undefined, false];
      this.loop.wake();
    }
    return () => {
      if (--this.watchers === 0) this.stopFollowing?.();
    };
  }

  private async pass(): Promise<void> {
    if (this.watchers === 0) return;
    const { client, log } = this;
    let { stale } = this;
    this.stale = new Set();

    const pages = await client.pages('fleets.list', {});
    const fleets = pages.flatMap(({ items }) => items);
    // A fleet's edit can change its machines' labels without any host being announced.
    const generations = fleets.map(
      ({ metadata, status }) => `${keyOf(metadata)} ${status.generation}`,
    );
    if (generations.join() !== this.generations) stale = undefined;
    this.generations = generations.join();

    const filter = { hosts: stale && [...stale] };
    const [hosts, machines] = await Promise.all([
      client.listHosts(filter),
      client.listMachines(filter),
    ]);
    const keyed = <T>(items: T[], key: (item: T) => string) =>
      items.map((item): [string, T] => [key(item), item]);
    const isListed = (host: string): boolean => stale?.has(host) ?? true;
    log.replace(
      'fleet',
      keyed(fleets, ({ metadata }) => keyOf(metadata)),
    );
    log.replace(
      'host',
      keyed(hosts, ({ name }) => name),
      ({ name }) => isListed(name),
    );
    log.replace(
      'machine',
      keyed(machines.items, ({ uuid }) => uuid),
      ({ host }) => isListed(host),
    );
    log.replace('unplaced', keyed(machines.unplaced, keyOf));
    const status: Watched['status'] = { problem: pages[0]?.problem };
    log.replace('status', [['cluster', status]]);
    this.isCurrent = true;
    this.emit('changed');
  }
}
