/** Sprig's encodings, and Helm's `toYaml`. */
import { stringify } from 'yaml';
import { asText, Dict, isTrue, Struct, type Value } from '../values';
import { fixed, type Functions } from './signature';

/** Every field of a struct is `omitempty`, as all of ViNO's are. */
function membersOf(value: Dict | Struct): [string, Value][] {
  if (value instanceof Dict) return value.sorted();
  return value.fields.filter((field) => isTrue(field.value)).map((f) => [f.jsonKey, f.value]);
}

export function toJson(value: Value): string {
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

export const ENCODINGS: Functions = {
  toJson: fixed(toJson),
  toYaml: fixed(toYaml),
  b64enc: fixed((text) => Buffer.from(asText(text)).toString('base64')),
};
