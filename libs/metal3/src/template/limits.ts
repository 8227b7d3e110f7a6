/** A template is a user's program that runs in a shared service, so all it does is bounded. */
import { ValueError } from './errors';

export const MAX_TEXT_LENGTH = 256 * 1024;
export const MAX_STEPS = 100_000;
export const MAX_DEPTH = 64;

/** Called before text is made, wherever it could be much longer than what it is made from. */
export function checkLength(length: number): void {
  if (length <= MAX_TEXT_LENGTH) return;
  throw new ValueError(`the text would be longer than ${MAX_TEXT_LENGTH} characters`);
}
