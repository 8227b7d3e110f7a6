import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { isList, isMapping } from '../document';
import type { Path } from '../problem';

export interface UnknownField {
  parent: Path;
  name: string;
  /** The fields that the parent may have. */
  known: string[];
}

/** The schema that gives `value` its structure, under its defaults and conversions. */
function structureOf(schema: z.core.$ZodType, value: unknown): z.core.$ZodType | undefined {
  if (
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault
  ) {
    return structureOf(schema.unwrap(), value);
  }
  if (schema instanceof z.ZodPipe) return structureOf(schema.out, value);
  if (!(schema instanceof z.ZodUnion)) return schema;
  return schema.options
    .map((option) => structureOf(option, value))
    .find((option) =>
      isList(value)
        ? option instanceof z.ZodArray
        : option instanceof z.ZodObject || option instanceof z.ZodRecord,
    );
}

/** A copy of `value` without empty fields and without those that the schema does not know. */
export function keepKnownFields(
  schema: z.core.$ZodType,
  value: unknown,
  onUnknown: (field: UnknownField) => void,
  path: Path = [],
): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const structure = structureOf(schema, value);
  if (structure instanceof z.ZodArray && isList(value)) {
    return value.map((item, index) =>
      keepKnownFields(structure.element, item, onUnknown, [...path, index]),
    );
  }
  if (structure instanceof z.ZodRecord && isMapping(value)) {
    const known = structure.keyType instanceof z.ZodEnum && structure.keyType.options.map(String);
    const fields = Object.entries(value).filter(([name]) => {
      if (!known || known.includes(name)) return true;
      onUnknown({ parent: path, name, known });
      return false;
    });
    // As in Kubernetes, a label without a value is there, and empty.
    const entries = fields.map(([key, item]) => [
      key,
      keepKnownFields(structure.valueType, item ?? '', onUnknown, [...path, key]),
    ]);
    return Object.fromEntries(entries);
  }
  if (!(structure instanceof z.ZodObject && isMapping(value))) return value;

  const shape: z.core.$ZodShape = structure.shape;
  const kept: Record<string, unknown> = {};
  for (const [name, item] of Object.entries(value)) {
    const field = Object.hasOwn(shape, name) ? shape[name] : undefined;
    if (!field) onUnknown({ parent: path, name, known: Object.keys(shape) });
    else if (item !== null && item !== undefined) {
      kept[name] = keepKnownFields(field, item, onUnknown, [...path, name]);
    }
  }
  return kept;
}

/** The known name that is nearest, and whether it is near enough to be a slip of the hand. */
export function nearest(name: string, known: string[]): { match: string; isNear: boolean } {
  const typed = name.slice(0, 64).toLowerCase();
  const candidates = known.map((candidate) => candidate.toLowerCase());
  const best = closest(typed, candidates);
  return {
    match: known[candidates.indexOf(best)] ?? best,
    isNear: distance(typed, best) <= Math.max(2, best.length / 3),
  };
}
