import { displayName, keyOf, type PlacedFleet, type Placement } from '@softmetal/contracts';
import { same } from '../canonical';
import type { Violation } from './violation';

/** Invariants 2 and 3, between a host's placement and the next. */
export function checkTransition(before: Placement | undefined, after: Placement): Violation[] {
  const violations: Violation[] = [];
  const report = (kind: Violation['kind'], message: string) => violations.push({ kind, message });
  const generation = before?.generation ?? 0;

  if (before && before.host !== after.host) {
    report('HostChanged', `the placement of ${before.host} is followed by one of ${after.host}`);
  }
  if (after.generation <= generation && !same(before, after)) {
    report(
      'StaleGeneration',
      `${after.host} goes from generation ${generation} to ${after.generation}`,
    );
  }

  const successors = machinesOf(after);
  for (const [uuid, old] of machinesOf(before)) {
    const next = successors.get(uuid);
    if (!next) {
      if (old.tombstone === undefined) {
        report('DroppedWithoutTombstone', `${old.title} leaves ${after.host} without a tombstone`);
      }
      continue;
    }
    for (const [field, value] of Object.entries(old.fixed)) {
      if (!same(value, next.fixed[field]))
        report('MachineChanged', `${old.title} changes its ${field}`);
    }
    // A report at an earlier generation than the order must not count as an answer to it.
    const isFresh = (tombstone: number) => generation < tombstone && tombstone <= after.generation;
    if (old.tombstone !== undefined && next.tombstone !== old.tombstone) {
      report('BadTombstone', `${old.title} loses its tombstone of generation ${old.tombstone}`);
    } else if (
      old.tombstone === undefined &&
      next.tombstone !== undefined &&
      !isFresh(next.tombstone)
    ) {
      report(
        'BadTombstone',
        `${old.title} gets tombstone ${next.tombstone} in generation ${after.generation}`,
      );
    }
  }

  const networks = networksOf(after.fleets);
  for (const [title, old] of networksOf(before?.fleets ?? [])) {
    if (networks.has(title) && !same(old, networks.get(title))) {
      report('NetworkChanged', `${title} changes its mode, bridge or addresses on ${after.host}`);
    }
  }
  return violations;
}

function machinesOf(placement: Placement | undefined) {
  const entries = (placement?.fleets ?? []).flatMap((fleet) =>
    fleet.machines.map(({ uuid, tombstone, ...machine }) => {
      const { name, set, index, cell, cpus, threadsPerCore, interfaces, bmcPort } = machine;
      const identity = { fleet: keyOf(fleet), name, set, index, interfaces, bmcPort };
      const shape = fleet.shapes[machine.shape];
      const fixed: Record<string, unknown> = { ...identity, shape, cell, cpus, threadsPerCore };
      const title = displayName({ namespace: fleet.namespace, name });
      return [uuid, { title, tombstone, fixed }] as const;
    }),
  );
  return new Map(entries);
}

function networksOf(fleets: PlacedFleet[]) {
  const entries = fleets.flatMap((fleet) =>
    fleet.networks.map(({ name, mode, subnet, bridge, address, dhcpBlock }) => {
      const title = `network ${name} of fleet ${displayName(fleet)}`;
      return [title, { mode, subnet, bridge, address, dhcpBlock }] as const;
    }),
  );
  return new Map(entries);
}
