import type { Happening } from '../kubernetes/cluster';
import type { Status } from './resource';

/** Progress is told once, not at each step. Each different failure, and each warning, is told. */
export function happeningsOf(before: Status, after: Status): Happening[] {
  const [was, is] = [before, after].map(({ conditions }) =>
    conditions?.find(({ type }) => type === 'Ready'),
  );
  const happenings = (after.warnings ?? [])
    .filter((warning) => !before.warnings?.includes(warning))
    .map((message): Happening => ({ type: 'Warning', reason: 'SpecWarning', message }));
  if (!is) return happenings;
  const { reason, message } = is;
  const hasFailed = reason === 'ReconciliationFailed';
  if (reason !== was?.reason || (hasFailed && message !== was.message)) {
    happenings.push({ type: hasFailed ? 'Warning' : 'Normal', reason, message });
  }
  return happenings;
}
