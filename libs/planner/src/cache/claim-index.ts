import { type FleetRef, type Host, keyOf, macOf, type Placement } from '@softmetal/contracts';
import { getOrCreate } from '../collections';
import { namePrefixOf } from '../demand/names';
import { type AddressClaim, type AddressUse, heldBy, ipNumber } from '../fit/address-spans';
import { type Span, spanAt } from '../fit/range-set';

export interface NameHolder {
  fleet: FleetRef;
  set: string;
  isRemoving: boolean;
}

/** What one placement adds to the index. */
interface Entry {
  isRetired: boolean;
  addresses: AddressClaim[];
  names: (NameHolder & { key: string; series: string; index: number })[];
}

/** What must be unique across hosts: names, IPs and MACs. */
export class ClaimIndex {
  private readonly entries = new Map<Placement, Entry>();
  private readonly addresses = new Map<AddressUse, SpanCounter>();
  /** Only a damaged store gives a name two holders. */
  private readonly holders = new Map<string, NameHolder[]>();
  private readonly indexes = new Map<string, SpanCounter>();

  /**
   * Updates the index to `placements`. It reads only the placements that were added or removed
   * since the last call.
   */
  update(placements: Iterable<Placement>, retired: readonly Placement[]): this {
    const [present, retiredOnes] = [new Set([...placements, ...retired]), new Set(retired)];
    for (const [placement, entry] of this.entries) {
      if (present.has(placement) && entry.isRetired === retiredOnes.has(placement)) continue;
      this.entries.delete(placement);
      this.count(entry, -1);
    }
    for (const placement of present) {
      if (this.entries.has(placement)) continue;
      const entry = entryOf(placement, retiredOnes.has(placement));
      this.entries.set(placement, entry);
      this.count(entry, 1);
    }
    return this;
  }

  addressClaims(): AddressClaim[] {
    return [...this.addresses].flatMap(([use, counter]) =>
      counter.spans().map((span) => [use, span] as const),
    );
  }

  /** If a name has two holders, the answer does not depend on which was indexed first. */
  holderOf(machine: FleetRef): NameHolder | undefined {
    const order = ({ isRemoving, fleet, set }: NameHolder) => `${isRemoving} ${fleet.name} ${set}`;
    return this.holders.get(keyOf(machine))?.reduce((a, b) => (order(b) < order(a) ? b : a));
  }

  /**
   * Returns the indexes of the set's machines whose name prefix is `stem`, except those with a
   * tombstone.
   */
  liveIndexes(fleet: FleetRef, set: string, stem: string): Span[] {
    return this.indexes.get(seriesOf(fleet, set, stem))?.spans() ?? [];
  }

  private count({ addresses, names }: Entry, by: 1 | -1): void {
    for (const [use, span] of addresses) countIn(this.addresses, use, span, by);
    for (const holder of names) {
      const { key, series, index, isRemoving } = holder;
      if (!isRemoving) countIn(this.indexes, series, spanAt(BigInt(index)), by);
      const holders = this.holders.get(key)?.filter((other) => other !== holder) ?? [];
      if (by > 0) holders.push(holder);
      if (holders.length > 0) this.holders.set(key, holders);
      else this.holders.delete(key);
    }
  }
}

const seriesOf = (fleet: FleetRef, set: string, stem: string) => `${keyOf(fleet)} ${set} ${stem}`;

function entryOf({ fleets }: Placement, isRetired: boolean): Entry {
  return {
    isRetired,
    addresses: fleets.flatMap((fleet) => [...heldBy(fleet)]),
    names: (isRetired ? [] : fleets).flatMap((fleet) =>
      fleet.machines.map((machine) => ({
        key: keyOf({ namespace: fleet.namespace, name: machine.name }),
        series: seriesOf(fleet, machine.set, namePrefixOf(machine)),
        index: machine.index,
        fleet,
        set: machine.set,
        isRemoving: machine.tombstone !== undefined,
      })),
    ),
  };
}

function countIn<K>(counters: Map<K, SpanCounter>, key: K, span: Span, by: 1 | -1): void {
  const counter = getOrCreate(counters, key, () => new SpanCounter());
  counter.count(span, by);
  if (counter.isEmpty) counters.delete(key);
}

/** The MACs of others' domains and the hosts' own IPs, read once for each host. */
export class OthersAddresses {
  private readonly macs = new SpanCounter();
  private readonly ips = new SpanCounter();
  private counted = new Set<Host>();
  private last: { hosts: readonly Host[]; claims: AddressClaim[] } | undefined;

  of(hosts: readonly Host[]): AddressClaim[] {
    if (this.last?.hosts === hosts) return this.last.claims;
    const present = new Set(hosts);
    for (const host of this.counted) if (!present.has(host)) this.count(host, -1);
    for (const host of present) if (!this.counted.has(host)) this.count(host, 1);
    this.counted = present;
    const claims = [
      ...this.macs.spans().map((span) => ['mac', span] as const),
      ...this.ips.spans().map((span) => ['reserved', span] as const),
    ];
    this.last = { hosts, claims };
    return claims;
  }

  private count({ others: { macs, ips = [] } }: Host, by: 1 | -1): void {
    for (const mac of macs) this.macs.count(spanAt(macOf(mac)), by);
    for (const ip of ips) this.ips.count(spanAt(ipNumber(ip)), by);
  }
}

/**
 * Counts spans that are added and removed, and may overlap. It stores only the points where the
 * count changes, so a run of consecutive numbers takes two entries, however long it is.
 */
class SpanCounter {
  private readonly steps = new Map<bigint, number>();

  get isEmpty(): boolean {
    return this.steps.size === 0;
  }

  count({ first, last }: Span, by: 1 | -1): void {
    if (first > last) return;
    this.step(first, by);
    this.step(last + 1n, -by);
  }

  /** Returns the covered numbers in order, as spans that never touch. */
  spans(): Span[] {
    const spans: Span[] = [];
    let [depth, first] = [0, 0n];
    for (const [at, by] of [...this.steps].sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (depth === 0) first = at;
      depth += by;
      if (depth === 0) spans.push({ first, last: at - 1n });
    }
    return spans;
  }

  private step(at: bigint, by: number): void {
    const total = (this.steps.get(at) ?? 0) + by;
    if (total === 0) this.steps.delete(at);
    else this.steps.set(at, total);
  }
}
