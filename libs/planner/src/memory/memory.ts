import {
  compareNames,
  keyOf,
  type Host,
  type PlacedFleet,
  type Placement,
} from '@softmetal/contracts';
import { getOrCreate } from '../collections';
import type { WantedFleet } from '../demand/demand';
import type { AddressClaim } from '../fit/address-claims';
import { HostLedger } from '../fit/host-ledger';
import { censusOf, type Census } from './census';
import { ClaimIndex } from './claim-index';
import { OthersAddresses } from './others-addresses';
import { Rest } from './rest';

/**
 * What the planner has worked out about placements, kept so that it reads only those that are new
 * to it. It changes no result, whatever it was used for before. It knows hosts and placements by
 * identity, so they must never be changed in place.
 */
export class PlannerMemory {
  private readonly censuses = new WeakMap<PlacedFleet, Census>();
  private readonly index = new ClaimIndex();
  private readonly ledgers = new WeakMap<
    Host,
    { ledger: HostLedger; placement?: Placement; poolSettings?: string }
  >();
  private readonly others = new OthersAddresses();
  private readonly rest = new Rest();
  private hosts: { given: readonly Host[]; sorted: readonly Host[] } = { given: [], sorted: [] };

  inNameOrder(hosts: readonly Host[]): readonly Host[] {
    const { given } = this.hosts;
    if (hosts.length !== given.length || hosts.some((host, i) => host !== given[i])) {
      const sorted = hosts.toSorted((a, b) => compareNames(a.name, b.name));
      this.hosts = { given: [...hosts], sorted };
    }
    return this.hosts.sorted;
  }

  census(fleet: PlacedFleet): Census {
    return getOrCreate(this.censuses, fleet, () => censusOf(fleet));
  }

  /** If not, `release` frees nothing of it, whatever is reported. */
  awaitsRelease({ fleets }: Placement): boolean {
    return fleets.some((fleet) => this.census(fleet).awaitsRelease);
  }

  /** Valid until the next call. */
  claims(placements: Iterable<Placement>): ClaimIndex {
    return this.index.update(placements);
  }

  othersAddresses(hosts: readonly Host[]): AddressClaim[] {
    return this.others.of(hosts);
  }

  atRest(fleets: ReadonlyMap<string, WantedFleet>, hosts: readonly Host[]): WeakSet<Placement> {
    return this.rest.under([...fleets.values()], hosts);
  }

  /** Whoever takes from the ledger has it to themselves: the next caller gets a new one. */
  ledger(
    host: Host,
    placement: Placement | undefined,
    wanted: ReadonlyMap<string, WantedFleet>,
  ): HostLedger {
    const poolSettings = placement?.fleets.map((f) => wanted.get(keyOf(f))?.poolSettings).join(';');
    const kept = this.ledgers.get(host);
    if (kept?.ledger.isFresh && kept.placement === placement && kept.poolSettings === poolSettings)
      return kept.ledger;
    const ledger = new HostLedger(host, placement, wanted);
    this.ledgers.set(host, { ledger, placement, poolSettings });
    return ledger;
  }
}
