/**
 * A wipe or a snapshot is first stored in its fleet's record, in one write. Passes then hand it to each
 * machine's placement, and take it out again once the machine's agent has reported its outcome.
 */
import { isDeepStrictEqual } from 'node:util';
import {
  type FleetRecord,
  isUnderWay,
  keyOf,
  OPERATION_REASON,
  type Report,
  type PlacedFleet,
  type PlacedMachine,
  type Placement,
} from '@softmetal/contracts';
import { memoize } from '../memoize';
import type { Writer } from '../state/cluster-store';
import { placementsOfFleet, type Snapshot } from '../state/snapshot';

function withPart(
  placement: Placement,
  key: string,
  change: (part: PlacedFleet) => PlacedFleet,
): Placement {
  const fleets = placement.fleets.map((part) => (keyOf(part) === key ? change(part) : part));
  const isSame = fleets.every((part, index) => part === placement.fleets[index]);
  return isSame ? placement : { ...placement, generation: placement.generation + 1, fleets };
}

function stamped(part: PlacedFleet, { operation: wanted, snapshots }: FleetRecord): PlacedFleet {
  const machines = part.machines.map((machine) => {
    if (!wanted || machine.tombstone !== undefined || machine.operation?.id === wanted.id)
      return machine;
    const { machines: only, ...operation } = wanted;
    return (only?.includes(machine.uuid) ?? true) ? { ...machine, operation } : machine;
  });
  const isSame = machines.every((machine, index) => machine === part.machines[index]);
  return isSame && isDeepStrictEqual(part.snapshots, snapshots)
    ? part
    : { ...part, machines, snapshots };
}

/** Brings each fleet's operation and its list of snapshots to its placements. */
export async function stampOperations(snapshot: Snapshot, writer: Writer): Promise<void> {
  const written = new Map<string, Placement>();
  for (const [key, record] of snapshot.fleets) {
    if (record.state !== 'active' || (!record.operation && !record.snapshots)) continue;
    for (const stored of placementsOfFleet(key, snapshot)) {
      const before = written.get(stored.host) ?? stored;
      const placement = withPart(before, key, (part) => stamped(part, record));
      if (placement === before) continue;
      await writer.putPlacement(placement);
      written.set(placement.host, placement);
    }
    if (record.operation) await writer.putFleet({ ...record, operation: undefined });
  }
}

/** This must follow `stampOperations`, which would otherwise hand an operation out a second time. */
export async function settleOperations(snapshot: Snapshot, writer: Writer): Promise<void> {
  const records = new Map<string, FleetRecord>();
  for (const [name, { report }] of snapshot.hosts) {
    const { outcomes, busy } = outcomesOf(report);
    const placement = outcomes.size > 0 && snapshot.placements.get(name);
    if (!placement) continue;
    const incomplete: [key: string, snapshot: string | undefined][] = [];
    const settled = (machine: PlacedMachine, part: PlacedFleet): PlacedMachine => {
      const { operation, ...rest } = machine;
      const outcome = outcomes.get(machine.uuid);
      if (!isUnderWay(operation) || outcome?.id !== operation.id) return machine;
      if (outcome.error === undefined) return rest;
      if (operation.kind === 'snapshot') incomplete.push([keyOf(part), operation.snapshot]);
      return { ...rest, operation: { ...operation, error: outcome.error.slice(0, 300) } };
    };
    const fleets = placement.fleets.map((part) => {
      // The placement is written once for all of a fleet's machines, and not for each as it ends.
      if (part.machines.some(({ uuid }) => busy.has(uuid))) return part;
      const machines = part.machines.map((machine) => settled(machine, part));
      return machines.every((machine, index) => machine === part.machines[index])
        ? part
        : { ...part, machines };
    });
    if (fleets.every((part, index) => part === placement.fleets[index])) continue;

    // A snapshot that lacks a machine is dropped before its failure can be seen.
    for (const [key, id] of incomplete) {
      const record = records.get(key) ?? snapshot.fleets.get(key);
      if (!record?.snapshots?.some((each) => each.id === id)) continue;
      const next = { ...record, snapshots: record.snapshots.filter((each) => each.id !== id) };
      await writer.putFleet(next);
      records.set(key, next);
    }
    await writer.putPlacement({ ...placement, generation: placement.generation + 1, fleets });
  }
}

const outcomesOf = memoize(({ machines }: Report) => ({
  outcomes: new Map(
    machines.flatMap(({ uuid, outcome }) => (outcome ? [[uuid, outcome] as const] : [])),
  ),
  busy: new Set(
    machines.filter(({ reason }) => reason === OPERATION_REASON).map(({ uuid }) => uuid),
  ),
}));
