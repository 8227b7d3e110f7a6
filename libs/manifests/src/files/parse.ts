import { isCollection, LineCounter, parseAllDocuments } from 'yaml';
import type { Document } from '../document';
import { type Findings, formatPath, type Location, type Path } from '../problem';
import { explainSyntaxError } from './syntax-errors';
import { indentingTabs, withoutTabs } from './tabs';
import { offsetAt, TreeReader } from './tree';

/** Reads all of YAML, and says what is wrong with the rest. */
export function parseDocuments(text: string, file: string, findings: Findings): Document[] {
  const { documents, hasTabs } = parse(text, file, findings);
  const spaced = hasTabs ? withoutTabs(text) : undefined;
  return spaced === undefined ? documents : parse(spaced, file, findings, text).documents;
}

/** `typed` is the file's own text, if `text` differs from it in its indentation. */
function parse(text: string, file: string, findings: Findings, typed = text) {
  const lineCounter = new LineCounter();
  const [lines, typedLines] = [text.split('\n'), typed.split('\n')];
  const place = (offset: number, path: Path = []): Location => {
    const { line, col } = lineCounter.linePos(offset);
    const added = (lines[line - 1]?.length ?? 0) - (typedLines[line - 1]?.length ?? 0);
    return { file, line, column: Math.max(1, col - added), field: formatPath(path) };
  };
  const lineAt = (offset: number) => lines[lineCounter.linePos(offset).line - 1] ?? '';
  const options = { lineCounter, prettyErrors: false, uniqueKeys: false, resolveKnownTags: false };

  const tabs: Location[] = [];
  const documents = parseAllDocuments(text, options).flatMap(
    ({ contents, errors, warnings }): Document[] => {
      // Tabs may indent JSON. In YAML the parser blames some on the indentation, or on a missing colon.
      const isJson = isCollection(contents) && contents.flow;
      const tabbed = errors.flatMap(({ code, pos: [offset] }) => {
        const indent = /^ *\t/.exec(lineAt(offset))?.[0];
        if (indent && !isJson) return [{ ...place(offset), column: indent.length }];
        return code === 'TAB_AS_INDENT' ? [place(offset)] : [];
      });
      // What follows a syntax error is mostly its echo, but each tab is a mistake of its own.
      for (const tab of tabbed) tabs.push(tab);
      const tags = warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED');
      for (const { code, pos } of [...(tabbed.length > 0 ? [] : errors.slice(0, 1)), ...tags]) {
        findings.error(place(pos[0]), explainSyntaxError(code, lineAt(pos[0])));
      }
      if (errors.length + tags.length > 0) return [];

      const tree = new TreeReader((offset, path, message) =>
        findings.error(place(offset, path), message),
      ).read(contents);
      if (tree.value === null) return [];
      return [{ value: tree.value, locate: (path: Path) => place(offsetAt(tree, path), path) }];
    },
  );
  if (tabs.length > 0) {
    for (const tab of [...tabs, ...indentingTabs(text).map((offset) => place(offset))]) {
      findings.error(tab, 'a tab cannot indent YAML; replace it with spaces');
    }
  }
  return { documents, hasTabs: tabs.length > 0 };
}
