/** How each kind is fetched, narrowed down and shown. */
import type { Client } from '@softmetal/client';
import {
  DEFAULT_NAMESPACE,
  displayName,
  type FleetView,
  type HostView,
  type LabelSelector,
  type MachineView,
  type NetworkView,
  type Unplaced,
} from '@softmetal/contracts';
import { selectsHost, hasLabels } from '@softmetal/planner';
import { refOf } from '../client/client';
import type { Kind } from '../kinds';
import {
  fleetColumns,
  hostColumns,
  machineColumns,
  networkColumns,
  networkName,
} from '../output/columns';
import type { Column } from '../output/table';

export interface Query {
  namespace?: string;
  fleet?: string;
  selector?: LabelSelector;
}

export interface List<T> {
  items: T[];
  unplaced?: Unplaced[];
  /** Why nothing is placed or removed for now. */
  problem?: string;
}

export interface Listing<T> {
  kind: Kind;
  columns: Column<T>[];
  /** NAME, or NAMESPACE/NAME. */
  nameOf: (item: T) => string;
  /** Returns what `nameOf` gives for the item that the user calls `word`. */
  canonicalName: (word: string, query: Query) => string;
  /** `names` lets the scheduler send less. The result may hold other items too. */
  fetch: (client: Client, query: Query, names?: string[]) => Promise<List<T>>;
}

const namespaced = (word: string, query: Query): string => displayName(refOf(word, query));

export const fleets: Listing<FleetView> = {
  kind: 'fleet',
  columns: fleetColumns,
  nameOf: ({ metadata }) => displayName(metadata),
  canonicalName: namespaced,
  async fetch(client, { namespace, selector }) {
    const all = await client.listFleets({ namespace });
    const { problem } = await client.call('fleets.list', { limit: 1 });
    return { items: all.filter(({ metadata }) => hasLabels(selector, metadata.labels)), problem };
  },
};

export const machines: Listing<MachineView> = {
  kind: 'machine',
  columns: machineColumns,
  nameOf: displayName,
  canonicalName: namespaced,
  async fetch(client, { namespace, fleet, selector }, wanted) {
    const names = wanted?.map((name) => refOf(name, {}).name);
    const { items, unplaced } = await client.listMachines({ namespace, fleet, names });
    // A machine that is not placed has no labels of its own yet, so those of its set count.
    const owners =
      selector && unplaced.length > 0 ? await client.listFleets({ namespace, fleet }) : [];
    const labelsOf = (machine: Unplaced) =>
      owners
        .find(
          ({ metadata }) =>
            metadata.namespace === machine.namespace && metadata.name === machine.fleet,
        )
        ?.spec.machineSets.find(({ name }) => name === machine.set)?.labels;
    return {
      items: items.filter(({ labels }) => hasLabels(selector, labels)),
      unplaced: unplaced.filter((machine) => hasLabels(selector, labelsOf(machine))),
    };
  },
};

export const networks: Listing<NetworkView> = {
  kind: 'network',
  columns: networkColumns,
  nameOf: networkName,
  canonicalName(word, { namespace }) {
    const [name = '', fleet = '', given] = word.split('/').reverse();
    return networkName({ namespace: given ?? namespace ?? DEFAULT_NAMESPACE, fleet, name });
  },
  async fetch(client, { namespace, fleet, selector }) {
    const pages = await client.pages('networks.list', { namespace, fleet });
    const all = pages.flatMap(({ items }) => items);
    if (!selector) return { items: all };
    // A network has no labels of its own, so those of its fleet count.
    const owners = (await fleets.fetch(client, { namespace, selector })).items.map(fleets.nameOf);
    return {
      items: all.filter((each) => owners.includes(displayName({ ...each, name: each.fleet }))),
    };
  },
};

export const hosts: Listing<HostView> = {
  kind: 'host',
  columns: hostColumns,
  nameOf: ({ name }) => name,
  canonicalName: (word) => word,
  fetch: async (client, { selector }, names) => ({
    items: (await client.listHosts({ hosts: names })).filter((host) => selectsHost(selector, host)),
  }),
};
