import { Injectable } from '@nestjs/common';
import { Bus, StateStore } from '@softmetal/bus';
import type {
  ApiInput,
  FleetRef,
  FleetView,
  HostView,
  MachineView,
  Owner,
  Unplaced,
} from '@softmetal/contracts';
import type { Node } from './kubernetes/cluster';
import { newFacts } from './nodes/facts';

const NODES_PER_REQUEST = 50;

export interface Machines {
  items: MachineView[];
  unplaced: Unplaced[];
}

async function allPages<P extends { continue?: string }>(
  get: (cursor: { continue?: string }) => Promise<P>,
): Promise<P[]> {
  const pages = [await get({})];
  for (let cursor; (cursor = pages.at(-1)?.continue) !== undefined;) {
    pages.push(await get({ continue: cursor }));
  }
  return pages;
}

const itemsOf = <T>(pages: { items: T[] }[]): T[] => pages.flatMap(({ items }) => items);

const only = ({ namespace, name }: FleetRef) => ({ namespace, fleet: name });

/** The scheduler, over NATS, with every list read to its end. */
@Injectable()
export class SchedulerClient {
  constructor(private readonly bus: Bus) {}

  /** Calls `wake` whenever the scheduler has stored something. */
  onChange(wake: () => void): void {
    new StateStore(this.bus).onChange(wake);
  }

  async fleets(): Promise<FleetView[]> {
    return itemsOf(await allPages((cursor) => this.bus.call('fleets.list', cursor)));
  }

  async fleet(ref: FleetRef): Promise<FleetView | undefined> {
    return (await this.bus.call('fleets.list', only(ref))).items[0];
  }

  async hosts(): Promise<HostView[]> {
    return itemsOf(await allPages((cursor) => this.bus.call('hosts.list', cursor)));
  }

  async machines(ref: FleetRef): Promise<Machines> {
    const pages = await allPages((cursor) =>
      this.bus.call('machines.list', { ...only(ref), ...cursor }),
    );
    return { items: itemsOf(pages), unplaced: pages.flatMap(({ unplaced }) => unplaced) };
  }

  login({ namespace, uuid }: MachineView): Promise<{ username: string; password: string }> {
    return this.bus.call('machine.credentials', { namespace, name: uuid });
  }

  /** The UUIDs of the machines that `apply` would remove, or undefined if it would change nothing. */
  async preview(fleet: ApiInput<'resource.apply'>): Promise<Set<string> | undefined> {
    const pages = await allPages((cursor) =>
      this.bus.call('resource.preview', { ...fleet, ...cursor }),
    );
    return pages[0]?.differs ? new Set(itemsOf(pages).map(({ uuid }) => uuid)) : undefined;
  }

  async apply(fleet: ApiInput<'resource.apply'>): Promise<void> {
    await this.bus.call('resource.apply', fleet);
  }

  async delete({ namespace, name }: FleetRef, owner: Owner): Promise<void> {
    await this.bus.call('resource.delete', { namespace, name, owner });
  }

  /** Makes the hosts' labels and cordons those of `nodes`, which must be all that there are. */
  async tellOfNodes(nodes: Node[]): Promise<void> {
    const stored = itemsOf(await allPages((cursor) => this.bus.call('nodes.list', cursor)));
    const news = newFacts(nodes, stored);
    while (news.length > 0) {
      await this.bus.call('nodes.put', { items: news.splice(0, NODES_PER_REQUEST) });
    }
  }
}
