/** Makes a client's text fit to keep and to show. */

const MAX_TEXT_LENGTH = 256;
const MAX_BODY_LENGTH = 1024;
const MAX_DEPTH = 8;
const HIDDEN = '***';

const SECRET_NAME = /pass|token|secret|key(?!s)|auth|header|credential|certificatestring/i;

/** Control codes could drive a terminal, and formatting codes could reorder a line. */
const printable = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '\ufffd');

/** A login may hold any character, so all is hidden up to the last "@". A query is often a signature. */
const withoutUrlSecrets = (text: string): string =>
  text.replace(/^([^]*?\/\/)?[^]*@/, `$1${HIDDEN}@`).replace(/[?#][^]*/, `?${HIDDEN}`);

export function shortened(text: string): string {
  // A slice would keep the whole of the original in memory.
  if (text.length <= MAX_TEXT_LENGTH) return text;
  return `${Buffer.from(text.slice(0, MAX_TEXT_LENGTH)).toString()}…`;
}

export function redactText(text: string, secrets: readonly string[]): string {
  const hidden = secrets.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text);
  return printable(shortened(hidden));
}

/** Keeps `$expand`, and hides any other query. */
export const redactPath = (url: string): string =>
  url.replace(/\?(?!(\$|%24)expand=[^&]*$)[^]*/, `?${HIDDEN}`);

function redactValue(value: unknown, secrets: readonly string[], depth: number): unknown {
  if (typeof value === 'string') {
    const isUrl = value.includes('//') || /:[^]*@|\?[^]*=/.test(value.slice(0, MAX_BODY_LENGTH));
    return redactText(isUrl ? withoutUrlSecrets(value) : value, secrets);
  }
  if (typeof value !== 'object' || value === null) return value;
  if (depth === MAX_DEPTH) return '…';
  if (Array.isArray(value)) return value.map((item) => redactValue(item, secrets, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([name, inner]) => [
      redactText(name, secrets),
      SECRET_NAME.test(name) ? HIDDEN : redactValue(inner, secrets, depth + 1),
    ]),
  );
}

/** Returns the body as JSON text. `secrets` are hidden wherever they stand. */
export function redactBody(body: unknown, secrets: readonly string[]): string {
  const text = JSON.stringify(redactValue(body, secrets, 0));
  return text.length > MAX_BODY_LENGTH ? `"(a body of ${text.length} characters)"` : text;
}
