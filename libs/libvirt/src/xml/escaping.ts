// xmlbuilder2 guesses at ampersands twice: it decodes entities in the objects that it is given, and
// its writer leaves alone whatever looks like an entity. Either would turn a user's "&lt;" into "<".
// Escaping every ampersand before each of those steps leaves it nothing to guess.

export type XmlValue = string | number | undefined | XmlObject | readonly XmlValue[];

/**
 * xmlbuilder2's object form: `@name` is an attribute, `#` is text, an array repeats an element and
 * `{}` is an empty one. Whatever is undefined is left out.
 */
export interface XmlObject {
  readonly [name: string]: XmlValue;
}

/** The complement of `Char` in XML 1.0, section 2.2. Not even a character reference can hold these. */
const NOT_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

export function escapeAmpersands(text: string): string {
  const illegal = NOT_XML.exec(text)?.[0].codePointAt(0);
  if (illegal !== undefined) {
    const code = illegal.toString(16).toUpperCase().padStart(4, '0');
    throw new RangeError(`XML cannot hold the character U+${code} in ${JSON.stringify(text)}`);
  }
  return text.replaceAll('&', '&amp;');
}

export function escapeObject(object: XmlObject): XmlObject {
  return Object.fromEntries(
    Object.entries(object)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => [name, escapeValue(value)]),
  );
}

function escapeValue(value: XmlValue): XmlValue {
  if (typeof value !== 'object') return escapeAmpersands(String(value));
  if (isList(value)) return value.filter((item) => item !== undefined).map(escapeValue);
  return escapeObject(value);
}

const isList = (value: XmlValue): value is readonly XmlValue[] => Array.isArray(value);
