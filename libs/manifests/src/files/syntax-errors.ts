import type { ErrorCode } from 'yaml';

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
export function explainSyntaxError(code: ErrorCode, line: string): string {
  if (line.startsWith('```')) return 'is a Markdown code fence; remove it and the closing one';
  if (line.includes('\u00a0')) return 'has no-break spaces; replace them with spaces';
  return MESSAGES[code] ?? `is not valid YAML or JSON here; check the indentation and, ${QUOTE_IT}`;
}
