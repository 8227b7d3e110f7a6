import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig, Watch } from '@kubernetes/client-node';
import * as z from 'zod';
import { messageOf, UsageError } from '@softmetal/errors';

export const Strings = z.record(z.string(), z.string());
export type Strings = z.infer<typeof Strings>;

export const Metadata = z.object({
  name: z.string(),
  /** Empty for a Node. */
  namespace: z.string().default(''),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.int().optional(),
  deletionTimestamp: z.string().optional(),
  finalizers: z.array(z.string()).default([]),
  labels: Strings.default({}),
  annotations: Strings.default({}),
});
export type Metadata = z.infer<typeof Metadata>;

/** The fields that every cached object must keep. */
export interface Stored {
  metadata: Pick<Metadata, 'name' | 'namespace' | 'resourceVersion'>;
}

export interface Kind {
  apiVersion: string;
  plural: string;
}

/** Without a name, this returns the path of a collection. Without a namespace, it is cluster-wide. */
export function pathOf(
  { apiVersion, plural }: Kind,
  { namespace, name }: { namespace?: string; name?: string } = {},
): string {
  const root = apiVersion.includes('/') ? 'apis' : 'api';
  const steps = [...(namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])];
  return `/${root}/${apiVersion}/${steps.map(encodeURIComponent).join('/')}`;
}

const TIMEOUT_MS = 60_000;
const MAX_THROTTLED_TRIES = 5;
const MAX_RETRY_AFTER_S = 30;

const ApiStatus = z.object({ code: z.int(), message: z.string() });

export class ApiError extends Error {
  override readonly name = 'ApiError';

  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** The server, or a webhook, will not take this write however often it is tried. */
export const isRejection = (error: unknown): error is ApiError =>
  hasStatus(error, 400, 403, 413, 422);

/** Resolves to undefined where the object, or its kind, does not exist. */
export async function unlessAbsent<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

interface Request {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  /** The body of a PATCH is a JSON merge patch. */
  body?: object;
  accept?: string;
}

/**
 * Sends requests to the API server by path. The library gives the address and the credentials. Its
 * typed clients are not used, because they open a connection for each call and their errors quote
 * whole bodies.
 */
export class Api {
  private readonly agent = new https.Agent({ keepAlive: true });

  private constructor(
    private readonly config: KubeConfig,
    private readonly cluster: { server: string; proxyUrl?: string },
  ) {}

  /** With no file: $KUBECONFIG, ~/.kube/config, or the Pod's service account. */
  static connect(kubeconfig: string | undefined): Api {
    const config = new KubeConfig();
    try {
      if (kubeconfig === undefined) config.loadFromDefault();
      else config.loadFromFile(kubeconfig);
      const cluster = config.getCurrentCluster();
      if (!cluster) throw new Error('its current context names no cluster');
      return new Api(config, cluster);
    } catch (error) {
      // A YAML error goes on to quote the file, which holds credentials.
      const [cause] = messageOf(error).split('\n');
      throw new UsageError(`${kubeconfig ?? 'the default kubeconfig'}: ${cause ?? ''}`);
    }
  }

  /** The library's watch, with an Accept header. Only what `keep` returns of an object is passed on. */
  watcher(keep: (object: unknown) => unknown, accept = 'application/json'): Watch {
    const config = new KubeConfig();
    config.getCurrentCluster = () => this.config.getCurrentCluster();
    config.applyToFetchOptions = () => this.config.applyToFetchOptions({ headers: { accept } });
    const [inner, outer] = [new Watch(config), new Watch(config)];
    outer.watch = (path, query, listener, done) =>
      inner.watch(
        path,
        query,
        (phase, object) => listener(phase, phase === 'ERROR' ? object : keep(object)),
        done,
      );
    return outer;
  }

  /** When the server answers 429, this waits as long as it asks and tries again. */
  async send(request: Request): Promise<unknown> {
    for (let tries = 1; ; tries++) {
      const response = await this.exchange(request);
      const [code = 0, body] = [response.statusCode, await text(response)];
      if (code >= 200 && code < 300) return JSON.parse(body);
      if (code !== 429 || tries === MAX_THROTTLED_TRIES) {
        throw new ApiError(code, messageIn(body) ?? `${request.path} answered ${code}`);
      }
      const seconds = Math.min(Number(response.headers['retry-after']) || 1, MAX_RETRY_AFTER_S);
      await sleep(seconds * 1000);
    }
  }

  private async exchange(request: Request): Promise<IncomingMessage> {
    const { method = 'GET', path, query, body, accept = 'application/json' } = request;
    const url = new URL(this.cluster.server + path);
    for (const [key, value] of Object.entries(query ?? {})) {
      if (value !== undefined) url.searchParams.set(key, value);
    }
    const payload = Buffer.from(body ? JSON.stringify(body) : '');
    const headers = {
      accept,
      // The server records this as the manager of the fields that we write.
      'user-agent': 'softmetal',
      'content-type': `application/${method === 'PATCH' ? 'merge-patch+json' : 'json'}`,
      'content-length': payload.length,
    };
    const options: https.RequestOptions = { method, headers, timeout: TIMEOUT_MS };
    // The credentials are read for each request, because a Pod's token is replaced every hour.
    await this.config.applyToHTTPSOptions(options);
    const isSecure = url.protocol === 'https:';
    if (isSecure && !this.cluster.proxyUrl) options.agent = this.agent;

    return new Promise((resolve, reject) => {
      const outgoing = (isSecure ? https : http).request(url, options, resolve);
      outgoing.on('timeout', () => outgoing.destroy(new Error('the API server does not answer')));
      outgoing.on('error', reject).end(payload);
    });
  }
}

function messageIn(body: string): string | undefined {
  try {
    return ApiStatus.parse(JSON.parse(body)).message;
  } catch {
    return undefined;
  }
}
