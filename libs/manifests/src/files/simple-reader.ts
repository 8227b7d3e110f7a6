/**
 * Reads what programs print, many times faster than the YAML parser: one document of JSON, or of
 * YAML without anchors, tags and merge keys. It has no errors of its own. It gives up on whatever it
 * is not sure of, a repeated field too, and otherwise gives what TreeReader would.
 */
import { isMap, isScalar, parseDocument } from 'yaml';
import { UNDECODABLE } from './decode';
import { MAX_DEPTH } from './tree';

const WORD_START = /(?:[^\s\-?:,[\]{}#&*!|>'"%@`]|-\w)/.source;
const token = (pattern: string) => new RegExp(pattern, 'y');

// The bounds keep a pattern's own stack small.
const PLAIN = token(`${WORD_START}(?:[^\\s:]|:(?=\\S)| +(?=[^\\s#:])){0,1000}`);
const PLAIN_IN_FLOW = token(`${WORD_START}(?:[^\\s:,[\\]{}]|:(?=\\w)| +(?=\\w)){0,1000}`);
const QUOTED = /"[^"\\\n]*(?:\\.[^"\\\n]*){0,1000}"|'[^'\n]*'/y;
const SPACES = / */y;
const SPACES_AND_LINES = /[ \n]*/y;
const LINE_END = /(?: +#.*| *)(?:\n|$)(?: *(?:#.*)?\n){0,1000} */y;

/** Control characters, unusual spaces and bytes that are not text; the end of a document. */
const UNUSUAL = new RegExp(`[^\\S \\n]|[\\0-\\t\\v-\\x1f\\x7f-\\x9f${UNDECODABLE}]|^\\.{3}`, 'm');
const NULLS = new Set(['~', 'null', 'Null', 'NULL']);
const SPECIAL_KEYS = new Set(['<<', '__proto__']);
/** YAML 1.2 §7.4.2. */
const MAX_KEY_LENGTH = 1024;

/** Where each item, and each field's key, starts. */
export type Offsets = Map<unknown, Map<PropertyKey, number>>;

export class GaveUp extends Error {
  constructor(readonly offset: number) {
    super('this needs the YAML parser');
  }
}

export class SimpleReader {
  private at = 0;
  private lineStart = 0;

  /** Noting offsets doubles the cost, so they are noted only if a map is given. */
  constructor(
    private readonly text: string,
    private readonly offsets?: Offsets,
  ) {}

  /** @throws GaveUp */
  read(): { value: object; offset: number } {
    const unusual = this.text.search(UNUSUAL);
    if (unusual >= 0) throw new GaveUp(unusual);
    this.skip(/(?: *(?:#.*)?\n){0,1000} */y);
    this.lineStart = this.text.lastIndexOf('\n', this.at) + 1;
    const offset = this.at;
    const value = this.isAtFlow() ? this.flow(0, SPACES_AND_LINES) : this.block(0);
    this.skip(SPACES_AND_LINES);
    return value && this.at === this.text.length ? { value, offset } : this.giveUp();
  }

  /** Undefined if no list or mapping starts here. Each reader of a block ends on the next line. */
  private block(depth: number): object | undefined {
    if (depth >= MAX_DEPTH) this.giveUp();
    if (this.isAtDash()) return this.list(depth);
    const start = this.at;
    const isField = (this.skip(PLAIN) || this.skip(QUOTED)) && this.text[this.at] === ':';
    this.at = start;
    return isField ? this.mapping(depth) : undefined;
  }

  private list(depth: number): unknown[] {
    const { column } = this;
    const items: unknown[] = [];
    do {
      this.at += 1;
      this.skip(SPACES);
      this.note(items, items.length);
      items.push(this.block(depth + 1) ?? this.lastOnLine(depth + 1, column));
    } while (this.column === column && this.isAtDash());
    return items;
  }

  private mapping(depth: number): object {
    const { column } = this;
    const fields: Record<string, unknown> = {};
    do {
      const key = this.key(fields, PLAIN);
      if (this.endLine()) {
        const isFilled = this.column > column || (this.column === column && this.isAtDash());
        fields[key] = isFilled ? (this.block(depth + 1) ?? this.giveUp()) : null;
      } else {
        this.expect(' ');
        this.skip(SPACES);
        fields[key] = this.lastOnLine(depth + 1, column);
      }
    } while (this.column === column);
    return fields;
  }

  private lastOnLine(depth: number, parentColumn: number): unknown {
    const { at, lineStart } = this;
    const value = this.isAtFlow() ? this.flow(depth, SPACES) : this.scalar(PLAIN);
    if (value !== undefined && this.endLine() && this.column <= parentColumn) return value;
    [this.at, this.lineStart] = [at, lineStart];
    return this.longText(parentColumn);
  }

  /** Text of several lines has many forms, so the YAML parser is given just those lines. */
  private longText(parentColumn: number): string {
    const start = this.at;
    const lastLineEnd = new RegExp(`\\n(?! {${parentColumn + 1}}| *(?:\\n|$))|$`, 'g');
    lastLineEnd.lastIndex = start;
    this.at = lastLineEnd.exec(this.text)?.index ?? start;
    const field = `${' '.repeat(parentColumn)}text: ${this.text.slice(start, this.at + 1)}`;
    const { contents, errors, warnings } = parseDocument(field, { prettyErrors: false });
    const node = isMap(contents) && contents.items.length === 1 && contents.items[0]?.value;
    const isText = isScalar(node) && typeof node.value === 'string' && !node.anchor && !node.tag;
    const isInPlace = isText && node.range[0] === parentColumn + 'text: '.length;
    if (!isInPlace || errors.length + warnings.length > 0 || node.source.includes(UNDECODABLE)) {
      throw new GaveUp(start);
    }
    return this.endLine() ? node.source : this.giveUp();
  }

  /** In [ ] or { }. `gap` is what may stand between its parts. */
  private flow(depth: number, gap: RegExp): object {
    if (depth >= MAX_DEPTH) this.giveUp();
    const collection: unknown[] | Record<string, unknown> = this.text[this.at++] === '[' ? [] : {};
    const end = Array.isArray(collection) ? ']' : '}';
    this.skip(gap);
    if (this.accept(end)) return collection;
    do {
      this.skip(gap);
      if (Array.isArray(collection)) {
        this.note(collection, collection.length);
        collection.push(this.inFlow(depth + 1, gap));
      } else {
        const isQuoted = this.text[this.at] === '"';
        const key = this.key(collection, PLAIN_IN_FLOW);
        if (!isQuoted) this.expect(' ');
        this.skip(SPACES);
        collection[key] = this.inFlow(depth + 1, gap);
      }
      this.skip(gap);
    } while (this.accept(','));
    this.expect(end);
    return collection;
  }

  private inFlow(depth: number, gap: RegExp): unknown {
    const value = this.isAtFlow() ? this.flow(depth, gap) : this.scalar(PLAIN_IN_FLOW);
    return value === undefined ? this.giveUp() : value;
  }

  /** Reads the colon too. */
  private key(fields: object, plain: RegExp): string {
    const start = this.at;
    const key = this.scalar(plain);
    const isName = typeof key === 'string' && !SPECIAL_KEYS.has(key);
    if (!isName || Object.hasOwn(fields, key) || this.at - start >= MAX_KEY_LENGTH) {
      throw new GaveUp(start);
    }
    this.note(fields, key, start);
    this.expect(':');
    return key;
  }

  /** Undefined if no simple one starts here. */
  private scalar(plain: RegExp): string | null | undefined {
    const start = this.at;
    if (this.skip(plain)) {
      const typed = this.text.slice(start, this.at);
      return NULLS.has(typed) ? null : typed;
    }
    if (!this.skip(QUOTED)) return undefined;
    const inside = this.text.slice(start + 1, this.at - 1);
    if (this.text[start] === "'" || !inside.includes('\\')) return inside;
    return unescaped(inside);
  }

  /** Goes to the next line that holds something, if the rest of this one is empty. */
  private endLine(): boolean {
    if (!this.skip(LINE_END)) return false;
    this.lineStart = this.text.lastIndexOf('\n', this.at - 1) + 1;
    return true;
  }

  /** The end of the text is left of every block. */
  private get column(): number {
    return this.at < this.text.length ? this.at - this.lineStart : -1;
  }

  private isAtDash(): boolean {
    return this.text[this.at] === '-' && this.text[this.at + 1] === ' ';
  }

  private isAtFlow(): boolean {
    return this.text[this.at] === '[' || this.text[this.at] === '{';
  }

  private skip(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return false;
    this.at = pattern.lastIndex;
    return true;
  }

  private accept(character: string): boolean {
    const isNext = this.text[this.at] === character;
    if (isNext) this.at += 1;
    return isNext;
  }

  private expect(character: string): void {
    if (!this.accept(character)) this.giveUp();
  }

  private note(collection: object, key: PropertyKey, offset = this.at): void {
    if (!this.offsets) return;
    const known = this.offsets.get(collection) ?? new Map<PropertyKey, number>();
    this.offsets.set(collection, known.set(key, offset));
  }

  private giveUp(): never {
    throw new GaveUp(this.at);
  }
}

/** Undefined for YAML's own escapes, and for text that TreeReader could refuse. */
function unescaped(inside: string): string | undefined {
  try {
    const text = JSON.parse(`"${inside}"`) as string;
    return /^\s/.test(text) || text.includes(UNDECODABLE) ? undefined : text;
  } catch {
    return undefined;
  }
}
