import * as z from 'zod';
import { isList, isMapping, valueAt } from '../document';

/** The fields that are well formed. One that was left out has no key; a malformed one is undefined. */
export function wellFormed<T extends z.ZodObject>(schema: T, value: unknown): Partial<z.output<T>> {
  if (!isMapping(value)) return {};
  const shape: z.core.$ZodShape = schema.shape;
  const fields = Object.entries(shape)
    .map(([key, field]) => [key, z.safeParse(field, value[key]).data] as const)
    .filter(([key, data]) => data !== undefined || value[key] !== undefined);
  // Each value is the output of its own field's schema.
  return Object.fromEntries(fields) as Partial<z.output<T>>;
}

/** Whatever stands in place of a list counts as one malformed item. */
export function itemsAt(value: unknown, ...path: string[]): unknown[] {
  const list = valueAt(value, path) ?? [];
  return isList(list) ? list : [undefined];
}
