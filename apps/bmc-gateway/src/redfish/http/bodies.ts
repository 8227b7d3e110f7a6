/** Parses request bodies into typed values. A body with any problem is refused as a whole. */
import * as z from 'zod';
import { RedfishError } from '../errors';

const MAX_SHOWN_LENGTH = 200;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Clients send back the annotations that they read. Only these ask for something. */
const isAnnotation = (key: string): boolean =>
  key.includes('@') && !['@Redfish.SettingsApplyTime', '@Redfish.OperationApplyTime'].includes(key);

function withoutAnnotations(value: unknown, depth = 2): unknown {
  if (depth === 0 || !isObject(value)) return value;
  const entries = Object.entries(value).filter(([key]) => !isAnnotation(key));
  return Object.fromEntries(
    entries.map(([key, inner]) => [key, withoutAnnotations(inner, depth - 1)]),
  );
}

function valueAt(object: unknown, path: PropertyKey[]): unknown {
  const step = (value: unknown, key: PropertyKey) =>
    typeof value === 'object' && value !== null && Object.hasOwn(value, key)
      ? (Reflect.get(value, key) as unknown)
      : undefined;
  return path.reduce(step, object);
}

function shown(value: unknown): string {
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? '[…]' : '{…}';
  return String(value).slice(0, MAX_SHOWN_LENGTH);
}

interface BodyProblem {
  kind: 'unknown' | 'missing' | 'not-in-list' | 'type' | 'value';
  path: PropertyKey[];
  name: string;
  value: string;
  hint?: string;
}

function problemOf(issue: z.core.$ZodIssue | undefined, body: unknown): BodyProblem {
  const extra = issue?.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [];
  const path = [...(issue?.path ?? []), ...extra];
  if (!issue || path.length === 0) throw new RedfishError('UnrecognizedRequestBody');
  const value = valueAt(body, path);
  const problem = {
    path,
    name: shown(path.findLast((key) => typeof key !== 'number')),
    value: shown(value),
  };
  if (extra.length > 0) return { ...problem, kind: 'unknown' };
  if (issue.code === 'invalid_value') {
    const hint = `The allowed values are ${issue.values.join(', ')}.`;
    return { ...problem, hint, kind: value === undefined ? 'missing' : 'not-in-list' };
  }
  if (value === undefined) return { ...problem, kind: 'missing' };
  // A secret is never repeated, whatever its type.
  const isSecret = path.includes('Password') || path.includes('HttpHeaders');
  const isType = issue.code === 'invalid_type' && !isSecret;
  return { ...problem, hint: `${issue.message}.`, kind: isType ? 'type' : 'value' };
}

function parse<T>(
  schema: z.ZodType<T>,
  body: unknown,
  refusal: (problem: BodyProblem) => RedfishError,
): T {
  // Most of these schemas are made for one request, so compiling them would not pay.
  const result = schema.safeParse(withoutAnnotations(body === undefined ? {} : body), {
    jitless: true,
  });
  if (result.success) return result.data;
  throw refusal(problemOf(result.error.issues[0], body));
}

/** `current` tells a read-only property from an unknown one. */
export function parseProperties<T>(schema: z.ZodType<T>, body: unknown, current?: unknown): T {
  return parse(schema, body, ({ kind, path, name, value, hint }) => {
    const exists = valueAt(current, path) !== undefined;
    switch (kind) {
      case 'unknown':
        return new RedfishError(exists ? 'PropertyNotWritable' : 'PropertyUnknown', [name]);
      case 'missing':
        return new RedfishError('PropertyMissing', [name], hint);
      case 'not-in-list':
        return new RedfishError('PropertyValueNotInList', [value, name], hint);
      case 'type':
        return new RedfishError('PropertyValueTypeError', [value, name], hint);
      case 'value':
        return new RedfishError('PropertyValueError', [name], hint);
    }
  });
}

/** An empty object, as in `{"Boot": {}}`, is accepted: clients send it when nothing in it differs. */
export function parsePatch<Shape extends z.ZodRawShape>(
  writable: Shape,
  body: unknown,
  current: unknown,
) {
  const change = parseProperties(z.strictObject(writable).partial(), body, current);
  if (Object.keys(change).length === 0) throw new RedfishError('NoOperation');
  return change;
}

export function parseParameters<Shape extends z.ZodRawShape>(
  action: string,
  parameters: Shape,
  body: unknown,
) {
  return parse(z.strictObject(parameters), body, ({ kind, name, value, hint }) => {
    switch (kind) {
      case 'unknown':
        return new RedfishError('ActionParameterUnknown', [action, name]);
      case 'missing':
        return new RedfishError('ActionParameterMissing', [action, name], hint);
      case 'not-in-list':
        return new RedfishError('ActionParameterValueNotInList', [value, name, action], hint);
      default:
        return new RedfishError('ActionParameterValueError', [name, action], hint);
    }
  });
}

/** A request with no body needs no Content-Type. With one, a web form must not pass for JSON. */
export function parseJson(text: unknown, contentType = ''): unknown {
  if (typeof text !== 'string' || text === '') return undefined;
  if (!/^application\/json\s*(;|$)/i.test(contentType)) throw notJson(contentType);
  try {
    return JSON.parse(text);
  } catch {
    throw new RedfishError('MalformedJSON');
  }
}

export const notJson = (contentType = ''): RedfishError =>
  new RedfishError(
    'HeaderInvalid',
    [`Content-Type: ${contentType}`],
    'Send application/json.',
    415,
  );
