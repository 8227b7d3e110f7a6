/**
 * Sprig's common functions, with Helm's `required` and `toYaml`. None reads the clock, the
 * environment or a random source, so the same input gives the same text.
 */
import { stringify } from 'yaml';
import { BUILT_INS, fixed, variadic, type Functions, type TemplateFunction } from './built-ins';
import { format, quote } from './format';
import {
  asDict,
  asInt,
  asList,
  asText,
  checkLength,
  Dict,
  isTrue,
  MAX_STEPS,
  mismatch,
  Struct,
  ValueError,
  type Value,
} from './values';

const unary = (body: (text: string) => Value) => fixed((text) => body(asText(text)));
const binary = (body: (part: string, text: string) => Value) =>
  fixed((part, text) => body(asText(part), asText(text)));

const texts = (values: Value[]) => values.filter((value) => value !== undefined).map(format);
const split = (separator: string, text: string) =>
  separator === '' ? Array.from(text) : text.split(separator);

function join(parts: string[], separator: string): string {
  checkLength((parts.length - 1) * separator.length);
  return parts.join(separator);
}

function repeat(count: Value, text: string): string {
  if (asInt(count) < 0) throw new ValueError('the count is below zero');
  checkLength(asInt(count) * text.length);
  return text.repeat(asInt(count));
}

function indent(width: Value, text: Value): string {
  const margin = repeat(width, ' ');
  return margin + join(asText(text).split('\n'), `\n${margin}`);
}

function replace(old: Value, fresh: Value, text: Value): string {
  const parts = split(asText(old), asText(text));
  return join(old === '' ? ['', ...parts, ''] : parts, asText(fresh));
}

function trunc(length: Value, text: Value): string {
  const end = asInt(length);
  return end < 0 ? asText(text).slice(end) : asText(text).slice(0, end);
}

/** The text comes last, so that it can be piped in. */
const STRINGS: Functions = {
  upper: unary((text) => text.toUpperCase()),
  lower: unary((text) => text.toLowerCase()),
  trim: unary((text) => text.trim()),
  trimPrefix: binary((part, text) => (text.startsWith(part) ? text.slice(part.length) : text)),
  trimSuffix: binary((part, text) =>
    text.endsWith(part) ? text.slice(0, text.length - part.length) : text,
  ),
  contains: binary((part, text) => text.includes(part)),
  hasPrefix: binary((part, text) => text.startsWith(part)),
  hasSuffix: binary((part, text) => text.endsWith(part)),
  splitList: binary(split),
  split: binary(
    (separator, text) =>
      new Dict(
        split(separator, text).map((part, n) => [`_${n}`, part]),
        '',
      ),
  ),
  join: fixed((separator, list) =>
    join(texts(Array.isArray(list) ? list : [list]), asText(separator)),
  ),
  cat: variadic(0, (values) => texts(values).join(' ')),
  quote: variadic(0, (values) => texts(values).map(quote).join(' ')),
  squote: variadic(0, (values) =>
    texts(values)
      .map((text) => `'${text}'`)
      .join(' '),
  ),
  toString: fixed(format),
  repeat: fixed((count, text) => repeat(count, asText(text))),
  replace: fixed(replace),
  trunc: fixed(trunc),
  indent: fixed(indent),
  nindent: fixed((width, text) => `\n${indent(width, text)}`),
};

function dict(values: Value[]): Dict {
  const pairs = values.flatMap((key, n) =>
    n % 2 === 0 ? [[format(key), n + 1 < values.length ? values[n + 1] : ''] as const] : [],
  );
  return new Dict(pairs);
}

function set(map: Value, key: Value, value: Value): Value {
  asDict(map).entries.set(asText(key), value);
  return map;
}

function unset(map: Value, key: Value): Value {
  asDict(map).entries.delete(asText(key));
  return map;
}

function fail(message: Value): never {
  throw new ValueError(asText(message));
}

