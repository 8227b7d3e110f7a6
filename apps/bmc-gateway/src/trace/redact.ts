/** Makes a client's text fit to keep and to show. */

const MAX_TEXT_LENGTH = 256;
const MAX_BODY_LENGTH = 1024;
const MAX_DEPTH = 8;
const HIDDEN = '***';

const SECRET_NAME =
  /pass|token|secret|key(?!s)|auth|header|credential|community|certificatestring/i;

/** Control codes could drive a terminal, and formatting codes could reorder a line. */
const printable = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '\ufffd');

/** A slice, or the result of a replacement, would keep the whole of the original in memory. */
const copied = (text: string): string => Buffer.from(text).toString();

export const shortened = (text: string): string =>
  text.length <= MAX_TEXT_LENGTH ? text : copied(`${text.slice(0, MAX_TEXT_LENGTH)}…`);

/** A login may hold any character, so all is hidden up to the last "@". A query is often a signature. */
function withoutUrlSecrets(url: string): string {
  const [scheme = ''] = /^([a-z][\w+.-]*:)?\/\//i.exec(url) ?? [];
  const [at, query] = [url.lastIndexOf('@'), url.search(/[?#]/)];
  // That "@" may be a part of the query, whose rest would then be taken for the host.
  if (query >= 0 && query < at) return scheme + HIDDEN;
  const start = at < 0 ? '' : scheme + HIDDEN;
  const from = Math.max(at, 0);
  return start + (query < 0 ? url.slice(from) : `${url.slice(from, query)}?${HIDDEN}`);
}

/** Dell's imported configuration has its passwords in elements such as `<Attribute Name="Password">`. */
const withoutXmlSecrets = (text: string): string =>
  text.replace(/(<\w[^<>]*>)[^<]+/g, (whole, tag: string) =>
    SECRET_NAME.test(tag) ? tag + HIDDEN : whole,
  );

export function redactText(text: string, secrets: readonly string[]): string {
  const hidden = secrets.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text);
  return printable(shortened(hidden));
}

/** Keeps `$expand`, and hides any other query. A request's target may also be a whole URL. */
export function redactTarget(url: string): string {
  if (!url.startsWith('/')) return copied(shortened(withoutUrlSecrets(url)));
  if (!url.includes('?')) return shortened(url);
  return copied(shortened(url.replace(/\?(?!(\$|%24)expand=[^&]*$)[^]*/, `?${HIDDEN}`)));
}

/** The cause of a task's failure may name its image. */
export const redactMessage = (message: string): string =>
  copied(shortened(message.replace(/\b[a-z]+:\/\/\S+/gi, withoutUrlSecrets)));

function redactValue(value: unknown, secrets: readonly string[], depth: number): unknown {
  if (typeof value === 'string') {
    const isUrl = value.includes('//') || /:[^]*@|\?[^]*=/.test(value.slice(0, MAX_BODY_LENGTH));
    return redactText(withoutXmlSecrets(isUrl ? withoutUrlSecrets(value) : value), secrets);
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
