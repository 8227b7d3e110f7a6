import { FAILSAFE_SCHEMA, loadAll, types, YAMLException } from 'js-yaml';
import { type ErrorCode, isCollection, LineCounter, parseAllDocuments } from 'yaml';
import { type Document, documentOf, parseJson } from '../document';
import { type Findings, formatPath, type Location, type Path } from '../problem';
import { type Complain, offsetAt, TreeReader } from './tree';

export interface Source {
  /** The name that messages use for it. */
  name: string;
  content: Uint8Array | string;
}

/** The YAML parser needs some hundred times a file's size in memory. */
const MAX_MIB = 16;
/** This is enough for what `get hosts -o json` prints of 10,000 hosts. */
const MAX_GENERATED_MIB = 128;

/** Reads UTF-8, or UTF-16 as YAML 1.2 §5.2 describes. `cat` leaves a byte-order mark for each file. */
export function decode(content: Uint8Array | string): string {
  const [first, second] = content;
  const encoding =
    first === 0xff || second === 0
      ? 'utf-16le'
      : first === 0xfe || first === 0
        ? 'utf-16be'
        : 'utf-8';
  const text = typeof content === 'string' ? content : new TextDecoder(encoding).decode(content);
  return text.replace(/\r{1,2}\n|\r/g, '\n').replace(/^\uFEFF+/gm, '');
}

/** Returns the documents of a YAML or JSON file, except the empty ones and those with syntax errors. */
export function readDocuments(source: Source, findings: Findings): Document[] {
  const file = source.name;
  const text = textOf(source, MAX_MIB, findings);
  const lineCounter = new LineCounter();
  const place = (offset: number, path: Path = []): Location => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col, field: formatPath(path) };
  };
  const lineAt = (offset: number) =>
    text
      .slice(offset - lineCounter.linePos(offset).col + 1)
      .split('\n', 1)
      .join();
  const options = { lineCounter, prettyErrors: false, uniqueKeys: false, resolveKnownTags: false };

  return parseAllDocuments(text, options).flatMap(({ contents, errors, warnings }): Document[] => {
    // Tabs may indent JSON. In YAML, the parser blames some on the indentation or on a missing colon.
    const isJson = isCollection(contents) && contents.flow;
    const tabs = errors.flatMap(({ code, pos: [offset] }) => {
      const indent = /^ *\t/.exec(lineAt(offset))?.[0];
      if (indent && !isJson) return [{ ...place(offset), column: indent.length }];
      return code === 'TAB_AS_INDENT' ? [place(offset)] : [];
    });
    for (const tab of tabs) findings.error(tab, 'a tab cannot indent YAML; replace it with spaces');
    // The errors after the first are mostly caused by it.
    const tags = warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED');
    for (const { code, pos } of [...(tabs.length > 0 ? [] : errors.slice(0, 1)), ...tags]) {
      findings.error(place(pos[0]), explainSyntaxError(code, lineAt(pos[0])));
    }
    if (errors.length + tags.length > 0) return [];

    const complain: Complain = (offset, path, message) =>
      findings.error(place(offset, path), message);
    const tree = new TreeReader(complain).read(contents);
    if (tree.value === null) return [];
    return [{ value: tree.value, locate: (path: Path) => place(offsetAt(tree, path), path) }];
  });
}

/**
 * Reads a file that a program may have printed, and that may be too large for `readDocuments`. In a
 * file of over 1 MiB, a problem has its field's path but no line, because positions cost the memory.
 */
export function readGenerated(source: Source, findings: Findings): Document[] {
  if (source.content.length <= 2 ** 20) return readDocuments(source, findings);
  const [file, text] = [source.name, textOf(source, MAX_GENERATED_MIB, findings)];
  const schema = FAILSAFE_SCHEMA.extend({ implicit: [types.null, types.merge] });
  try {
    const json = parseJson(text);
    const values = json === undefined ? loadAll(text, null, { schema }) : [json];
    return values.filter((value) => value !== null).map((value) => documentOf(value, file));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    findings.error(
      { file, line: error.mark.line + 1, column: error.mark.column + 1, field: '' },
      error.reason,
    );
    return [];
  }
}

/** Returns an empty text for a file that is refused. */
function textOf({ name: file, content }: Source, maxMiB: number, findings: Findings): string {
  const isTooLarge = content.length > maxMiB * 2 ** 20;
  const text = isTooLarge ? '' : decode(content);
  if (!isTooLarge && !text.includes('\0')) return text;
  findings.error(
    { file, line: 1, column: 1, field: '' },
    isTooLarge
      ? `is larger than ${maxMiB} MiB; check that it is the right file`
      : 'is not text; give YAML or JSON, in UTF-8 or UTF-16',
  );
  return '';
}

const QUOTE_IT = 'if this is text, put it in single quotes';
const ALIGN = 'line up the fields of a mapping and the items of a list, and close each [ and {';

/** The parser's own messages quote the file, which may be quoting a password. These do not. */
const MESSAGES: Partial<Record<ErrorCode, string>> = {
  BAD_INDENT: `wrong indentation; ${ALIGN}`,
  BLOCK_AS_IMPLICIT_KEY:
    'a value runs into the next field; check the indentation here and on the next line, and put text that contains ": " in quotes',
  MULTILINE_IMPLICIT_KEY: 'expected "name: value"; check for a missing colon, or a space after it',
  MISSING_CHAR: 'a closing quote or bracket, a comma, a colon, a dash or a space is missing here',
  BLOCK_IN_FLOW: 'an indented block cannot stand inside [ ] or { }; check for a missing comma',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; double it, or use single quotes',
  BAD_SCALAR_START: `a value cannot start with this character; ${QUOTE_IT}`,
  TAG_RESOLVE_FAILED: `"!" starts a YAML tag, and this one cannot be read; ${QUOTE_IT}`,
  RESOURCE_EXHAUSTION: 'is nested too deeply; check that it is the right file',
};

/** `line` is the text of the line that the error is on. */
function explainSyntaxError(code: ErrorCode, line: string): string {
  if (line.startsWith('```')) return 'is a Markdown code fence; remove it and the closing one';
  if (line.includes('\u00a0')) return 'has no-break spaces; replace them with spaces';
  return MESSAGES[code] ?? `is not valid YAML or JSON here; check the indentation and, ${QUOTE_IT}`;
}
