import * as z from 'zod';

/** The schema, and then what is under each of its defaults and conversions. */
export function layersOf(schema: z.core.$ZodType): z.core.$ZodType[] {
  if (schema instanceof z.ZodPipe) return [schema, ...layersOf(schema.out)];
  const wraps =
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault;
  return wraps ? [schema, ...layersOf(schema.unwrap())] : [schema];
}

export function descriptionOf(layers: z.core.$ZodType[]): string | undefined {
  const text = layers.map((layer) => z.globalRegistry.get(layer)?.description).find(Boolean);
  const fallback = layers.find((layer) => layer instanceof z.ZodDefault)?.def.defaultValue;
  const shown = [fallback].flat().filter((value) => typeof value !== 'object');
  const note = fallback !== undefined && shown.length > 0 && `Default: ${shown.join(', ')}.`;
  return [text, note].filter(Boolean).join(' ') || undefined;
}
