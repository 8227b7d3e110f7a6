import type { Value } from '../values';

export interface TemplateFunction {
  /** How many arguments it takes. */
  min: number;
  max: number;
  apply: (values: Value[]) => Value;
  /** An argument that passes this is the result, and the later ones are not evaluated. */
  stopsAt?: (value: Value) => boolean;
}

export type Functions = Record<string, TemplateFunction>;

/** Takes as many arguments as `body` declares. */
export function fixed(body: (...values: Value[]) => Value): TemplateFunction {
  return { min: body.length, max: body.length, apply: (values) => body(...values) };
}

export function variadic(min: number, apply: (values: Value[]) => Value): TemplateFunction {
  return { min, max: Infinity, apply };
}
