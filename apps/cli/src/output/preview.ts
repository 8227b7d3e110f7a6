import { displayName, type Preview } from '@softmetal/contracts';
import { count } from './terminal';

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
