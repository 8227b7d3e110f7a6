import { isDeepStrictEqual } from 'node:util';

type Mapping = Record<string, unknown>;

const isMapping = (value: unknown): value is Mapping =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const mappingOf = (value: unknown): Mapping => (isMapping(value) ? value : {});

/**
 * The JSON merge patch (RFC 7386) that gives `found` the fields of `wanted`, and takes away those
 * that only `written` has. Every other field is somebody else's. Undefined if nothing differs.
 */
export function mergePatch(
  found: unknown,
  wanted: unknown,
  written?: unknown,
): Mapping | undefined {
  const [has, wants, wrote] = [mappingOf(found), mappingOf(wanted), mappingOf(written)];
  const changes = Object.keys({ ...wrote, ...wants }).flatMap((key): [string, unknown][] => {
    const [old, next] = [Object.hasOwn(has, key) ? has[key] : undefined, wants[key]];
    if (next === undefined) return old === undefined ? [] : [[key, null]];
    if (!isMapping(next) || !isMapping(old)) {
      return isDeepStrictEqual(old, asStored(next)) ? [] : [[key, next]];
    }
    const inner = mergePatch(old, next, wrote[key]);
    return inner ? [[key, inner]] : [];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/** JSON has no undefined. */
const asStored = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
