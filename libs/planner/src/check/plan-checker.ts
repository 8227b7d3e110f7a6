/** The checker that the scheduler runs on each plan before it commits it. */
import { isDeepStrictEqual } from 'node:util';
import {
  displayName,
  familiesOf,
  gatewayOf,
  type Host,
  ipOf,
  ipsOf,
  macsOf,
  type Placement,
  sharesWire,
} from '@softmetal/contracts';
import { checkInvariants } from './invariants';
import { checkTransition } from './transition';
import { addedViolations, type Violation } from './violation';

/**
 * Checks a plan without reading again the placements that it leaves alone. The cache never changes
 * a result, as long as no placement is changed in place.
 */
export class PlanChecker {
  /** The placements that the last plan left alone, and how many times they hold each key. */
  private readonly untouched = new Map<Placement, SharedClaims>();
  private readonly held = new Map<string, number>();

  /**
   * Returns the violations of invariants 1 to 4 that committing `changed` would cause. `stored` is
   * keyed by host. A host can change under its machines, so a violation that exists already does
   * not count.
   */
  violations(
    stored: ReadonlyMap<string, Placement>,
    changed: readonly Placement[],
    hosts: readonly Host[],
    retired: readonly Placement[] = [],
  ): Violation[] {
    const touched = new Set(changed.map(({ host }) => host));
    const replaced = [...touched].flatMap((host) => stored.get(host) ?? []);
    const rest = [...stored.values(), ...retired].filter(({ host }) => !touched.has(host));

    // If the other placements share no claim with the changed ones, they need not be checked again.
    const context = rest.length > 0 && this.conflictsWith(rest, replaced, changed) ? rest : [];
    const retiredHosts = new Set(retired.map(({ host }) => host));
    const after = checkInvariants([...context, ...changed], hosts, retiredHosts);
    const before =
      after.length > 0 ? checkInvariants([...context, ...replaced], hosts, retiredHosts) : [];
    return [
      ...addedViolations(before, after),
      ...changed.flatMap((next) => checkTransition(stored.get(next.host), next)),
    ];
  }

  private conflictsWith(
    rest: Placement[],
    replaced: Placement[],
    changed: readonly Placement[],
  ): boolean {
    this.update(new Set(rest));
    const [before, after] = [replaced.map(sharedClaimsOf), changed.map(sharedClaimsOf)];
    const ours = [...before, ...after];
    if (ours.some(({ conflictingKeys }) => conflictingKeys.some((thing) => this.held.has(thing))))
      return true;

    const theirs = [...this.untouched.values()];
    if (overlap([...addressesOf(ours), ...blocksOf(ours)], blocksOf(theirs))) return true;
    // Whatever lies in a DHCP block that stays as it is lay there before.
    const keepsBlocks = isDeepStrictEqual(blocksOf(before), blocksOf(after));
    return !keepsBlocks && overlap(blocksOf(ours), addressesOf(theirs));
  }

  private update(placements: ReadonlySet<Placement>): void {
    for (const [placement, claims] of this.untouched) {
      if (placements.has(placement)) continue;
      this.untouched.delete(placement);
      this.count(claims, -1);
    }
    for (const placement of placements) {
      if (this.untouched.has(placement)) continue;
      const claims = sharedClaimsOf(placement);
      this.untouched.set(placement, claims);
      this.count(claims, 1);
    }
  }

  private count({ keys }: SharedClaims, by: 1 | -1): void {
    for (const thing of keys) {
      const times = (this.held.get(thing) ?? 0) + by;
      if (times === 0) this.held.delete(thing);
      else this.held.set(thing, times);
    }
  }
}

const addressesOf = (claims: SharedClaims[]) => claims.flatMap(({ addresses }) => addresses);
const blocksOf = (claims: SharedClaims[]) => claims.flatMap(({ blocks }) => blocks);

/** IPs from `first` to `last`, with IPv6 above IPv4. */
export interface IpRange {
  first: bigint;
  last: bigint;
}

/** The claims of one placement that can conflict with another host's. */
interface SharedClaims {
  keys: string[];
  /** The keys that no other placement may hold beside this one. */
  conflictingKeys: string[];
  addresses: IpRange[];
  blocks: (IpRange & { holder: string })[];
}

function sharedClaimsOf({ host, fleets }: Placement): SharedClaims {
  const networks = fleets.flatMap((fleet) => fleet.networks).flatMap(familiesOf);
  const machines = fleets.flatMap((fleet) => fleet.machines);
  const nics = machines.flatMap((m) => [m, ...(m.held ?? [])]).flatMap((c) => c.interfaces);
  const ips = [
    ...nics.flatMap(ipsOf),
    ...machines.flatMap(({ bmcAddress }) => bmcAddress ?? []),
    ...networks.flatMap((each) => (each.address && sharesWire(each) ? each.address : [])),
    ...networks.flatMap((each) => (each.overlay?.gatewayHost === host && gatewayOf(each)) || []),
  ];
  const exclusive = [
    ...fleets.flatMap(({ namespace, machines }) =>
      machines.map(({ name }) => `name ${displayName({ namespace, name })}`),
    ),
    ...machines.map(({ uuid }) => `UUID ${uuid}`),
    ...nics.flatMap(macsOf).map((mac) => `MAC ${mac}`),
    ...ips.map((ip) => `IP ${ip}`),
  ];
  // Hosts may share a gateway with each other, but not with a machine.
  const gateways = networks.flatMap((each) =>
    each.address && !sharesWire(each) ? each.address : [],
  );
  return {
    keys: [...exclusive, ...gateways.map((ip) => `gateway ${ip}`)],
    conflictingKeys: [
      ...exclusive,
      ...ips.map((ip) => `gateway ${ip}`),
      ...gateways.map((ip) => `IP ${ip}`),
    ],
    addresses: ips.map(numberOf).map((value) => ({ first: value, last: value })),
    blocks: networks.flatMap(({ name, dhcpBlock: block }) =>
      block
        ? { holder: `${name} on ${host}`, first: numberOf(block.start), last: numberOf(block.end) }
        : [],
    ),
  };
}

function numberOf(address: string): bigint {
  const { family, value } = ipOf(address);
  return family === 6 ? value + 2n ** 32n : value;
}

/** Whether a range of one list overlaps a range of the other. */
export function overlap(ours: IpRange[], theirs: IpRange[]): boolean {
  const byFirst = (a: IpRange, b: IpRange) => (a.first < b.first ? -1 : 1);
  const [left, right] = [ours.toSorted(byFirst), theirs.toSorted(byFirst)];
  for (let i = 0, j = 0, a, b; (a = left[i]) && (b = right[j]);) {
    if (a.last < b.first) i++;
    else if (b.last < a.first) j++;
    else return true;
  }
  return false;
}