const COLLECTIONS: Functions = {
  dict: variadic(0, dict),
  set: fixed(set),
  unset: fixed(unset),
  get: fixed((map, key) => asDict(map ?? new Dict()).entries.get(asText(key)) ?? ''),
  hasKey: fixed((map, key) => asDict(map ?? new Dict()).entries.has(asText(key))),
  // In order, unlike Sprig's, so that a template always gives the same text.
  keys: variadic(0, (maps) => maps.flatMap((map) => asDict(map).sorted()).map(([key]) => key)),

  list: variadic(0, (values) => values),
  first: fixed((list) => asList(list)[0]),
  last: fixed((list) => asList(list).at(-1)),
  rest: fixed((list) => asList(list).slice(1)),
  append: fixed((list, item) => [...asList(list), item]),
  prepend: fixed((list, item) => [item, ...asList(list)]),
  concat: variadic(0, (lists) => lists.flatMap(asList)),
  compact: fixed((list) => asList(list).filter(isTrue)),
  uniq: fixed((list) => [...new Map(asList(list).map((item) => [toJson(item), item])).values()]),
  has: fixed((item, list) =>
    asList(list ?? [])
      .map(toJson)
      .includes(toJson(item)),
  ),
  sortAlpha: fixed((list) => asList(list).map(format).sort()),

  default: { min: 1, max: 2, apply: ([fallback, value]) => (isTrue(value) ? value : fallback) },
  empty: fixed((value) => !isTrue(value)),
  coalesce: variadic(0, (values) => values.find(isTrue)),
  ternary: fixed((yes, no, test) =>
    typeof test === 'boolean' ? (test ? yes : no) : mismatch('a bool', test),
  ),
  required: fixed((message, value) => ((value ?? '') === '' ? fail(message) : value)),
  fail: fixed(fail),
};

/** As in Sprig, whatever is no number counts as 0. */
function toInt(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'number') return BigInt.asIntN(64, BigInt(Math.trunc(value)));
  if (typeof value === 'string') return /^[-+]?\d{1,18}$/.test(value) ? BigInt(value) : 0n;
  return value === true ? 1n : 0n;
}

const fold = (min: number, operation: (a: bigint, b: bigint) => bigint) =>
  variadic(min, (values) => values.map(toInt).reduce((a, b) => BigInt.asIntN(64, operation(a, b))));

function divisor(value: bigint): bigint {
  if (value === 0n) throw new ValueError('division by zero');
  return value;
}

function until(count: Value): bigint[] {
  const end = asInt(count);
  if (Math.abs(end) > MAX_STEPS) throw new ValueError(`counts no further than ${MAX_STEPS}`);
  return Array.from({ length: Math.abs(end) }, (_, n) => BigInt(n * Math.sign(end)));
}

const NUMBERS: Functions = {
  add: fold(1, (a, b) => a + b),
  sub: { ...fold(2, (a, b) => a - b), max: 2 },
  mul: fold(1, (a, b) => a * b),
  div: { ...fold(2, (a, b) => a / divisor(b)), max: 2 },
  mod: { ...fold(2, (a, b) => a % divisor(b)), max: 2 },
  max: fold(1, (a, b) => (a > b ? a : b)),
  min: fold(1, (a, b) => (a < b ? a : b)),
  add1: fixed((value) => BigInt.asIntN(64, toInt(value) + 1n)),
  int: fixed(toInt),
  int64: fixed(toInt),
  atoi: fixed((text) => toInt(asText(text))),
  until: fixed(until),
};

/** Every field of a struct is `omitempty`, as all of ViNO's are. */
function membersOf(value: Dict | Struct): [string, Value][] {
  if (value instanceof Dict) return value.sorted();
  return value.fields.filter((field) => isTrue(field.value)).map((f) => [f.jsonKey, f.value]);
}

function toJson(value: Value): string {
  if (value === undefined) return 'null';
  if (Array.isArray(value)) return `[${value.map(toJson).join(',')}]`;
  if (typeof value === 'object') {
    const members = membersOf(value).map(([key, item]) => `${toJson(key)}:${toJson(item)}`);
    return `{${members.join(',')}}`;
  }
  if (typeof value !== 'string') return String(value);
  // encoding/json keeps its output safe to put in HTML.
  return JSON.stringify(value).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function plain(value: Value): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== 'object') return value ?? null;
  return new Map(membersOf(value).map(([key, item]) => [key, plain(item)]));
}

/** Quotes what a YAML 1.1 reader would not take for text: on, no, and a MAC of digits alone. */
function toYaml(value: Value): string {
  const style = { compat: 'yaml-1.1', indentSeq: false, sortMapEntries: true, lineWidth: 0 };
  return stringify(plain(value), style).replace(/\n$/, '');
}

const ENCODINGS: Functions = {
  toJson: fixed(toJson),
  toYaml: fixed(toYaml),
  b64enc: fixed((text) => Buffer.from(asText(text)).toString('base64')),
};

export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map(
  Object.entries({ ...BUILT_INS, ...STRINGS, ...COLLECTIONS, ...NUMBERS, ...ENCODINGS }),
);
