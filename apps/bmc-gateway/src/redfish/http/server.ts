import { setImmediate } from 'node:timers/promises';
import type { FastifyReply } from 'fastify';
import type { Access, Caller, Request } from '../access/access';
import { RedfishError } from '../errors';
import type { Resource } from '../schemas';
import { refusalOf } from './adapter';
import { parseJson } from './bodies';
import {
  matchesEtag,
  queryOf,
  refuseUnsupported,
  representationOf,
  stablePartOf,
} from './conditions';
import { Answered, type Dialect } from './dialect';
import { expand } from './expand';
import { Accepted, Call, methodsOf, paramsOf, type Route } from './route';

export const KNOWN_METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'];

/** A request as a generic BMC takes it. */
export interface Incoming {
  route: Route | undefined;
  params: Record<string, string | undefined>;
  method: string;
  raw: Request;
  text: unknown;
}

let turn: Promise<void> | undefined;

/**
 * Resolves once all waiting requests have been read, so that their answers leave together. Sent one
 * by one, each would have to wake its client, which costs more than making the answer.
 */
const endOfTurn = (): Promise<void> => (turn ??= setImmediate().then(() => (turn = undefined)));

/** Answers with a resource that was made, or a task that goes on. */
function sendLocated(
  reply: FastifyReply,
  status: number,
  resource: Resource,
  dialect?: Dialect,
): object {
  const shown = dialect?.rename(dialect.reply(resource)) ?? resource;
  const path = resource['@odata.id'];
  void reply.code(status).header('location', dialect?.rename(path) ?? path);
  return shown;
}

/** Gives every route the behaviour that DSP0266 asks of all: Allow, ETags and errors. */
export class RedfishServer {
  /** The resources that a PATCH with If-Match is changing now. */
  private readonly changing = new Set<string>();
  private readonly methods: Map<Route, string[]>;

  constructor(
    private readonly access: Access,
    readonly routes: Route[],
  ) {
    this.methods = new Map(routes.map((route) => [route, methodsOf(route)]));
  }

  /** Of the routes that fit a path, the one with the fewest parameters is meant. */
  find(path: string): Pick<Incoming, 'route' | 'params'> {
    const fitting = this.routes.flatMap((route) => {
      const params = paramsOf(route.path, path);
      return params ? [{ route, params }] : [];
    });
    const [best] = fitting.sort(
      (a, b) => Object.keys(a.params).length - Object.keys(b.params).length,
    );
    return best ?? { route: undefined, params: {} };
  }

  noSuchRoute(method: string, url = ''): RedfishError {
    return KNOWN_METHODS.includes(method)
      ? new RedfishError('ResourceMissingAtURI', [url])
      : new RedfishError('OperationNotAllowed', [], undefined, 501);
  }

  async answer(incoming: Incoming, caller: Caller, reply: FastifyReply, dialect?: Dialect) {
    const { route, method, raw, params, text } = incoming;
    if (!route) throw this.noSuchRoute(method, raw.url);
    const methods = this.methods.get(route) ?? [];
    const query = queryOf(raw);
    const expansion = query?.get('$expand') ?? undefined;
    const call = this.callOf(raw, caller, params);

    void reply.header('Allow', methods.join(', '));
    if (!methods.includes(method)) throw new RedfishError('OperationNotAllowed');
    refuseUnsupported(raw, query);
    if (method === 'GET' || method === 'HEAD')
      return this.read(route, call, reply, expansion, dialect);
    if (expansion !== undefined) throw new RedfishError('QueryNotSupportedOnOperation');

    // For an action, `{}` says no more than no body does, and `curl -d '{}'` calls it a form.
    const isBare = route.act !== undefined && text === '{}';
    const body = isBare ? undefined : parseJson(text, raw.headers['content-type']);
    if (method === 'POST' && route.create) {
      const created = await route.create(call, body);
      if (created instanceof Accepted) return sendLocated(reply, 202, created.task, dialect);
      return sendLocated(reply.headers(created.headers ?? {}), 201, created.resource, dialect);
    }
    // An action has no ETag, and the If-Match that gofish sends with one is its resource's.
    const outcome = await (method === 'POST'
      ? route.act?.(call, body)
      : this.change(route, call, method, body));
    return outcome instanceof Accepted
      ? sendLocated(reply, 202, outcome.task, dialect)
      : void reply.code(204);
  }

  private callOf(request: Call['request'], caller: Caller, params: Incoming['params']): Call {
    return new Call(request, caller, params, (id) => this.access.machine(caller, id, request.url));
  }

  /** Reads the resource at a link, with the rights of the request that has come upon it. */
  private async follow(
    { request, caller }: Call,
    path: string,
    dialect?: Dialect,
  ): Promise<object | undefined> {
    const { route, params } = this.find(path);
    try {
      const document = await route?.get?.(this.callOf(request, caller, params));
      if (typeof document !== 'object') return undefined;
      return dialect?.reply(document, path) ?? document;
    } catch (error) {
      if (!(error instanceof Answered) && refusalOf(error, request).status === 500) throw error;
      return undefined;
    }
  }

  private async read(
    route: Route,
    call: Call,
    reply: FastifyReply,
    expansion?: string,
    dialect?: Dialect,
  ) {
    if (!route.get) {
      route.stream?.(call, reply.raw);
      return void reply.hijack();
    }
    const generic = await route.get(call);
    if (generic instanceof Accepted) return sendLocated(reply, 202, generic.task, dialect);
    let document = generic;
    if (typeof document === 'object') {
      document = dialect?.reply(document) ?? document;
      if (expansion !== undefined)
        document = await expand(document, expansion, (path) => this.follow(call, path, dialect));
      document = dialect?.rename(document) ?? document;
    }
    const { bytes, headers } = representationOf(document);
    void reply.headers(headers);
    // A PATCH compares with the generic resource's ETag.
    const isRewritten = dialect && expansion === undefined;
    const etag = isRewritten ? dialect.etag(representationOf(generic).headers.etag) : headers.etag;
    if (isRewritten) void reply.header('etag', etag);
    const known = call.request.headers['if-none-match'];
    const unchanged = known !== undefined && matchesEtag(known, etag);
    void reply.code(unchanged ? 304 : 200);
    await endOfTurn();
    return unchanged ? undefined : bytes;
  }

  private async change(route: Route, call: Call, method: string, body: unknown): Promise<unknown> {
    const current = call.found(await route.get?.(call));
    const apply = () =>
      method === 'PATCH' ? route.patch?.(call, body, current) : route.delete?.(call, body);
    const expected = call.request.headers['if-match'];
    if (!expected || expected === '*') return apply();

    // An ETag covers its resource's path, so of two changes that name the same one, one must lose.
    const etag = stablePartOf(representationOf(current).headers.etag);
    if (!matchesEtag(expected, etag, stablePartOf) || this.changing.has(etag)) {
      throw new RedfishError('PreconditionFailed');
    }
    this.changing.add(etag);
    try {
      return await apply();
    } finally {
      this.changing.delete(etag);
    }
  }
}
