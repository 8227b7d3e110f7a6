/** The output formats of OpenStack's command lines, which scripts written for vbmc parse. */
import { stringify } from 'yaml';
import { UsageError } from '@softmetal/process';

type Cell = string | number | null;

export interface Listing {
  titles: string[];
  rows: Cell[][];
}

const textOf = (cell: Cell): string => String(cell ?? 'None');

const objectsOf = ({ titles, rows }: Listing): object[] =>
  rows.map((row) => Object.fromEntries(titles.map((title, index) => [title, row[index]])));

function table({ titles, rows }: Listing): string[] {
  if (rows.length === 0) return [''];
  const widths = titles.map((title, index) =>
    Math.max(title.length, ...rows.map((row) => textOf(row[index] ?? null).length)),
  );
  const pad = (cell: Cell, index: number): string =>
    textOf(cell)[typeof rows[0]?.[index] === 'number' ? 'padStart' : 'padEnd'](widths[index] ?? 0);
  const line = (cells: Cell[]): string => `| ${cells.map(pad).join(' | ')} |`;
  const rule = `+${widths.map((width) => '-'.repeat(width + 2)).join('+')}+`;
  return [rule, line(titles), rule, ...rows.map(line), rule];
}

const csvField = (cell: Cell): string =>
  typeof cell === 'number' ? String(cell) : `"${(cell ?? '').replaceAll('"', '""')}"`;

/** Each gives the lines to print. */
export const FORMATS = {
  table,
  value: ({ rows }) => rows.map((row) => row.map(textOf).join(' ')),
  json: (listing) => [JSON.stringify(objectsOf(listing), null, 2)],
  yaml: (listing) => [stringify(objectsOf(listing)).trimEnd()],
  csv: ({ titles, rows }) => [titles, ...rows].map((row) => row.map(csvField).join(',')),
} satisfies Record<string, (listing: Listing) => string[]>;

/** Columns keep their own order, whatever the order asked for. */
export function withColumns({ titles, rows }: Listing, wanted = titles): Listing {
  const plain = (title: string): string => title.toLowerCase().replaceAll(' ', '_');
  const unknown = wanted.find((name) => !titles.map(plain).includes(plain(name)));
  if (unknown !== undefined) {
    throw new UsageError(`there is no column "${unknown}": use ${titles.join(', ')}`);
  }
  const kept = titles.map((title) => wanted.map(plain).includes(plain(title)));
  const keep = <T>(cells: T[]): T[] => cells.filter((_, index) => kept[index]);
  return { titles: keep(titles), rows: rows.map(keep) };
}
