/** Sprig's lists, dictionaries and defaults, and Helm's `required`. */
import { ValueError } from '../errors';
import { format } from '../format';
import { asDict, asList, asText, Dict, isTrue, mismatch, type Value } from '../values';
import { toJson } from './encodings';
import { fixed, type Functions, variadic } from './signature';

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

export const COLLECTIONS: Functions = {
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
