import { isDeepStrictEqual } from 'node:util';
import type { Host, Placement } from '@softmetal/contracts';
import { footprintOf, overlap, type Footprint } from './footprint';
import { checkInvariants } from './invariants';
import { checkTransition } from './transition';
import { addedViolations, type Violation } from './violation';

/**
 * Checks plans without reading again the placements that they leave alone. What it keeps between
 * calls changes no result, as long as no placement is changed in place.
 */
export class PlanChecker {
  /** The placements that the last plan left alone, and how many times they hold each thing. */
  private readonly untouched = new Map<Placement, Footprint>();
  private readonly held = new Map<string, number>();

  /**
   * What committing `changed` would break of invariants 1 to 4. `stored` is by host. A host can
   * change under its machines, so a violation that is there already does not count.
   */
  violations(
    stored: ReadonlyMap<string, Placement>,
    changed: readonly Placement[],
    hosts: readonly Host[],
  ): Violation[] {
    const touched = new Set(changed.map(({ host }) => host));
    const replaced = [...touched].flatMap((host) => stored.get(host) ?? []);
    const rest = [...stored.values()].filter(({ host }) => !touched.has(host));

    // Where the rest shares nothing with the change, its violations are the same before and after.
    const context = rest.length > 0 && this.meets(rest, replaced, changed) ? rest : [];
    const after = checkInvariants([...context, ...changed], hosts);
    const before = after.length > 0 ? checkInvariants([...context, ...replaced], hosts) : [];
    return [
      ...addedViolations(before, after),
      ...changed.flatMap((next) => checkTransition(stored.get(next.host), next)),
    ];
  }

  private meets(rest: Placement[], replaced: Placement[], changed: readonly Placement[]): boolean {
    this.update(new Set(rest));
    const [before, after] = [replaced.map(footprintOf), changed.map(footprintOf)];
    const ours = [...before, ...after];
    if (ours.some(({ rivals }) => rivals.some((thing) => this.held.has(thing)))) return true;

    const theirs = [...this.untouched.values()];
    if (overlap([...addressesOf(ours), ...blocksOf(ours)], blocksOf(theirs))) return true;
    // Whatever lies in a DHCP block that stays as it is lay there before.
    const keepsBlocks = isDeepStrictEqual(blocksOf(before), blocksOf(after));
    return !keepsBlocks && overlap(blocksOf(ours), addressesOf(theirs));
  }

  private update(placements: ReadonlySet<Placement>): void {
    for (const [placement, footprint] of this.untouched) {
      if (placements.has(placement)) continue;
      this.untouched.delete(placement);
      this.count(footprint, -1);
    }
    for (const placement of placements) {
      if (this.untouched.has(placement)) continue;
      const footprint = footprintOf(placement);
      this.untouched.set(placement, footprint);
      this.count(footprint, 1);
    }
  }

  private count({ things }: Footprint, by: 1 | -1): void {
    for (const thing of things) {
      const times = (this.held.get(thing) ?? 0) + by;
      if (times === 0) this.held.delete(thing);
      else this.held.set(thing, times);
    }
  }
}

const addressesOf = (footprints: Footprint[]) => footprints.flatMap(({ addresses }) => addresses);
const blocksOf = (footprints: Footprint[]) => footprints.flatMap(({ blocks }) => blocks);
