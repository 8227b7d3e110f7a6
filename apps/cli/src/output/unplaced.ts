import { displayName, type Unplaced } from '@softmetal/contracts';
import { warn } from './terminal';

/** One line for each cause: a set of a thousand machines that do not fit has only one. */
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

/** Exit code 1 means "not all placed", too. */
export function failIfUnplaced(unplaced: readonly Unplaced[]): void {
  warnOfUnplaced(unplaced);
  if (unplaced.length > 0) process.exitCode = 1;
}
