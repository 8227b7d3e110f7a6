import {
  compareNames,
  type Host,
  keyOf,
  type MachineSet,
  type PlacedFleet,
  type Placement,
} from '@softmetal/contracts';
import { getOrCreate } from '../collections';
import type { WantedFleet } from '../demand/demand';
import { countOf } from '../demand/names';
import type { AddressClaim } from '../fit/address-spans';
import { HostCapacity } from '../fit/host-capacity';
import { ClaimIndex, OthersAddresses } from './claim-index';
import { type FleetStats, fleetStatsOf } from './fleet-stats';

/**
 * Caches what the planner has computed from placements, so that a plan reads only the new ones. It
 * never changes a result. It recognises hosts and placements by identity, so they must never be
 * changed in place.
 */
export class PlannerCache {
  private readonly statsByFleet = new WeakMap<PlacedFleet, FleetStats>();
  private readonly index = new ClaimIndex();
  private readonly capacities = new WeakMap<
    Host,
    { capacity: HostCapacity; placement?: Placement; poolSettings?: string }
  >();
  private readonly others = new OthersAddresses();
  private readonly upToDateCache = new UpToDatePlacementCache();
  private hosts: { given: readonly Host[]; sorted: readonly Host[] } = { given: [], sorted: [] };

  inNameOrder(hosts: readonly Host[]): readonly Host[] {
    const { given } = this.hosts;
    if (hosts.length !== given.length || hosts.some((host, i) => host !== given[i])) {
      const sorted = hosts.toSorted((a, b) => compareNames(a.name, b.name));
      this.hosts = { given: [...hosts], sorted };
    }
    return this.hosts.sorted;
  }

  fleetStats(fleet: PlacedFleet): FleetStats {
    return getOrCreate(this.statsByFleet, fleet, () => fleetStatsOf(fleet));
  }

  /** Whether the placement has any claim that `release` could free. */
  awaitsRelease({ fleets }: Placement): boolean {
    return fleets.some((fleet) => this.fleetStats(fleet).awaitsRelease);
  }

  /** The index that this returns is valid until the next call. */
  claims(placements: Iterable<Placement>, retired: readonly Placement[]): ClaimIndex {
    return this.index.update(placements, retired);
  }

  othersAddresses(hosts: readonly Host[]): AddressClaim[] {
    return this.others.of(hosts);
  }

  upToDate(fleets: ReadonlyMap<string, WantedFleet>, hosts: readonly Host[]): WeakSet<Placement> {
    return this.upToDateCache.validFor([...fleets.values()], hosts);
  }

  /** Once a caller has taken from the capacity, the next caller gets a new object. */
  capacity(
    host: Host,
    placement: Placement | undefined,
    wanted: ReadonlyMap<string, WantedFleet>,
  ): HostCapacity {
    const poolSettings = placement?.fleets.map((f) => wanted.get(keyOf(f))?.poolSettings).join(';');
    const cached = this.capacities.get(host);
    if (
      cached?.capacity.isFresh &&
      cached.placement === placement &&
      cached.poolSettings === poolSettings
    )
      return cached.capacity;
    const capacity = new HostCapacity(host, placement, wanted);
    this.capacities.set(host, { capacity, placement, poolSettings });
    return capacity;
  }
}

/**
 * The placements in which a plan has found nothing to change. That holds for as long as the hosts
 * stay the same and the fleets only ask for more machines. Any other change empties the set.
 */
class UpToDatePlacementCache {
  private placements = new WeakSet<Placement>();
  private last: { hosts: readonly Host[]; terms: string; counts: number[] } | undefined;

  validFor(fleets: WantedFleet[], hosts: readonly Host[]): WeakSet<Placement> {
    const terms = JSON.stringify(fleets.map(termsOf));
    const counts = fleets.flatMap(({ spec }) => spec.machineSets.map(countOf));
    const { last } = this;
    const holds =
      last?.hosts === hosts &&
      last.terms === terms &&
      last.counts.every((count, i) => count <= (counts[i] ?? 0));
    if (!holds) this.placements = new WeakSet();
    this.last = { hosts, terms, counts };
    return this.placements;
  }
}

function termsOf({ key, isDeleting, credentials, spec, indexes }: WantedFleet): unknown {
  const uncounted = (set: MachineSet) => ({
    ...set,
    replicas: 0,
    perHost: set.perHost !== undefined,
  });
  const machineSets = spec.machineSets.map(uncounted);
  const listed = [...indexes].map(([series, each]) => [series, ...each]);
  return [key, isDeleting, credentials, { ...spec, machineSets }, listed];
}
