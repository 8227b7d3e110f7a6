import type { StateStore } from '@softmetal/bus';
import {
  type FleetRecord,
  type HostPolicy,
  keyOf,
  type Placement,
  type Unplaced,
} from '@softmetal/contracts';
import type { ClusterKey } from '@softmetal/credentials';
import { type PlanInput, PlannerCache } from '@softmetal/planner';
import { memoize } from '../memoize';
import type { AssessedHost } from './hosts';

/** The outcome of a scheduler's last plan. It is kept in memory, and not in the store. */
export interface LastPlan {
  /** The records that were planned. */
  fleets: ReadonlyMap<string, FleetRecord>;
  unplaced: readonly Unplaced[];
  /** Placed machines whose change does not fit where they are. */
  unchanged: readonly Unplaced[];
  /** The keys of the fleets whose new placements are still being committed. */
  committing: ReadonlySet<string>;
  /** The snapshot's `planVersionOf` for which the plan holds. It is absent until all is committed. */
  version?: string;
  /** Why the attempt after this plan failed, if it did. */
  error?: string;
}

export const NO_PLAN: LastPlan = {
  fleets: new Map(),
  unplaced: [],
  unchanged: [],
  committing: new Set(),
};

/** Everything that the scheduler knows at one moment. Nothing in it is ever changed. */
export interface Snapshot {
  fleets: ReadonlyMap<string, FleetRecord>;
  policies: ReadonlyMap<string, HostPolicy>;
  /** The placements of the hosts that are in service. */
  placements: ReadonlyMap<string, Placement>;
  /** The placements of retired hosts. Their machines' names are free, and their addresses are not. */
  retired: ReadonlyMap<string, Placement>;
  hosts: ReadonlyMap<string, AssessedHost>;
  key: ClusterKey;
  plan: LastPlan;
  /** Why nothing is placed or removed for now. */
  hold: string | undefined;
  /** Changes with every stored record. */
  storeVersion: number;
  /** Changes only when a host changes in a way that could change a plan. */
  capacityVersion: number;
}

export const planVersionOf = (at: Pick<Snapshot, 'storeVersion' | 'capacityVersion'>): string =>
  `${at.storeVersion}/${at.capacityVersion}`;

export const isPlanned = (snapshot: Snapshot): boolean =>
  snapshot.plan.version === planVersionOf(snapshot);

/** Returns a host's placement, whether the host is retired or not. */
export const placementOf = (
  host: string,
  { placements, retired }: Snapshot,
): Placement | undefined => placements.get(host) ?? retired.get(host);

/** Copies the store's maps, which change in place. The copy serves until the next write. */
export const recordsOf = memoize<
  StateStore,
  [version: number],
  Pick<Snapshot, 'fleets' | 'policies' | 'placements' | 'retired' | 'storeVersion'>
>((store, storeVersion) => {
  const [fleets, policies] = [new Map(store.fleets), new Map(store.policies)];
  const [placements, retired] = [new Map<string, Placement>(), new Map<string, Placement>()];
  for (const [host, placement] of store.placements) {
    (policies.get(host)?.retired ? retired : placements).set(host, placement);
  }
  return { fleets, policies, placements, retired, storeVersion };
});

const byFleet = memoize((placements: Snapshot['placements']) => {
  const groups = new Map<string, Placement[]>();
  for (const placement of placements.values()) {
    for (const key of placement.fleets.map(keyOf)) {
      const group = groups.get(key);
      if (group) group.push(placement);
      else groups.set(key, [placement]);
    }
  }
  return groups;
});

/** Returns the placements that hold a part of the fleet with that key. */
export const placementsOfFleet = (key: string, { placements }: Snapshot): readonly Placement[] =>
  byFleet(placements).get(key) ?? [];

/** The planner checks each entry against its input, so plans and previews can share one cache. */
const cache = new PlannerCache();

/** Leaves out recovered fleets, because the planner does not touch a fleet that it is not given. */
export function planInputOf(snapshot: Snapshot): Omit<PlanInput, 'newUuid'> {
  const { fleets, placements, retired, hosts } = snapshot;
  return {
    fleets: [...fleets.values()].filter(({ state }) => state !== 'recovered'),
    placements: [...placements.values()],
    retired: [...retired.values()],
    hosts: [...hosts.values()].filter(({ retired }) => !retired).map(({ host }) => host),
    cache,
  };
}

/** Lists the first three names for a message, and counts the rest. */
export const some = (names: string[]): string =>
  names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');

/** Returns the hosts that hold a placement which the store has lost. */
export function aheadOf(
  hosts: ReadonlyMap<string, AssessedHost>,
  policies: ReadonlyMap<string, HostPolicy>,
): string[] {
  return [...hosts.values()]
    .filter(({ ahead, host }) => ahead && !policies.get(host.name)?.retired)
    .map(({ host }) => host.name);
}

/**
 * Explains why scheduling is on hold: some host has, or may have, machines that the store does not
 * know.
 */
export function holdOf(
  hosts: ReadonlyMap<string, AssessedHost>,
  policies: ReadonlyMap<string, HostPolicy>,
): string | undefined {
  const ahead = aheadOf(hosts, policies);
  if (ahead.length > 0) {
    return (
      `the store is empty or older than the hosts (${some(ahead)}), so nothing is ` +
      'placed or removed. The machines and their BMCs are unharmed: run "softmetal recover". ' +
      'If the store is empty and you have a backup, run "softmetal restore FILE" first'
    );
  }
  const unconfirmedHosts = [...policies.values()].filter(
    ({ unconfirmed, retired }) => unconfirmed && !retired,
  );
  if (unconfirmedHosts.length === 0) return undefined;
  return (
    `the store was restored, and nothing is placed or removed until ${some(unconfirmedHosts.map(({ host }) => host))} ` +
    'has reported. If a host is gone for good, run "softmetal host retire"'
  );
}
