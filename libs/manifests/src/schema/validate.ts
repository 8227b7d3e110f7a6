import type * as z from 'zod';
import type { Document } from '../document';
import type { Findings } from '../problem';
import { keepKnownFields, nearest, type UnknownField } from './known-fields';
import { flatten, plainMessage } from './plain-messages';

export interface Validated<T> {
  /** Absent if a known field is wrong. */
  data: T | undefined;
  /** The input without its unknown and empty fields. */
  known: unknown;
}

export function validate<T>(
  schema: z.ZodType<T>,
  document: Document,
  findings: Findings,
  unknownFields: 'error' | 'warn' = 'error',
): Validated<T> {
  const known = keepKnownFields(schema, document.value, (field) => {
    const { parent, name } = field;
    const location = document.locate([...parent, name]);
    if (mayBePassword(field)) location.field = document.locate(parent).field;
    findings[unknownFields](location, explainUnknown(field));
  });
  const result = schema.safeParse(known, { error: plainMessage });
  for (const { path, message } of flatten(result.error?.issues ?? [])) {
    findings.error(document.locate(path), message);
  }
  return { data: result.data, known };
}

/** In { password: a,b } and { password:ab }, YAML takes some of the password for a name. */
function mayBePassword({ name, known }: UnknownField): boolean {
  return name.includes(':') || (known.includes('password') && !nearest(name, known).isNear);
}

function explainUnknown({ name, known }: UnknownField): string {
  if (name.includes(':')) return 'unknown field; put a space after the colon';
  const { match, isNear } = nearest(name, known);
  return isNear
    ? `unknown field; did you mean "${match}"?`
    : `unknown field; the nearest is "${match}", of: ${known.join(', ')}`;
}
