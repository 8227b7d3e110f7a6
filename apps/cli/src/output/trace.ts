import type { Trace, TracedRequest } from '@softmetal/contracts';
import type { Column } from './table';

/** A request, which stands for `repeats` more that were the same, or something that the machine did. */
export type TraceRow = Partial<TracedRequest> & {
  time: string;
  message?: string;
  repeats?: number;
};

export const inTimeOrder = ({ items, events }: Trace): TraceRow[] =>
  [...items, ...events].sort((a, b) => a.time.localeCompare(b.time));

/**
 * Counts a read as a repeat of an identical earlier one, if only reads have come between them. It
 * remembers those rows from one batch to the next.
 */
export function folding(): (rows: TraceRow[]) => TraceRow[] {
  const reads = new Map<string, TraceRow>();
  return (rows) =>
    rows.flatMap((row) => {
      if (!row.isRead) {
        reads.clear();
        return row;
      }
      const key = JSON.stringify([
        row.client,
        row.user,
        row.request,
        row.status,
        row.fault,
        row.quirks,
      ]);
      const first = reads.get(key);
      if (first) {
        first.repeats = (first.repeats ?? 0) + 1;
        return [];
      }
      const copy = { ...row };
      reads.set(key, copy);
      return copy;
    });
}

function answerOf({ protocol, status }: TraceRow): string | number | undefined {
  if (protocol === undefined) return undefined;
  if (status === undefined) return 'none';
  if (protocol === 'redfish') return status;
  return status === 0 ? 'ok' : `0x${status.toString(16)}`;
}

function whatOf({ message, request = '', body, repeats, fault, quirks }: TraceRow): string {
  if (message !== undefined) return `=> ${message}`;
  return [
    request,
    body !== undefined && JSON.stringify(body),
    repeats && `(x${repeats + 1})`,
    fault && `[fault: ${fault}]`,
    quirks && `[quirk: ${quirks.join(', ')}]`,
  ]
    .filter(Boolean)
    .join(' ');
}

export const traceColumns: Column<TraceRow>[] = [
  { title: 'TIME', value: ({ time }) => time.slice(11) },
  { title: 'PROTOCOL', value: ({ protocol }) => protocol },
  { title: 'CLIENT', value: ({ client }) => client },
  { title: 'USER', value: ({ user }) => user },
  { title: 'ANSWER', value: answerOf },
  { title: 'MS', value: ({ durationMs }) => durationMs },
  { title: 'REQUEST', value: whatOf },
];
