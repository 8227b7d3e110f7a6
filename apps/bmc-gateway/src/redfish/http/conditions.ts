/**
 * ETags, and what a request's headers and query demand of the answer (DSP0266, "Service requests").
 */
import { createHash } from 'node:crypto';
import type { Request } from '../access/access';
import { RedfishError } from '../errors';
import { SCHEMA_FOLDER } from '../schemas';

/**
 * These read-only properties change by themselves while a machine starts or stops. If they failed an
 * If-Match, so would a client that reads and changes a resource with no other client there.
 * An ETag therefore has two parts: a digest of the other properties, and a digest of all.
 */
const VOLATILE = ['BootProgress', 'PowerState', 'SecureBootCurrentBoot', 'Status'];

/** Clients add and strip the weak prefix and the quotes, to suit other BMCs. */
const bare = (tag: string): string => tag.trim().replace(/^W\//, '').replaceAll('"', '');

/** The part of an ETag that If-Match compares. If-None-Match compares the whole. */
export const stablePartOf = (tag: string): string => bare(tag).replace(/-.*/, '');

export function matchesEtag(header: string, etag: string, partOf = bare): boolean {
  return header.split(',').some((tag) => bare(tag) === '*' || partOf(tag) === partOf(etag));
}

export function queryOf({ url = '' }: Request): URLSearchParams | undefined {
  const start = url.indexOf('?');
  return start < 0 ? undefined : new URLSearchParams(url.slice(start));
}

/** Query parameters that do not begin with `$` are to be ignored. */
export function refuseUnsupported({ headers }: Request, query: URLSearchParams | undefined): void {
  const version = headers['odata-version'];
  if (version !== undefined && version !== '4.0') {
    throw new RedfishError(
      'HeaderInvalid',
      [`OData-Version: ${String(version)}`],
      'Send 4.0.',
      412,
    );
  }
  const name = query && [...query.keys()].find((key) => key.startsWith('$') && key !== '$expand');
  if (name) throw new RedfishError('QueryParameterUnsupported', [name]);
}

export interface Representation {
  bytes: Buffer;
  headers: { etag: string; 'content-type': string; link?: string };
}

/** Routes never change an object that they have returned. */
const rendered = new WeakMap<object, Representation>();

const digestOf = (text: string): string =>
  createHash('sha256').update(text).digest('hex').slice(0, 16);

function represent(text: string, format: 'json' | 'xml', stable = text): Representation {
  const etag = `"${digestOf(stable)}-${digestOf(text)}"`;
  const headers = { etag, 'content-type': `application/${format}; charset=utf-8` };
  return { bytes: Buffer.from(text), headers };
}

export function representationOf(body: object | string): Representation {
  if (typeof body === 'string') return represent(body, 'xml');
  const known = rendered.get(body);
  if (known) return known;
  const stable = Object.entries(body).filter(([name]) => !VOLATILE.includes(name));
  const json = represent(JSON.stringify(body), 'json', JSON.stringify(stable));
  const type = '@odata.type' in body && body['@odata.type'];
  if (typeof type === 'string') {
    const schema = type.slice(1, type.lastIndexOf('.'));
    json.headers.link = `<${SCHEMA_FOLDER}/${schema}.json>; rel=describedby`;
  }
  rendered.set(body, json);
  return json;
}
