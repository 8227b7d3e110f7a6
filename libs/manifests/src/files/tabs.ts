import { CST, Lexer, parseAllDocuments } from 'yaml';

const WIDTHS = [1, 2, 3, 4, 5, 6, 7, 8];

/** Each width costs a parse, and nobody indents a larger file by hand. */
const MAX_LENGTH = 256 * 1024;

const expand = (text: string, width: number) =>
  text.replace(/^[ \t]+/gm, (indent) => indent.replaceAll('\t', ' '.repeat(width)));

/** Tokens that stand for no text. */
const MARKERS = new Set<string>([CST.DOCUMENT, CST.FLOW_END, CST.SCALAR]);

/**
 * Where each line's indentation first has a tab, outside of scalars. The parser can lose its way
 * after a few of them, and the lexer does not.
 */
export function indentingTabs(text: string): number[] {
  const tabs = new Set(
    [...text.matchAll(/^( *)\t[ \t]*[^\s#]/gm)].map(
      ({ index, 1: spaces = '' }) => index + spaces.length,
    ),
  );
  const offsets: number[] = [];
  let offset = 0;
  for (const token of new Lexer().lex(text)) {
    const tab = offset + token.indexOf('\t');
    if (/^ *\t[ \t]*$/.test(token) && tabs.has(tab)) offsets.push(tab);
    if (!MARKERS.has(token)) offset += token.length;
  }
  return offsets;
}

/** What the text says, whatever its layout. Undefined if it has a syntax error. */
function meaningOf(text: string): string | undefined {
  const documents = parseAllDocuments(text, { uniqueKeys: false, prettyErrors: false });
  if (documents.some(({ errors }) => errors.length > 0)) return undefined;
  return documents.map((document) => document.toString({ verifyAliasOrder: false })).join();
}

/**
 * The text with spaces for the tabs that indent it, if every width of a tab that makes it YAML
 * gives it the same meaning. Tabs remain an error: this only lets the other errors be found too.
 */
export function withoutTabs(text: string): string | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const readings = new Map(
    WIDTHS.map((width) => expand(text, width)).map((spaced) => [meaningOf(spaced), spaced]),
  );
  readings.delete(undefined);
  return readings.size === 1 ? [...readings.values()][0] : undefined;
}
