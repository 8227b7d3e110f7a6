/** zod schemas as Kubernetes' structural schemas, which give each value one type or none. */
import * as z from 'zod';
import { descriptionOf, layersOf } from '@softmetal/manifests';

export type Structural = Record<string, unknown>;

const ANY = { 'x-kubernetes-preserve-unknown-fields': true };
const INT_OR_STRING = { 'x-kubernetes-int-or-string': true };

/**
 * It refuses nothing that `schema` takes. It fills in no defaults: the stored resource stays as it
 * was written, and the reader remains the one place that knows them.
 */
export function structural(schema: z.core.$ZodType, unknownFields: 'keep' | 'refuse'): Structural {
  const layers = layersOf(schema);
  const core = layers.at(-1) ?? schema;
  const inner = (child: z.core.$ZodType) => structural(child, unknownFields);
  const takes = (value: unknown) => z.safeParse(schema, value).success;

  const shape = (): Structural => {
    if (core instanceof z.ZodArray) {
      const { minItems, maxItems } = limitsOf(core);
      return { type: 'array', minItems, maxItems, items: inner(core.element) };
    }
    if (core instanceof z.ZodRecord) {
      return { type: 'object', additionalProperties: { ...inner(core.valueType), nullable: true } };
    }
    if (core instanceof z.ZodObject && !takes('text')) {
      const fields = Object.entries<z.core.$ZodType>(core.shape);
      const required = fields.filter(([, field]) => !z.safeParse(field, undefined).success);
      return {
        type: 'object',
        ...(unknownFields === 'keep' && ANY),
        required: required.length > 0 ? required.map(([name]) => name) : undefined,
        properties: Object.fromEntries(fields.map(([name, field]) => [name, inner(field)])),
      };
    }
    return leaf(core, takes);
  };
  return { description: descriptionOf(layers), ...shape() };
}

function leaf(core: z.core.$ZodType, takes: (value: unknown) => boolean): Structural {
  if (core instanceof z.ZodEnum) return takes(true) ? ANY : { type: 'string', enum: core.options };
  if (core instanceof z.ZodNumber) {
    const { type, minimum, maximum } = limitsOf(core);
    if (!takes(String(minimum))) return { type };
    return { ...(type === 'integer' ? INT_OR_STRING : ANY), minimum, maximum };
  }
  if (!(core instanceof z.ZodString) || takes(true) || takes(1.5)) return ANY;
  return takes(1) ? INT_OR_STRING : { type: 'string' };
}

const limitsOf = (schema: z.ZodType) => z.toJSONSchema(schema, { unrepresentable: 'any' });
