import { Injectable } from '@nestjs/common';
import {
  allPages,
  Bus,
  listFleets,
  listHosts,
  listMachines,
  only,
  StateStore,
} from '@softmetal/bus';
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

const itemsOf = <T>(pages: { items: T[] }[]): T[] => pages.flatMap(({ items }) => items);

/** The scheduler, over NATS, with every list read to its end. */
@Injectable()
export class SchedulerClient {
  constructor(private readonly bus: Bus) {}

  /** Calls `wake` whenever the scheduler has stored something. */
  onChange(wake: () => void): void {
    new StateStore(this.bus).onChange(wake);
  }

  fleets(): Promise<FleetView[]> {
    return listFleets(this.bus);
  }

  async fleet(ref: FleetRef): Promise<FleetView | undefined> {
    return (await this.bus.call('fleets.list', only(ref))).items[0];
  }

  hosts(): Promise<HostView[]> {
    return listHosts(this.bus);
  }

  machines(ref: FleetRef): Promise<Machines> {
    return listMachines(this.bus, only(ref));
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
