/** One HTTP request, through the environment's proxy. Every download starts here. */
import type { LookupFunction } from 'node:net';
import type { Dispatcher } from 'undici';
import { messageOf } from '@softmetal/errors';
import { proxyFor } from './proxy';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface GetOptions {
  signal: AbortSignal;
  /** How long a server or a proxy may send nothing. */
  silenceMs: number;
  headers?: Record<string, string>;
  /** `USER:PASSWORD`. It does not follow a redirect to another origin. */
  login?: string;
  /** For the server, and not for a proxy. */
  tls?: { rejectUnauthorized: boolean; ca: string[] | undefined };
  /** Resolves the server's name. A proxy does that by itself. */
  lookup?: LookupFunction;
  /** Sees each URL before it is requested, and rejects to refuse it. */
  admit?: (url: URL, route: { proxied: boolean }) => Promise<void>;
}

/** The caller reads the body to its end or destroys it. Either closes the connection. */
export type Response = Pick<Dispatcher.ResponseData, 'statusCode' | 'headers' | 'body'> & {
  /** After the redirects. */
  url: URL;
};

export async function get(first: URL, options: GetOptions): Promise<Response> {
  let { login } = options;
  for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await send(url, { ...options, login });
    const { location } = response.headers;
    if (!REDIRECTS.includes(response.statusCode) || typeof location !== 'string') return response;
    response.body.destroy();
    url = new URL(location, url);
    if (url.origin !== first.origin) login = undefined;
  }
  throw new Error(`there are more than ${MAX_REDIRECTS} redirects`);
}

/** Returns the status of the answer. A redirect is not followed, because it would lose the body. */
export async function post(url: URL, body: string, options: GetOptions): Promise<number> {
  const response = await send(url, options, body);
  response.body.destroy();
  return response.statusCode;
}

/** Follows no redirect. With a body, the request is a POST. */
export async function send(url: URL, options: GetOptions, body?: string): Promise<Response> {
  const { signal, silenceMs: timeout, login, tls, lookup } = options;
  const proxy = proxyFor(url);
  await options.admit?.(url, { proxied: proxy !== undefined });
  // A gateway that fetches no image does not pay for undici's memory.
  const { Agent, Pool, ProxyAgent, request } = (await import('undici')).default;
  signal.throwIfAborted();

  const timeouts = { headersTimeout: timeout, bodyTimeout: timeout };
  const dispatcher = proxy
    ? new ProxyAgent({
        uri: proxy.href,
        // Most proxies allow CONNECT only to port 443.
        proxyTunnel: false,
        requestTls: { ...tls, timeout },
        clientFactory: (origin, settings) => new Pool(origin, { ...settings, ...timeouts }),
      })
    : new Agent({ connect: { ...tls, lookup, timeout } });
  // undici itself heeds the signal only once it has a connection.
  const close = () => {
    signal.removeEventListener('abort', close);
    void dispatcher.destroy();
  };
  signal.addEventListener('abort', close);

  const method = body === undefined ? 'GET' : 'POST';
  const headers = {
    'user-agent': 'softmetal',
    authorization: login && `Basic ${Buffer.from(login).toString('base64')}`,
    ...options.headers,
  };
  try {
    const response = await request(url, { dispatcher, method, body, headers, signal, ...timeouts });
    // Destroying an unread body raises an error, which is ignored. A reader still gets the body's errors.
    response.body.on('error', () => undefined).on('close', close);
    return { ...response, url };
  } catch (error) {
    close();
    signal.throwIfAborted();
    // A name with several addresses fails with one error for each, and no message of its own.
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    if (!proxy) throw cause;
    throw new Error(`${messageOf(cause)} (through the proxy ${proxy.host})`, { cause: error });
  }
}
