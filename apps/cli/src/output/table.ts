export interface Column<T> {
  title: string;
  value: (row: T) => string | number | undefined;
  /** Shown only with -o wide. */
  wide?: boolean;
  /** Shown only if some row has a value. */
  optional?: boolean;
}

export function table<T>(rows: readonly T[], columns: Column<T>[], { wide = false } = {}): string {
  const cells = columns
    .filter((column) => wide || !column.wide)
    .map((column) => ({ ...column, values: rows.map((row) => String(column.value(row) ?? '')) }))
    .filter(({ optional, values }) => !optional || values.some(Boolean))
    .map(({ title, values }) => {
      const texts = [title, ...values.map((value) => value.replace(/\s+/g, ' ') || '-')];
      const width = texts.reduce((widest, { length }) => Math.max(widest, length), 0);
      return texts.map((text) => text.padEnd(width));
    });
  const line = (_: unknown, index: number): string =>
    cells
      .map((texts) => texts[index])
      .join('  ')
      .trimEnd();
  return Array.from({ length: rows.length + 1 }, line).join('\n');
}
