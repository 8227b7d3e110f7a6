import { BUILT_INS } from './built-ins';
import { COLLECTIONS } from './collections';
import { ENCODINGS } from './encodings';
import { NUMBERS } from './numbers';
import type { TemplateFunction } from './signature';
import { STRINGS } from './strings';

/** None reads the clock, the environment or a random source: the same input gives the same text. */
export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map(
  Object.entries({ ...BUILT_INS, ...STRINGS, ...COLLECTIONS, ...NUMBERS, ...ENCODINGS }),
);
