/** The scheduler's lists, each read to its end. */
import type { ApiReply, FleetRef, FleetView, HostView } from '@softmetal/contracts';
import type { Bus } from './bus';

export async function allPages<P extends { continue?: string }>(
  get: (cursor: { continue?: string }) => Promise<P>,
): Promise<P[]> {
  const pages = [await get({})];
  for (let cursor; (cursor = pages.at(-1)?.continue) !== undefined;) {
    pages.push(await get({ continue: cursor }));
  }
  return pages;
}

interface Filter {
  namespace?: string;
  fleet?: string;
}

export const only = ({ namespace, name }: FleetRef): Filter => ({ namespace, fleet: name });

export async function listFleets(bus: Bus, filter: Filter = {}): Promise<FleetView[]> {
  const pages = await allPages((cursor) => bus.call('fleets.list', { ...filter, ...cursor }));
  return pages.flatMap(({ items }) => items);
}

export async function listHosts(bus: Bus): Promise<HostView[]> {
  const pages = await allPages((cursor) => bus.call('hosts.list', cursor));
  return pages.flatMap(({ items }) => items);
}

export async function listMachines(bus: Bus, filter: Filter): Promise<ApiReply<'machines.list'>> {
  const pages = await allPages((cursor) => bus.call('machines.list', { ...filter, ...cursor }));
  return {
    items: pages.flatMap(({ items }) => items),
    unplaced: pages.flatMap(({ unplaced }) => unplaced),
  };
}
