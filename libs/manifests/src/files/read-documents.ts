import type { Document } from '../document';
import type { Findings } from '../problem';
import { decode } from './decode';
import { parseDocuments } from './parse';
import { readSimply } from './simple-document';

export interface Source {
  /** What messages call it. */
  name: string;
  content: Uint8Array | string;
}

/** The YAML parser needs some hundred times a file's size in memory. */
const MAX_PARSED_MIB = 16;

/** The documents of a YAML or JSON file, without the empty ones and those that cannot be read. */
export function readDocuments(
  { name: file, content }: Source,
  findings: Findings,
  maxMiB = MAX_PARSED_MIB,
): Document[] {
  const start = { file, line: 1, column: 1, field: '' };
  const sizeMiB = content.length / 2 ** 20;
  if (sizeMiB > maxMiB) {
    findings.error(start, `is larger than ${maxMiB} MiB; check that it is the right file`);
    return [];
  }
  const text = decode(content);
  if (text.includes('\0')) {
    findings.error(start, 'is not text; give YAML or JSON, in UTF-8 or UTF-16');
    return [];
  }

  const simple = readSimply(text, file);
  if ('value' in simple) return [simple];
  if (sizeMiB <= MAX_PARSED_MIB) return parseDocuments(text, file, findings);
  findings.error(
    simple.gaveUpAt(),
    `check for a syntax error or a repeated field here; a file larger than ${MAX_PARSED_MIB} MiB must also be one document, without anchors, tags or tabs`,
  );
  return [];
}
