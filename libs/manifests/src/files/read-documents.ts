import { LineCounter, parseAllDocuments } from 'yaml';
import type { Document } from '../document';
import { type Findings, formatPath, type Location, type Path } from '../problem';
import { decode } from './decode';
import { explainSyntaxError } from './syntax-errors';
import { offsetAt, TreeReader } from './tree';

export interface Source {
  /** What messages call it. */
  name: string;
  content: Uint8Array | string;
}

const MAX_MIB = 16;

/** The documents of a YAML or JSON file, without the empty ones and those that cannot be read. */
export function readDocuments({ name: file, content }: Source, findings: Findings): Document[] {
  const start = { file, line: 1, column: 1, field: '' };
  if (content.length > MAX_MIB * 2 ** 20) {
    findings.error(start, `is larger than ${MAX_MIB} MiB; check that it is the right file`);
    return [];
  }
  const text = decode(content);
  if (text.includes('\0')) {
    findings.error(start, 'is not text; give YAML or JSON, in UTF-8 or UTF-16');
    return [];
  }

  const lineCounter = new LineCounter();
  const place = (offset: number, path: Path = []): Location => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col, field: formatPath(path) };
  };
  const lineAt = (offset: number): string => {
    const { line } = lineCounter.linePos(offset);
    return text.slice(lineCounter.lineStarts[line - 1], lineCounter.lineStarts[line]);
  };
  const options = { lineCounter, prettyErrors: false, uniqueKeys: false, resolveKnownTags: false };

  return parseAllDocuments(text, options).flatMap(({ contents, errors, warnings }) => {
    // What follows a syntax error is mostly its echo, but each tab is a mistake of its own.
    const tabs = errors.filter(({ code }) => code === 'TAB_AS_INDENT');
    const tags = warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED');
    const mistakes = [...(tabs.length > 0 ? tabs : errors.slice(0, 1)), ...tags];
    for (const { code, pos } of mistakes) {
      findings.error(place(pos[0]), explainSyntaxError(code, lineAt(pos[0])));
    }
    if (mistakes.length > 0) return [];

    const tree = new TreeReader((offset, path, message) =>
      findings.error(place(offset, path), message),
    ).read(contents);
    if (tree.value === null) return [];
    return [{ value: tree.value, locate: (path: Path) => place(offsetAt(tree, path), path) }];
  });
}
