/**
 * Validates a document, and puts zod's issues in a user's words. No message quotes a value, because
 * that may be a misplaced password.
 */
import type * as z from 'zod';
import type { Document } from '../document';
import type { Findings, Issue, Path } from '../problem';
import { keepKnownFields, nearest, type UnknownField } from './fields';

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

const TYPES: Record<string, string> = {
  string: 'a single value, not a list or a mapping',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list; start each item with "- ", or put the items in [ ]',
  object: 'a mapping of "name: value" fields',
  record: 'a mapping of "name: value" fields',
};

const count = (amount: number | bigint, noun: string) =>
  `${amount} ${noun}${amount === 1 ? '' : 's'}`;

function bound(side: 'least' | 'most', limit: number | bigint, origin: string): string {
  if (origin === 'array') return `must have at ${side} ${count(limit, 'item')}`;
  if (origin === 'string') return `must have at ${side} ${count(limit, 'character')}`;
  return `must be at ${side} ${limit}`;
}

const plainMessage: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is required; add it';
      if (issue.input === null) return 'is empty; fill it in or remove it';
      return `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case 'invalid_value': {
      const choice = `${issue.values.length > 1 ? 'one of ' : ''}${issue.values.join(', ')}`;
      return `${issue.input === undefined ? 'is required, and ' : ''}must be ${choice}`;
    }
    case 'too_small':
      return bound('least', issue.minimum, issue.origin);
    case 'too_big':
      return bound('most', issue.maximum, issue.origin);
    default:
      return undefined;
  }
};

export function flatten(issues: readonly z.core.$ZodIssue[], prefix: Path = []): Issue[] {
  return issues.flatMap((issue) => {
    const path = [...prefix, ...issue.path];
    if (issue.code !== 'invalid_union') return [{ path, message: issue.message }];
    // The branch of the union that failed deepest inside the value is the one that the user meant.
    const meant = issue.errors.find((branch) => branch.some((inner) => inner.path.length > 0));
    return flatten(meant ?? issue.errors[0] ?? [], path);
  });
}
