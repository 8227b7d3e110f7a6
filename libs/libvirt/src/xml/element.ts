import { create } from 'xmlbuilder2';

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

function escapeAmpersands(text: string): string {
  const illegal = NOT_XML.exec(text)?.[0].codePointAt(0);
  if (illegal !== undefined) {
    const code = illegal.toString(16).toUpperCase().padStart(4, '0');
    throw new RangeError(`XML cannot hold the character U+${code} in ${JSON.stringify(text)}`);
  }
  return text.replaceAll('&', '&amp;');
}

function escapeObject(object: XmlObject): XmlObject {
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

export interface XmlElement {
  /** Without its prefix. */
  readonly name: string;
  readonly namespace: string | undefined;
  /** All the text within, exactly as it was given. */
  readonly text: string;
  attribute(name: string): string | undefined;
  child(name: string, namespace?: string): XmlElement | undefined;
  /**
   * Matches the name without its prefix, which is the writer's choice. Unless a `namespace` URI is
   * given, only children in no namespace or in this element's own match. With no name, all do.
   */
  children(name?: string, namespace?: string): XmlElement[];
  /** This element as a document. */
  toXml(): string;
}

export interface EditableXmlElement extends XmlElement {
  child(name: string, namespace?: string): EditableXmlElement | undefined;
  children(name?: string, namespace?: string): EditableXmlElement[];
  /** Undefined removes the attribute. */
  setAttribute(name: string, value: string | number | undefined): void;
  /** Replaces all that is within. */
  setText(text: string): void;
  /** Adds children, given in the form that `buildXml` takes. */
  append(content: XmlObject): void;
  remove(): void;
}

type Builder = ReturnType<typeof create>;
type DomNode = Builder['node'];

/** The part of the DOM's Element that we use. xmlbuilder2 does not export that type. */
interface DomElement extends DomNode {
  localName: string;
  namespaceURI: string | null;
  attributes: Iterable<{ value: string }>;
  getAttribute(name: string): string | null;
}

const ELEMENT_NODE = 1;
const TEXT_NODE = 3;
const typeOf = (node: DomNode): number => node.nodeType;
const isElement = (node: DomNode): node is DomElement => typeOf(node) === ELEMENT_NODE;

/** The DOM always holds plain text: escaping happens only on the way in and on the way out. */
class Element implements EditableXmlElement {
  readonly #builder: Builder;
  readonly #node: DomElement;

  constructor(builder: Builder) {
    if (!isElement(builder.node)) throw new TypeError('Expected an XML element');
    this.#builder = builder;
    this.#node = builder.node;
  }

  get name(): string {
    return this.#node.localName;
  }

  get namespace(): string | undefined {
    return this.#node.namespaceURI ?? undefined;
  }

  get text(): string {
    return this.#node.textContent ?? '';
  }

  attribute(name: string): string | undefined {
    return this.#node.getAttribute(name) ?? undefined;
  }

  child(name: string, namespace?: string): Element | undefined {
    return this.children(name, namespace)[0];
  }

  children(name?: string, namespace?: string): Element[] {
    const namespaces = namespace === undefined ? [null, this.#node.namespaceURI] : [namespace];
    const matches = (element: DomElement) =>
      name === undefined ||
      (element.localName === name && namespaces.includes(element.namespaceURI));
    return this.#builder
      .filter(({ node }) => isElement(node) && matches(node))
      .map((builder) => new Element(builder));
  }

  setAttribute(name: string, value: string | number | undefined): void {
    if (value === undefined) this.#builder.removeAtt(name);
    else this.#builder.att(name, String(value));
  }

  setText(text: string): void {
    this.#node.textContent = text;
  }

  append(content: XmlObject): void {
    this.#builder.ele(escapeObject(content));
  }

  remove(): void {
    this.#builder.remove();
  }

  toXml(): string {
    return serialize(create().import(this.#builder));
  }
}

/** This changes `document`, whose text is escaped afterwards. */
function serialize(document: Builder): string {
  escapeInPlace(document.node);
  // The XML is not indented, because that would change text which ends in white space.
  return document.end({ headless: true });
}

function escapeInPlace(node: DomNode): void {
  if (typeOf(node) === TEXT_NODE) node.nodeValue = escapeAmpersands(node.nodeValue ?? '');
  if (isElement(node)) {
    for (const attribute of node.attributes) attribute.value = escapeAmpersands(attribute.value);
  }
  for (const child of node.childNodes) escapeInPlace(child);
}

function parse(xml: string): Builder {
  // xmlbuilder2 would take any other text for JSON or YAML.
  if (!/^\s*</.test(xml)) throw new SyntaxError('Expected an XML document');
  return create({ skipWhitespaceOnlyText: false }, xml);
}

/**
 * Returns the root element. Use it only for what libvirt wrote, because the parser does not check
 * that tags are balanced.
 */
export const parseXml = (xml: string): XmlElement => new Element(parse(xml).root());

/** The document with the changes that `edit` makes to its root element, and all else kept. */
export function editXml(xml: string, edit: (root: EditableXmlElement) => void): string {
  const document = parse(xml);
  edit(new Element(document.root()));
  return serialize(document);
}

export function buildXml(document: XmlObject): string {
  return serialize(create(escapeObject(document)));
}
