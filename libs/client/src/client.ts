import type * as z from 'zod';
import type { Bus } from '@softmetal/bus';
import {
  api,
  type ApiInput,
  type ApiName,
  type ApiReply,
  type FleetRef,
  type FleetView,
  HEARTBEAT_INTERVAL_MS,
  type HostView,
  subjects,
  WatchMessage,
} from '@softmetal/contracts';

interface Filter {
  namespace?: string;
  fleet?: string;
}

/** The filter that selects one fleet, or its machines. */
export const only = ({ namespace, name }: FleetRef): Filter => ({ namespace, fleet: name });

type PagedName =
  | 'fleets.list'
  | 'machines.list'
  | 'networks.list'
  | 'hosts.list'
  | 'nodes.list'
  | 'fault.list'
  | 'snapshot.list'
  | 'resource.preview';

/** A watch that has missed two heartbeats assumes that it has missed changes too. */
const WATCH_SILENCE_MS = 2.5 * HEARTBEAT_INTERVAL_MS;

/** The typed client of the scheduler's requests, lists and watch subject. */
export class Client {
  constructor(readonly bus: Bus) {}

  /** @throws RequestError if the scheduler refuses the request, or does not answer */
  async call<N extends ApiName>(name: N, data: ApiInput<N>): Promise<ApiReply<N>> {
    const reply: z.ZodType = api[name].reply;
    const to = { subject: subjects.api(name), name, who: 'the scheduler' };
    // TypeScript does not carry N through the lookup of the schema.
    return (await this.bus.request(to, data, reply)) as ApiReply<N>;
  }

  /** Requests every page of a list. */
  async pages<N extends PagedName>(name: N, request: ApiInput<N>): Promise<ApiReply<N>[]> {
    const pages = [await this.call(name, request)];
    for (let cursor; (cursor = pages.at(-1)?.continue) !== undefined;) {
      pages.push(await this.call(name, { ...request, continue: cursor }));
    }
    return pages;
  }

  async listFleets(filter: Filter = {}): Promise<FleetView[]> {
    return (await this.pages('fleets.list', filter)).flatMap(({ items }) => items);
  }

  async getFleet(ref: FleetRef): Promise<FleetView | undefined> {
    return (await this.listFleets(only(ref)))[0];
  }

  async listHosts(filter: { hosts?: string[] } = {}): Promise<HostView[]> {
    return (await this.pages('hosts.list', filter)).flatMap(({ items }) => items);
  }

  async listMachines(
    filter: Filter & { hosts?: string[]; names?: string[] } = {},
  ): Promise<ApiReply<'machines.list'>> {
    const pages = await this.pages('machines.list', filter);
    return {
      items: pages.flatMap(({ items }) => items),
      unplaced: pages.flatMap(({ unplaced }) => unplaced),
    };
  }

  /**
   * Calls `listener` after each change. If messages may have been lost, it passes `all`. Start the
   * watch before the first list, so that no change falls between them. Returns a function that
   * stops the watch.
   */
  watch(listener: (change: Pick<WatchMessage, 'all' | 'fleets' | 'hosts'>) => void): () => void {
    const sequences = new Map<string, number>();
    const resync = (): void => listener({ all: true, fleets: [], hosts: [] });
    // The first release's scheduler sends nothing, so against it this timer is a slow poll.
    const silence = setInterval(resync, WATCH_SILENCE_MS).unref();
    const stopListening = this.bus.onReconnect(resync);
    const unsubscribe = this.bus.subscribe(subjects.watch, WatchMessage, (message) => {
      const { scheduler, sequence, all, fleets, hosts } = message;
      silence.refresh();
      if (sequences.get(scheduler) !== sequence - 1) resync();
      else if (all || fleets.length + hosts.length > 0) listener(message);
      sequences.set(scheduler, sequence);
    });
    return () => {
      clearInterval(silence);
      stopListening();
      unsubscribe();
    };
  }
}
