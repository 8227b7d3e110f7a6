/**
 * zod schemas as JSON Schema. zod's own export describes a value after its conversions, so it would
 * refuse "3" for 3 and an empty field. This one refuses nothing that the reader takes.
 */
import * as z from 'zod';
import { Fleet, QUANTITY, scalars } from '@softmetal/contracts';
import { SERVER_METADATA } from '../resources';
import { descriptionOf, layersOf } from './fields';

export interface JsonSchema {
  type?: string[];
  enum?: unknown[];
  anyOf?: JsonSchema[];
  properties?: Record<string, JsonSchema>;
  [keyword: string]: unknown;
}

const QUOTED_NUMBER = String.raw`^\s*[-+]?[\d.]+\s*$`;

const anyCase = (words: string) =>
  words.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);

const FLAG: JsonSchema = {
  type: ['boolean', 'string'],
  pattern: `^(${anyCase('true|false|yes|no|on|off')})$`,
};

function jsonSchemaOf(schema: z.core.$ZodType): JsonSchema {
  const layers = layersOf(schema);
  const takes = (value: unknown) => z.safeParse(schema, value).success;
  return { description: descriptionOf(layers), ...shapeOf(layers.at(-1) ?? schema, takes) };
}

/** `takes` asks the whole schema, whose conversions may let in more than `core` does. */
function shapeOf(core: z.core.$ZodType, takes: (value: unknown) => boolean): JsonSchema {
  // The reader takes a scalar as typed, where an editor sees a boolean or a number.
  const text = [
    'string',
    ...[true, 1].filter((value) => takes(String(value))).map((value) => typeof value),
  ];
  if (core instanceof z.ZodObject) {
    const fields = Object.entries<z.core.$ZodType>(core.shape);
    const required = fields.filter(([, field]) => !z.safeParse(field, undefined).success);
    const names = required.map(([name]) => name);
    const properties = fields.map(([name, field]) => {
      const property = jsonSchemaOf(field);
      return [name, names.includes(name) ? property : orEmpty(property)] as const;
    });
    return {
      type: takes('text') ? ['object', ...text] : ['object'],
      required: names.length > 0 ? names : undefined,
      properties: Object.fromEntries(properties),
      additionalProperties: false,
    };
  }
  if (core instanceof z.ZodRecord) {
    return { type: ['object'], additionalProperties: orEmpty(jsonSchemaOf(core.valueType)) };
  }
  if (core instanceof z.ZodArray) {
    const { minItems, maxItems } = limitsOf(core);
    return { type: ['array'], minItems, maxItems, items: jsonSchemaOf(core.element) };
  }
  if (core instanceof z.ZodUnion) return { anyOf: core.options.map(jsonSchemaOf) };
  if (core instanceof z.ZodLiteral) return { enum: [...core.values] };
  if (core instanceof z.ZodEnum) {
    return takes(true) ? { anyOf: [{ enum: core.options }, FLAG] } : { enum: core.options };
  }
  if (core instanceof z.ZodBoolean) return FLAG;
  if (core instanceof z.ZodNumber) {
    const { type = 'number', minimum, maximum } = limitsOf(core);
    return { type: [type, 'string'].flat(), minimum, maximum, pattern: QUOTED_NUMBER };
  }
  if (core instanceof z.ZodString) {
    const { minLength, maxLength } = limitsOf(core);
    return { type: text, minLength, maxLength, pattern: patternOf(core) };
  }
  throw new Error(`no JSON Schema for zod's ${core._zod.def.type}`);
}

const limitsOf = (schema: z.ZodType) => z.toJSONSchema(schema, { unrepresentable: 'any' });

/** JSON Schema's patterns have no flags, so one that needs them is left to the reader. */
function patternOf(core: z.ZodString): string | undefined {
  if (core === scalars.size.out) return String.raw`^\s*${QUANTITY.source.slice(1, -1)}\s*$`;
  const checks = core.def.checks ?? [];
  const pattern = checks.find((check) => check instanceof z.core.$ZodCheckRegex)?._zod.def.pattern;
  return pattern?.flags === '' ? pattern.source : undefined;
}

function orEmpty(schema: JsonSchema): JsonSchema {
  if (schema.type) return { ...schema, type: [...schema.type, 'null'] };
  if (schema.enum) return { ...schema, enum: [...schema.enum, null] };
  return { ...schema, anyOf: [...(schema.anyOf ?? []), { type: ['null'] }] };
}

const IGNORED = { description: 'Written by the server, and ignored in a file.' };

/**
 * Returns the schema for editors. It leaves rules that span fields, and the syntax of addresses, to
 * the reader.
 */
export function fleetJsonSchema(): JsonSchema {
  const fleet = jsonSchemaOf(Fleet);
  const metadata = fleet.properties?.metadata;
  const added = Object.fromEntries(SERVER_METADATA.map((name) => [name, IGNORED]));
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'softmetal Fleet',
    ...fleet,
    description: 'Networks, and sets of virtual machines that each have a Redfish and IPMI BMC.',
    properties: {
      ...fleet.properties,
      metadata: { ...metadata, properties: { ...metadata?.properties, ...added } },
      status: IGNORED,
    },
  };
}
