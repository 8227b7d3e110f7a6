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
