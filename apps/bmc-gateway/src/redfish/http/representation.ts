import { createHash } from 'node:crypto';
import { SCHEMA_FOLDER } from '../schemas';

export interface Representation {
  bytes: Buffer;
  headers: { etag: string; 'content-type': string; link?: string };
}

/** Routes never change an object that they have returned. */
const rendered = new WeakMap<object, Representation>();

function represent(text: string, format: 'json' | 'xml'): Representation {
  const bytes = Buffer.from(text);
  const etag = `"${createHash('sha256').update(bytes).digest('hex').slice(0, 16)}"`;
  return { bytes, headers: { etag, 'content-type': `application/${format}; charset=utf-8` } };
}

export function representationOf(body: object | string): Representation {
  if (typeof body === 'string') return represent(body, 'xml');
  const known = rendered.get(body);
  if (known) return known;
  const json = represent(JSON.stringify(body), 'json');
  const type = '@odata.type' in body && body['@odata.type'];
  if (typeof type === 'string') {
    const schema = type.slice(1, type.lastIndexOf('.'));
    json.headers.link = `<${SCHEMA_FOLDER}/${schema}.json>; rel=describedby`;
  }
  rendered.set(body, json);
  return json;
}
