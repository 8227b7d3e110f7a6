import { lookup } from 'node:dns';
import { once } from 'node:events';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import type { LookupFunction } from 'node:net';
import { rootCertificates } from 'node:tls';
import { messageOf } from '@softmetal/process';
import { MediaError } from '../bmc/errors';
import type { ImageSource } from '../bmc/media';
import { checkedUrl, isLinkLocal } from './image-url';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_SILENCE_MS = 60_000;

export interface DownloadLimits {
  maxBytes: number;
  signal: AbortSignal;
}

/** The socket connects to the very addresses that are checked here, so a name cannot change between. */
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

/** Ends only after the whole image. Fails with a MediaError, or with the signal's reason. */
export async function* download(
  source: ImageSource,
  { maxBytes, signal }: DownloadLimits,
): AsyncGenerator<Buffer, void> {
  const { host } = checkedUrl(source.url);
  const tooLarge = new MediaError('too-large', `the image has more than ${maxBytes} bytes`);
  let response: IncomingMessage | undefined;
  try {
    response = await follow(source, signal);
    if (Number(response.headers['content-length']) > maxBytes) throw tooLarge;
    let bytes = 0;
    // A response without an encoding gives Buffers, which its type does not say.
    for await (const chunk of response as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > maxBytes) throw tooLarge;
      yield chunk;
    }
    signal.throwIfAborted();
    if (bytes === 0) throw new MediaError('unreachable', `${host} sent an empty image`);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof MediaError) throw error;
    const problem = response ? 'the transfer was cut short' : reasonOf(error);
    throw new MediaError('unreachable', `cannot fetch the image from ${host}: ${problem}`);
  } finally {
    response?.destroy();
  }
}

/** A name with several addresses fails with one error for each, and no message of its own. */
const reasonOf = (error: unknown): string =>
  messageOf(error instanceof AggregateError ? error.errors[0] : error);

async function follow(source: ImageSource, signal: AbortSignal): Promise<IncomingMessage> {
  let url = checkedUrl(source.url);
  const { username, password } = source;
  let auth = username || password ? `${username ?? ''}:${password ?? ''}` : undefined;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await get(url, { ...source, auth, signal });
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!REDIRECTS.includes(statusCode) || headers.location === undefined) {
      const kind = statusCode === 401 || statusCode === 403 ? 'unauthorized' : 'unreachable';
      throw new MediaError(kind, `${url.host} answered ${statusCode}`);
    }
    const next = checkedUrl(headers.location, url);
    if (next.origin !== url.origin) auth = undefined;
    url = next;
  }
  throw new MediaError('unreachable', `more than ${MAX_REDIRECTS} redirects lead to the image`);
}

async function get(
  url: URL,
  options: ImageSource & { auth: string | undefined; signal: AbortSignal },
): Promise<IncomingMessage> {
  const { auth, signal, verifyCertificate, certificates } = options;
  const request = (url.protocol === 'https:' ? httpsGet : httpGet)(url, {
    agent: false,
    auth,
    signal,
    headers: { 'user-agent': 'softmetal' },
    lookup: guardedLookup(),
    timeout: MAX_SILENCE_MS,
    rejectUnauthorized: verifyCertificate,
    ca: certificates.length > 0 ? [...rootCertificates, ...certificates] : undefined,
  });
  let response: IncomingMessage | undefined;
  request.on('timeout', () => {
    const silence = `${url.host} sent nothing for ${MAX_SILENCE_MS / 1000} s`;
    (response ?? request).destroy(new MediaError('timeout', silence));
  });
  // Once there is a response, its reader hears of the failure.
  request.on('error', () => undefined).on('response', (received) => (response = received));
  // `once` forgets the types of an event's arguments.
  return ((await once(request, 'response')) as [IncomingMessage])[0];
}
