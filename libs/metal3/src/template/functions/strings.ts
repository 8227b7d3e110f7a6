/** Sprig's string functions. The text comes last, so that it can be piped in. */
import { ValueError } from '../errors';
import { format, quote } from '../format';
import { checkLength } from '../limits';
import { asInt, asText, Dict, type Value } from '../values';
import { fixed, type Functions, variadic } from './signature';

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

export const STRINGS: Functions = {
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
