import { createHash } from 'node:crypto';

/** Short, and equal for values that are equal as JSON. */
export function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
