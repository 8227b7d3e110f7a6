import type { MachineReport } from '@softmetal/contracts';

/** Dates each phase and power state by the report that first had it. Events take their IDs from these. */
export function stamped(
  machines: MachineReport[],
  before: MachineReport[],
  now: Date,
): MachineReport[] {
  const last = new Map(before.map((machine) => [machine.uuid, machine]));
  return machines.map((machine) => {
    const old = last.get(machine.uuid);
    return {
      ...machine,
      phaseSince: old?.phase === machine.phase ? old.phaseSince : now.toISOString(),
      powerSince: old && old.guest === machine.guest ? old.powerSince : now.toISOString(),
    };
  });
}
