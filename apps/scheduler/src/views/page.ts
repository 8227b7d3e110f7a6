import { compareNames, type PageRequest } from '@softmetal/contracts';

/** Leaves room for the envelope in a NATS message of 1 MiB. */
const MAX_PAGE_BYTES = 768 * 1024;

/** The cursor is the last key given, so items that come or go meanwhile shift no others. */
export function page<T>(
  all: readonly T[],
  keyOf: (item: T) => string,
  { limit, continue: after }: PageRequest,
): { items: T[]; continue?: string } {
  const rest = all
    .map((item) => ({ item, key: keyOf(item) }))
    .filter(({ key }) => after === undefined || compareNames(key, after) > 0)
    .sort((a, b) => compareNames(a.key, b.key));
  const items: T[] = [];
  let bytes = 0;
  for (const { item } of rest) {
    bytes += Buffer.byteLength(JSON.stringify(item));
    if (items.length === limit || (items.length > 0 && bytes > MAX_PAGE_BYTES)) {
      return { items, continue: rest[items.length - 1]?.key };
    }
    items.push(item);
  }
  return { items };
}
