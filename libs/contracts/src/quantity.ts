export const MiB = 2 ** 20;
export const GiB = 2 ** 30;

export const QUANTITY = /^(\d+(?:\.\d+)?|\.\d+) ?(?:([KMGTP])(i?)|(k))B?$/;

/** Bytes in a size such as "8Gi" or "20 GB". Undefined for anything else, bare numbers too. */
export function parseQuantity(quantity: string): number | undefined {
  const match = QUANTITY.exec(quantity.trim());
  if (!match) return undefined;
  const exponent = 'KMGTP'.indexOf(match[2] ?? 'K') + 1;
  // A decimal unit moves the point: 8.3 * 1e9 is not a whole number in floating point.
  const bytes = Math.ceil(
    match[3] ? Number(match[1]) * 1024 ** exponent : Number(`${match[1] ?? ''}e${3 * exponent}`),
  );
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

/** A size that a schema has accepted, rounded up to whole MiB. */
export function mebibytes(quantity: string): number {
  const bytes = parseQuantity(quantity);
  if (bytes === undefined) throw new Error(`not a size: ${quantity}`);
  return Math.ceil(bytes / MiB);
}

export function formatMebibytes(sizeMiB: number): string {
  return sizeMiB > 0 && sizeMiB % 1024 === 0 ? `${sizeMiB / 1024}Gi` : `${sizeMiB}Mi`;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Takes a time such as 1h30m, or a number of seconds. Returns NaN for any other text. */
export function millisecondsOf(text: string): number {
  if (/^\d+$/.test(text)) return Number(text) * 1000;
  if (!/^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(text)) return NaN;
  return [...text.matchAll(/([\d.]+)([a-z]+)/g)].reduce(
    (total, [, amount, unit = '']) => total + Number(amount) * (UNIT_MS[unit] ?? 0),
    0,
  );
}
