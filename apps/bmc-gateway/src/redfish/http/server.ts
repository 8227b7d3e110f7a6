import { Logger } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Access, Caller } from '../access';
import { RedfishError } from '../errors';
import { SCHEMA_FOLDER } from '../schemas';
import { parseJson } from './bodies';
import { etagOf, matchesEtag, refuseUnsupported } from './conditions';
import { refusalOf, refuse } from './refusals';
import { Call, methodsOf, type Route } from './route';

type Request = FastifyRequest<{ Params: Record<string, string> }>;

const NOBODY: Caller = { reach: () => false };

const textOf = (body: object | string): string =>
  typeof body === 'string' ? body : JSON.stringify(body);

function schemaLinkOf(body: object | string): string | undefined {
  const type = typeof body === 'object' && '@odata.type' in body && body['@odata.type'];
  if (typeof type !== 'string') return undefined;
  return `<${SCHEMA_FOLDER}/${type.slice(1, type.lastIndexOf('.'))}.json>; rel=describedby`;
}

/** Gives every route the behaviour that DSP0266 asks of all: log-in, Allow, ETags and errors. */
export class RedfishServer {
  private readonly logger = new Logger('Redfish');
  /** The resources that a PATCH with If-Match is changing now. */
  private readonly changing = new Set<string>();

  constructor(private readonly access: Access) {}

  mount(fastify: FastifyInstance, routes: Route[]): void {
    const errorHandler = (thrown: unknown, request: FastifyRequest, reply: FastifyReply) => {
      const error = refusalOf(thrown, request.raw);
      if (error.status === 500) this.logger.error(`${request.url}: ${error.detail}`);
      refuse(reply, error);
    };
    for (const route of [...routes, { path: '/*' }]) {
      const methods = methodsOf(route);
      fastify.all(route.path, { errorHandler }, (request: Request, reply) =>
        this.answer(route, methods, request, reply),
      );
    }
  }

  private async answer(route: Route, methods: string[], request: Request, reply: FastifyReply) {
    const { method, url, raw, headers } = request;
    if (methods.length === 0) throw new RedfishError('ResourceMissingAtURI', [url]);
    const isRead = method === 'GET' || method === 'HEAD';
    const isOpen = route.open === (isRead ? 'GET' : method);
    const caller = isOpen ? NOBODY : await this.access.identify(raw);
    const call = new Call(raw, caller, request.params, (id) =>
      this.access.machine(caller, id, url),
    );

    void reply.header('Allow', methods.join(', '));
    if (!methods.includes(method)) throw new RedfishError('OperationNotAllowed');
    refuseUnsupported(raw);
    if (isRead) return this.read(route, call, reply);

    const body = parseJson(request.body, headers['content-type']);
    if (method === 'POST' && route.create) {
      const { resource, headers = {} } = await route.create(call, body);
      return reply
        .code(201)
        .header('Location', resource['@odata.id'])
        .headers(headers)
        .send(resource);
    }
    // An action has no ETag, and the If-Match that gofish sends with one is its resource's.
    if (method === 'POST') await route.act?.(call, body);
    else await this.change(route, call, method, body);
    return reply.code(204).send();
  }

  private async read(route: Route, call: Call, reply: FastifyReply) {
    if (!route.get) {
      route.stream?.(call, reply.raw);
      return reply.hijack();
    }
    const body = await route.get(call);
    const text = textOf(body);
    const etag = etagOf(text);
    const schemaLink = schemaLinkOf(body);
    void reply.header('ETag', etag);
    if (schemaLink) void reply.header('Link', schemaLink);
    const known = call.request.headers['if-none-match'];
    if (known && matchesEtag(known, etag)) return reply.code(304).send();
    const type = typeof body === 'string' ? 'xml' : 'json';
    return reply.type(`application/${type}; charset=utf-8`).send(text);
  }

  private async change(route: Route, call: Call, method: string, body: unknown): Promise<void> {
    const current = call.found(await route.get?.(call));
    const apply = () =>
      method === 'PATCH' ? route.patch?.(call, body, current) : route.delete?.(call);
    const expected = call.request.headers['if-match'];
    if (!expected || expected === '*') return apply();

    // An ETag covers its resource's path, so of two changes that name the same one, one must lose.
    const etag = etagOf(textOf(current));
    if (!matchesEtag(expected, etag) || this.changing.has(etag)) {
      throw new RedfishError('PreconditionFailed');
    }
    this.changing.add(etag);
    try {
      await apply();
    } finally {
      this.changing.delete(etag);
    }
  }
}
