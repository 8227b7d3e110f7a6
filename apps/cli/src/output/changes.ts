/** Prints what a change has done or would do, and which machines do not fit. */
import { type ApiReply, displayName, type Preview, type Unplaced } from '@softmetal/contracts';
import { count, warn } from './terminal';

export function previewText({ added, changed, removed, unplaced, omitted }: Preview): string {
  const line = (sign: string, machine: Preview['added'][number], note = ''): string =>
    `${sign} ${displayName(machine)} on ${machine.host}${note}`;
  const total = `${count(added.length, 'machine')} would be added, ${changed.length} changed and ${removed.length} removed`;
  return [
    ...added.map((machine) => line('+', machine)),
    ...changed.map(({ changes, needsRestart, ...machine }) =>
      line(
        '~',
        machine,
        `: ${changes.join(', ')}${needsRestart ? ' (at its next stop and start)' : ''}`,
      ),
    ),
    ...removed.map((machine) => line('-', machine, ', with its disks')),
    total +
      (unplaced.length > 0 ? `; ${unplaced.length} would wait` : '') +
      (omitted > 0 ? `; ${omitted} more are not shown` : ''),
  ].join('\n');
}

/** What an apply has done to one fleet, with each machine and disk that goes. */
export function appliedText(fleet: ApiReply<'fleet.apply'>['fleets'][number]): string {
  const { namespace, result, removed = [], omitted = 0 } = fleet;
  const lines = removed.map(
    ({ name, host, disks }) =>
      `machine ${displayName({ namespace, name })} on ${host} is being removed` +
      (disks.length > 0 ? `, with ${count(disks.length, 'disk')}: ${disks.join(', ')}` : ''),
  );
  if (omitted > 0) lines.push(`and ${omitted} more, which "softmetal events" names as they go`);
  return [`fleet ${displayName(fleet)} ${result}`, ...lines].join('\n');
}

/** Prints one line for each cause, so a set of a thousand machines that do not fit gets only one. */
export function warnOfUnplaced(unplaced: readonly Unplaced[]): void {
  const groups = new Map<string, { first: Unplaced; others: number }>();
  for (const machine of unplaced) {
    const key = [machine.namespace, machine.fleet, machine.message].join();
    const group = groups.get(key);
    if (group) group.others++;
    else groups.set(key, { first: machine, others: 0 });
  }
  for (const { first, others } of groups.values()) {
    const who =
      others > 0 ? `${displayName(first)} and ${others} more are` : `${displayName(first)} is`;
    warn(`${who} not placed (${first.reason}): ${first.message}`);
  }
}

/** Warns of unplaced machines, and sets exit code 1 if there are any. */
export function failIfUnplaced(unplaced: readonly Unplaced[]): void {
  warnOfUnplaced(unplaced);
  if (unplaced.length > 0) process.exitCode = 1;
}

/** Says why a machine is not in the export, which then ends with exit code 1. */
export function leaveOut(why: string): [] {
  warn(`left out: ${why}`);
  process.exitCode = 1;
  return [];
}
