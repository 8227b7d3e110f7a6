/** Compares a host's state with its checkpoint, and returns the events that have yet to be published. */
import * as z from 'zod';
import type { MachineReport, OutgoingEvent } from '@softmetal/contracts';
import type { MachineState } from '../views/machines';

/**
 * A machine's state as of its last published event. It first exists once machine.placed is
 * published.
 */
const MachineCheckpoint = z.object({ phase: z.string().optional(), guest: z.string().optional() });
type MachineCheckpoint = z.infer<typeof MachineCheckpoint>;

export const HostCheckpoint = z.object({
  lost: z.boolean(),
  machines: z.record(z.string(), MachineCheckpoint),
});
export type HostCheckpoint = z.infer<typeof HostCheckpoint>;

export interface HostFacts {
  name: string;
  /** This is set while the host is silent, and differs for each period of silence. */
  silence: number | undefined;
  machines: { view: MachineState; seen: MachineReport | undefined; gone: boolean }[];
}

export function dueHostEvents(
  host: HostFacts,
  last: HostCheckpoint | undefined,
): { due: OutgoingEvent[]; checkpoint: HostCheckpoint } {
  const due: OutgoingEvent[] = [];
  const checkpoint: HostCheckpoint = { lost: host.silence !== undefined, machines: {} };
  if (host.silence !== undefined && !last?.lost) {
    const data = { host: host.name, machines: host.machines.length };
    due.push({ name: 'host.lost', id: `${host.name}/lost/${host.silence}`, data });
  }
  for (const machine of host.machines) {
    checkpoint.machines[machine.view.uuid] = dueMachineEvents(
      machine,
      last?.machines[machine.view.uuid],
      due,
    );
  }
  return { due, checkpoint };
}

/**
 * Event IDs contain the agent's time stamps and no counter, because two schedulers that disagree
 * must not use one ID for different events.
 */
function dueMachineEvents(
  { view, seen, gone }: HostFacts['machines'][number],
  last: MachineCheckpoint | undefined,
  due: OutgoingEvent[],
): MachineCheckpoint {
  const { phase: _phase, power: _power, pending, reason, message, bmc, ...planned } = view;
  const { name, namespace, uuid, fleet, set, host, simulated } = view;
  const machine = { name, namespace, uuid, fleet, set, host, simulated };
  const published = { ...last };
  if (!last) due.push({ name: 'machine.placed', id: `${uuid}/placed`, data: planned });

  if (gone) {
    if (published.phase !== 'Removed')
      due.push({ name: 'machine.removed', id: `${uuid}/removed`, data: machine });
    return { phase: 'Removed' };
  }
  if (seen?.phase !== 'Ready' && seen?.phase !== 'Failed') return published;

  const id = `${uuid}/${seen.phase.toLowerCase()}/${seen.phaseSince ?? ''}`;
  if (published.phase !== seen.phase) {
    due.push(
      seen.phase === 'Ready'
        ? { name: 'machine.ready', id, data: { ...planned, bmc } }
        : { name: 'machine.failed', id, data: { ...machine, reason, message } },
    );
  }
  if (seen.phase === 'Ready' && seen.power && published.guest !== seen.guest) {
    const powered = `${uuid}/powered/${seen.powerSince ?? ''}`;
    due.push({ name: 'machine.powered', id: powered, data: { ...machine, power: seen.power } });
    published.guest = seen.guest;
  }
  return { ...published, phase: seen.phase };
}
