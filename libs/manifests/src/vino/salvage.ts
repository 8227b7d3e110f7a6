import { isList, isMapping, valueAt } from '../document';
import type { Path } from '../problem';
import { flatten } from '../schema/plain-messages';
import { Vino } from './vino';

/** Without one of these, what depends on it would be blamed in its place. */
const ESSENTIAL = new Set<unknown>(['networks', 'nodes', 'networkInterfaces', 'type']);

/** A field that is dropped can leave its parent incomplete, and so on upwards. */
const MAX_ROUNDS = 4;

/**
 * A malformed Vino without its malformed fields, so that the rules across the others can be checked
 * in the same run. It serves to find errors, and must never become a fleet.
 */
export function salvage(malformed: unknown): Vino | undefined {
  const value = structuredClone(malformed);
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const { data, error } = Vino.safeParse(value);
    if (data) return data;
    const paths = flatten(error.issues).map(({ path }) => path);
    if (!paths.every((path, index) => mend(value, path, `unnamed-${index}`))) break;
  }
  return undefined;
}

function mend(vino: unknown, path: Path, standIn: string): boolean {
  const key = path.at(-1);
  if (key === undefined || ESSENTIAL.has(key)) return false;
  const above = path.slice(0, -1);
  const parent = valueAt(vino, above);
  if (isList(parent)) return mend(vino, above, standIn);
  // It went with an earlier field.
  if (!isMapping(parent)) return true;
  // No field refers to the Vino or to a node by its name.
  const isFreeName = key === 'name' && (path[0] === 'metadata' || path.at(-3) === 'nodes');
  if (isFreeName) return Reflect.set(parent, key, standIn);
  return key in parent ? Reflect.deleteProperty(parent, key) : mend(vino, above, standIn);
}
