import { lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { rootCertificates } from 'node:tls';
import { promisify } from 'node:util';
import { get, type GetOptions, type Response } from '@softmetal/download';
import { hasCode, messageOf } from '@softmetal/errors';
import { MediaError } from '../bmc/errors';
import type { ImageSource, MediaTrust } from '../bmc/media';
import { checkedUrl, hostOf, isLinkLocal } from './image-url';
import type { MediaSettings } from './settings';

const MAX_SILENCE_MS = 60_000;
const TIMEOUTS = ['UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT'];

export interface DownloadOptions {
  maxBytes: number;
  signal: AbortSignal;
  resolve?: typeof lookup;
  onResponse?: (response: Response) => void;
}

/** The socket connects to the very addresses that are checked here, so DNS cannot change its answer meanwhile. */
export function guardedLookup(resolve: typeof lookup = lookup): LookupFunction {
  return (name, options, done) =>
    resolve(name, { ...options, all: true }, (error, found) => {
      if (error) done(error, []);
      else if (found.some(({ address }) => isLinkLocal(address))) {
        done(new MediaError('refused', `${name} resolves to a link-local address`), []);
      } else if (options.all) done(null, found);
      else done(null, found[0]?.address ?? '', found[0]?.family);
    });
}

/**
 * A proxy resolves the name by itself, so it is checked here first. Behind a proxy a host often has
 * no outside DNS. Only a certificate can then show that the server is the one that was named.
 */
async function checkBeforeProxy(url: URL, guarded: LookupFunction, verifyCertificate: boolean) {
  const name = hostOf(url);
  try {
    await promisify(guarded)(name, {});
  } catch (error) {
    if (error instanceof MediaError) throw error;
    if (url.protocol === 'https:' && verifyCertificate) return;
    throw new MediaError(
      'refused',
      `this host cannot resolve ${name} to check its address: through a proxy, give an IP address, ` +
        'or an https URL whose certificate is verified',
    );
  }
}

/** Refuses a URL now that a later request would refuse. A name that does not resolve yet may do so by then. */
export async function checkResolved(text: string): Promise<void> {
  await promisify(guardedLookup())(hostOf(checkedUrl(text)), {}).catch((error: unknown) => {
    if (error instanceof MediaError) throw error;
  });
}

/** The options of every request to a URL that a BMC's client has chosen. */
export function guard(
  { verifyCertificate, certificates }: MediaTrust,
  resolve?: typeof lookup,
): Pick<GetOptions, 'tls' | 'lookup' | 'admit'> {
  const guarded = guardedLookup(resolve);
  return {
    tls: {
      rejectUnauthorized: verifyCertificate,
      ca: certificates.length > 0 ? [...rootCertificates, ...certificates] : undefined,
    },
    lookup: guarded,
    async admit(url, { proxied }) {
      checkedUrl(url.href);
      if (proxied) await checkBeforeProxy(url, guarded, verifyCertificate);
    },
  };
}

function request(source: ImageSource, { signal, resolve }: DownloadOptions): Promise<Response> {
  const { username, password } = source;
  return get(new URL(source.url), {
    signal,
    silenceMs: MAX_SILENCE_MS,
    login: username || password ? `${username ?? ''}:${password ?? ''}` : undefined,
    ...guard(source, resolve),
  });
}

/**
 * Returns a key that is equal only for the same bytes, or undefined if the headers cannot show that.
 * A file that changed in the last second can change again and keep its time (RFC 9110, 8.8.2.2), and
 * many servers make their ETag from that time.
 */
export function versionOf(
  source: ImageSource,
  { url, headers }: Pick<Response, 'url' | 'headers'>,
): string | undefined {
  const { etag, date, 'last-modified': modified, 'content-length': length } = headers;
  const isStrong =
    modified === undefined
      ? etag?.[0] === '"'
      : Date.parse(String(date)) - Date.parse(String(modified)) > 1000;
  if (!isStrong || String(headers['cache-control']).includes('no-store')) return undefined;
  return JSON.stringify([source, url, etag, modified, length]);
}

/**
 * Runs `use` on a download that keeps to the gateway's limits, and that ends when `use` does. Its
 * version is known from the first chunk on.
 */
export async function withDownload<T>(
  source: ImageSource,
  { mediaCaFile, mediaMaxSize: maxBytes, mediaTimeout }: MediaSettings,
  cancelled: AbortSignal,
  use: (
    chunks: AsyncGenerator<Buffer, void>,
    signal: AbortSignal,
    version: () => string | undefined,
  ) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const { signal } = stop;
  const cancel = () => stop.abort(cancelled.reason);
  const late = new MediaError('timeout', `the image took more than ${mediaTimeout} s to fetch`);
  cancelled.throwIfAborted();
  cancelled.addEventListener('abort', cancel);
  const deadline = setTimeout(() => stop.abort(late), mediaTimeout * 1000);
  const certificates = [...source.certificates, ...(mediaCaFile ? [mediaCaFile] : [])];
  let version: string | undefined;
  const onResponse = (response: Response) => void (version = versionOf(source, response));
  try {
    const chunks = download({ ...source, certificates }, { maxBytes, signal, onResponse });
    return await use(chunks, signal, () => version);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(deadline);
    cancelled.removeEventListener('abort', cancel);
    stop.abort();
  }
}

/** Yields the whole image. It fails with a MediaError, or with the signal's reason. */
export async function* download(
  source: ImageSource,
  options: DownloadOptions,
): AsyncGenerator<Buffer, void> {
  const { maxBytes, signal } = options;
  const { host } = checkedUrl(source.url);
  const tooLarge = new MediaError('too-large', `the image has more than ${maxBytes} bytes`);
  let response: Response | undefined;
  try {
    response = await request(source, options);
    const { statusCode, headers, url } = response;
    if (statusCode !== 200) {
      const kind = statusCode === 401 || statusCode === 403 ? 'unauthorized' : 'unreachable';
      throw new MediaError(kind, `${url.host} answered ${statusCode}`);
    }
    if (Number(headers['content-length']) > maxBytes) throw tooLarge;
    options.onResponse?.(response);
    let bytes = 0;
    // A body without an encoding gives Buffers, which its type does not say.
    for await (const chunk of response.body as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > maxBytes) throw tooLarge;
      yield chunk;
    }
    signal.throwIfAborted();
    if (bytes === 0) throw new MediaError('unreachable', `${host} sent an empty image`);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof MediaError) throw error;
    if (TIMEOUTS.some((code) => hasCode(error, code))) {
      throw new MediaError('timeout', `${host} sent nothing for ${MAX_SILENCE_MS / 1000} s`);
    }
    const problem = response ? 'the transfer was cut short' : messageOf(error);
    throw new MediaError('unreachable', `cannot fetch the image from ${host}: ${problem}`);
  } finally {
    response?.body.destroy();
  }
}

const ISO_SIGNATURE_AT = 0x8001;

/** How much of an image `kindOf` needs. */
export const HEAD_BYTES = ISO_SIGNATURE_AT + 5;

/** qcow, QED and VMDK. No firmware boots one, and libvirt would go after the files that it names. */
const CONTAINERS = ['QFI\xfb', 'QED\0', 'KDMV'];

export function kindOf(head: Buffer): 'container' | 'efi-program' | 'raw' {
  const has = (text: string, at = 0) => head.toString('latin1', at, at + text.length) === text;
  if (CONTAINERS.some((magic) => has(magic))) return 'container';
  return has('MZ') && !has('CD001', ISO_SIGNATURE_AT) ? 'efi-program' : 'raw';
}
