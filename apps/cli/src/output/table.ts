export interface Column<T> {
  title: string;
  value: (row: T) => string | number | undefined;
  /** Shown only with -o wide. */
  wide?: boolean;
  /** Shown only if some row has a value. */
  optional?: boolean;
}

export interface TableOptions {
  wide?: boolean;
  headers?: boolean;
}

export function table<T>(rows: readonly T[], columns: Column<T>[], options?: TableOptions): string {
  const hasValues = ({ value }: Column<T>): boolean =>
    rows.some((row) => (value(row) ?? '') !== '');
  const used = columns.filter((column) => !column.optional || hasValues(column));
  return growingTable(used, options)(rows);
}

/** Lays out one batch of rows after another, below one header. Columns only ever widen. */
export function growingTable<T>(
  columns: Column<T>[],
  { wide = false, headers = true }: TableOptions = {},
): (rows: readonly T[]) => string {
  const shown = columns.filter((column) => wide || !column.wide);
  const header = headers ? [shown.map(({ title }) => title)] : [];
  let widths = shown.map(() => 0);
  return (rows) => {
    const lines = [
      ...header.splice(0),
      ...rows.map((row) =>
        shown.map(({ value }) => String(value(row) ?? '').replace(/\s+/g, ' ') || '-'),
      ),
    ];
    widths = widths.map((width, index) =>
      lines.reduce((widest, cells) => Math.max(widest, cells[index]?.length ?? 0), width),
    );
    return lines
      .map((cells) =>
        cells
          .map((text, index) => text.padEnd(widths[index] ?? 0))
          .join('  ')
          .trimEnd(),
      )
      .join('\n');
  };
}
