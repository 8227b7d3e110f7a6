/**
 * Keeps V8's young generation at the size that it starts with. Left to grow, it takes 32 MiB, and
 * V8 then moves polls' garbage to the old generation, which costs as much again, and time as well.
 * Loading the libraries is enough to grow it, so this must be imported before them.
 */
import { setFlagsFromString } from 'node:v8';

setFlagsFromString('--semi-space-growth-factor=1');

/** Each collection of the young generation takes longer as the heap grows, so a big heap needs fewer of them. */
export const growYoungGeneration = (): void => setFlagsFromString('--semi-space-growth-factor=2');
