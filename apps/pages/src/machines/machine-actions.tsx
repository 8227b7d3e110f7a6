/** What can be done to one machine, or to many at once. */
import pLimit from 'p-limit';
import { displayName, type FleetRef, type MachineView } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { call } from '../cluster/api';
import { Action, count, namesOf } from '../parts/actions';

interface Props {
  machines: MachineView[];
}

/** A browser has six connections to a server, and the watch holds one. */
const AT_ONCE = 4;
/** The most that one request may name. */
const BATCH_SIZE = 1000;

export const refOf = ({ namespace, name }: FleetRef): FleetRef => ({ namespace, name });

const subjectOf = (machines: FleetRef[]): string =>
  machines.length === 1 && machines[0]
    ? displayName(machines[0])
    : count(machines.length, 'machine');

async function inBatches(
  machines: FleetRef[],
  work: (machines: FleetRef[]) => Promise<unknown>,
): Promise<void> {
  for (let start = 0; start < machines.length; start += BATCH_SIZE)
    await work(machines.slice(start, start + BATCH_SIZE).map(refOf));
}

const POWER = [
  ['on', 'Power on', 'Powered on'],
  ['off', 'Power off', 'Powered off'],
  ['cycle', 'Power cycle', 'Power-cycled'],
] as const;

export function PowerActions({ machines }: Props) {
  return POWER.map(([action, title, done]) => {
    async function run(): Promise<string> {
      const failures: string[] = [];
      await pLimit(AT_ONCE).map(machines, (machine) =>
        call('machine.power', { ...refOf(machine), action }).catch((error: unknown) =>
          failures.push(messageOf(error)),
        ),
      );
      if (failures.length === 0) return `${done} ${subjectOf(machines)}.`;
      const share =
        machines.length > 1 ? `${failures.length} of ${machines.length} failed. The first: ` : '';
      throw new Error(share + (failures[0] ?? ''));
    }
    return (
      <Action key={action} run={run}>
        {title}
      </Action>
    );
  });
}

export function ClearFaults({ machines: all }: Props) {
  const machines = all.filter(({ faults }) => faults);
  const run = () => inBatches(machines, (batch) => call('fault.clear', { machines: batch }));
  return machines.length > 0 && <Action run={run}>Clear faults</Action>;
}

export function Wipe({ machines }: Props) {
  const loss = {
    action: `Wipe ${subjectOf(machines)}`,
    text: `This cuts the power, and erases the disks, UEFI variables and BMC settings, of ${namesOf(machines)}. It cannot be undone.`,
  };
  async function run(): Promise<string> {
    await inBatches(machines, (batch) => call('machine.wipe', { machines: batch, powerOff: true }));
    return `The wipe of ${subjectOf(machines)} has begun.`;
  }
  return (
    <Action loss={loss} run={run}>
      Wipe
    </Action>
  );
}
