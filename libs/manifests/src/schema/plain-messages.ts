/** zod's issues in a user's words. None quotes the value, which may be a misplaced password. */
import type * as z from 'zod';
import type { Issue, Path } from '../problem';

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

export const plainMessage: z.core.$ZodErrorMap = (issue) => {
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
    // The branch that got inside the value is the one that the user meant.
    const meant = issue.errors.find((branch) => branch.some((inner) => inner.path.length > 0));
    return flatten(meant ?? issue.errors[0] ?? [], path);
  });
}
