import { keyOf, mebibytes, shapeOf, type Fleet, type Shape } from '@softmetal/contracts';
import { canonicalJson, same } from '../canonical';
import { groupBy } from '../collections';
import { asksFor, countOf } from '../demand/names';
import { shapeOfSet } from '../demand/shapes';
import { refuseCpuExclude, refuseHostSelector } from './hosts';
import { refuseCollisions, refuseNetworkChanges } from './networks';
import type { Change, Refusal, Survivors } from './refusal';

/** Why a fleet may not be applied: one refusal for each field at most. Empty if it may be. */
export function refuseChange(change: Change): Refusal[] {
  const { next } = change;
  const key = keyOf(next.metadata);
  const previous = change.fleets.find(({ fleet }) => keyOf(fleet.metadata) === key)?.fleet.spec;
  const survivors = survivorsOf(change);
  const refusals = [
    ...refuseHostSelector(previous, next.spec, survivors),
    ...refuseCpuExclude(previous, next.spec, survivors),
    ...refuseCollisions(change),
    ...refuseNetworkChanges(next, survivors),
    ...refuseSetChanges(next, survivors),
  ];
  return [...groupBy(refusals, ({ path }) => path.join('.')).values()].map(([first]) => first);
}

function survivorsOf({ next, placements, hosts = [] }: Change): Survivors[] {
  const counts = new Map(next.spec.machineSets.map((set) => [set.name, countOf(set)]));
  const inventory = new Map(hosts.map((host) => [host.name, host]));
  return placements.flatMap((placement): Survivors[] => {
    const fleet = placement.fleets.find((placed) => keyOf(placed) === keyOf(next.metadata));
    const [first, ...rest] = (fleet?.machines ?? []).filter(
      ({ set, index, tombstone }) => tombstone === undefined && index < (counts.get(set) ?? 0),
    );
    if (!fleet || !first) return [];
    return [{ placement, host: inventory.get(placement.host), fleet, machines: [first, ...rest] }];
  });
}

function* refuseSetChanges({ metadata, spec }: Fleet, survivors: Survivors[]): Generator<Refusal> {
  const sets = new Map(spec.machineSets.map((set, position) => [set.name, { set, position }]));
  const compared = new Set<string>();
  for (const { placement, fleet, machines } of survivors) {
    for (const machine of machines) {
      const entry = sets.get(machine.set);
      const pair = `${machine.set}/${machine.shape}`;
      if (!entry || compared.has(pair)) continue;
      compared.add(pair);
      const { set, position } = entry;
      const remedy = 'add a set with another name, or scale this one to 0 first';
      const refusal = (field: string, cause: string) => ({
        path: ['spec', 'machineSets', position, field],
        message: `${cause}; ${remedy}`,
      });

      if (!asksFor(metadata.name, set, placement.host, machine)) {
        const field = set.perHost === undefined ? 'replicas' : 'perHost';
        yield refusal(field, `switching to ${field} would replace ${machine.name} and its disks`);
      }
      const [from, to] = [shapeOf(fleet, machine), shapeOfSet(set)];
      const [before, after] = [hardwareOf(from), hardwareOf(to)];
      for (const field of new Set([...Object.keys(before), ...Object.keys(after)])) {
        if (same(before[field], after[field])) continue;
        const [was, wanted] = [from, to].map((shape: Record<string, unknown>) => shape[field]);
        const change = `from ${canonicalJson(was ?? 'none')} to ${canonicalJson(wanted ?? 'none')}`;
        yield refusal(field, `${machine.name} exists, and its ${field} cannot change ${change}`);
      }
    }
  }
}

/** What matters to a machine that exists, in a form where 1Gi equals 1024Mi. */
function hardwareOf({ selfTest, power, ...shape }: Shape): Record<string, unknown> {
  return {
    ...shape,
    memory: mebibytes(shape.memory),
    disks: shape.disks.map((disk) => ({ ...disk, size: mebibytes(disk.size) })),
    bootInterface:
      shape.bootInterface === shape.interfaces[0]?.name ? undefined : shape.bootInterface,
    vnc: shape.vnc ?? false,
  };
}
