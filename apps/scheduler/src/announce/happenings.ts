/** From what is so, and what has been told, to the events that are due. */
import * as z from 'zod';
import type { Announcement, MachineReport } from '@softmetal/contracts';
import type { MachineState } from '../views/machines';

/** The last that was told of a machine. That it has an entry says that machine.placed was. */
const Told = z.object({ phase: z.string().optional(), guest: z.string().optional() });
type Told = z.infer<typeof Told>;

export const HostNote = z.object({ lost: z.boolean(), machines: z.record(z.string(), Told) });
export type HostNote = z.infer<typeof HostNote>;

export interface HostFacts {
  name: string;
  /** Present while it is silent, and different for each silence. */
  silence: number | undefined;
  machines: { view: MachineState; seen: MachineReport | undefined; gone: boolean }[];
}

export function happeningsOn(
  host: HostFacts,
  last: HostNote | undefined,
): { due: Announcement[]; note: HostNote } {
  const due: Announcement[] = [];
  const note: HostNote = { lost: host.silence !== undefined, machines: {} };
  if (host.silence !== undefined && !last?.lost) {
    const data = { host: host.name, machines: host.machines.length };
    due.push({ name: 'host.lost', id: `${host.name}/lost/${host.silence}`, data });
  }
  for (const machine of host.machines) {
    note.machines[machine.view.uuid] = happeningsOf(
      machine,
      last?.machines[machine.view.uuid],
      due,
    );
  }
  return { due, note };
}

/** IDs hold the agent's time stamps, and no counter: schedulers that disagree must not reuse one. */
function happeningsOf(
  { view, seen, gone }: HostFacts['machines'][number],
  last: Told | undefined,
  due: Announcement[],
): Told {
  const { phase: _phase, power: _power, pending, reason, message, bmc, ...planned } = view;
  const { name, namespace, uuid, fleet, set, host } = view;
  const machine = { name, namespace, uuid, fleet, set, host };
  const told = { ...last };
  if (!last) due.push({ name: 'machine.placed', id: `${uuid}/placed`, data: planned });

  if (gone) {
    if (told.phase !== 'Removed')
      due.push({ name: 'machine.removed', id: `${uuid}/removed`, data: machine });
    return { phase: 'Removed' };
  }
  if (seen?.phase !== 'Ready' && seen?.phase !== 'Failed') return told;

  const id = `${uuid}/${seen.phase.toLowerCase()}/${seen.phaseSince ?? ''}`;
  if (told.phase !== seen.phase) {
    due.push(
      seen.phase === 'Ready'
        ? { name: 'machine.ready', id, data: { ...planned, bmc } }
        : { name: 'machine.failed', id, data: { ...machine, reason, message } },
    );
  }
  if (seen.phase === 'Ready' && seen.power && told.guest !== seen.guest) {
    const powered = `${uuid}/powered/${seen.powerSince ?? ''}`;
    due.push({ name: 'machine.powered', id: powered, data: { ...machine, power: seen.power } });
    told.guest = seen.guest;
  }
  return { ...told, phase: seen.phase };
}
