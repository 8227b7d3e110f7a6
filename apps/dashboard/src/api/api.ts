import { Injectable, Logger } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { Client } from '@softmetal/client';
import { HTTP_API_PATH } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Access, bearerOf, type Caller, textFor } from '../access';
import { failureOf, HttpError, parse } from './errors';
import { Mirror } from './mirror';
import { openApiDocument } from './openapi';
import { type Route, ROUTES } from './routes';
import { streamChanges } from './watch';

/** Only our own scripts may run. The terminal, the editor and the components need inline styles. */
const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; " +
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
};

const Fields = z.record(z.string(), z.unknown(), 'the body must be a JSON object');

function jsonIn(body: Buffer): object {
  try {
    return parse(Fields, body.length === 0 ? {} : JSON.parse(body.toString()));
  } catch (error) {
    throw error instanceof HttpError ? error : new HttpError('Invalid', messageOf(error));
  }
}

/** Mounts the routes, behind the checks that every one of them has. */
@Injectable()
export class Api {
  constructor(
    { httpAdapter }: HttpAdapterHost,
    private readonly client: Client,
    private readonly access: Access,
    private readonly mirror: Mirror,
  ) {
    const fastify = httpAdapter.getInstance<FastifyInstance>();
    fastify.addHook('onRequest', async ({ headers }, reply) => {
      for (const [name, value] of Object.entries(HEADERS)) reply.raw.setHeader(name, value);
      try {
        access.requireOwnSite(headers);
      } catch (error) {
        const { status, body } = failureOf(error);
        await reply.code(status).send(body);
      }
    });
    void fastify.register((scope) => this.mount(scope), { prefix: HTTP_API_PATH });
  }

  private mount(scope: FastifyInstance): void {
    scope.setErrorHandler((error, request, reply) => {
      const { status, body } = failureOf(error);
      if (status === 500) new Logger('api').error(`${request.url}: ${body.message}`);
      if (status === 401) void reply.header('www-authenticate', 'Bearer');
      return reply.code(status).send(body);
    });
    // curl labels a body as a form by default, so the route decides how to parse it, not Content-Type.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body));

    for (const route of ROUTES) {
      const { method, path: url, bodyLimit, isSecret = false } = route;
      scope.route({
        method,
        url,
        bodyLimit,
        onRequest: this.admitting({ needsFullToken: isSecret || method !== 'GET' }),
        handler: async (request, reply) =>
          reply
            .type('application/json')
            .header('cache-control', 'no-store')
            .send(await this.answer(route, request)),
      });
    }
    const onRequest = this.admitting({ needsFullToken: false });
    scope.get('/openapi.json', { onRequest }, () => openApiDocument());
    scope.get('/watch', { onRequest, exposeHeadRoute: false }, (request, reply) => {
      const caller = this.callerOf(request);
      const close = this.access.openStream(caller, () => reply.raw.destroy());
      const since = String(request.headers['last-event-id'] ?? '');
      void streamChanges(this.mirror, { caller, since }, reply.hijack().raw).finally(close);
    });
    scope.all('/*', { onRequest }, ({ method }) => {
      const message = `there is no such ${method} route: ${HTTP_API_PATH}/openapi.json lists them`;
      throw new HttpError('NotFound', message);
    });
  }

  /** This runs before the body is read. */
  private admitting({ needsFullToken }: { needsFullToken: boolean }) {
    return (request: FastifyRequest): Promise<void> =>
      Promise.resolve().then(() => {
        if (this.callerOf(request).readOnly && needsFullToken)
          throw new HttpError('Forbidden', 'this token changes nothing, and sees no credentials');
      });
  }

  private callerOf(request: FastifyRequest): Caller {
    return this.access.identify(bearerOf(request.headers));
  }

  private async answer(route: Route, request: FastifyRequest): Promise<string> {
    const caller = this.callerOf(request);
    const body = Buffer.isBuffer(request.body) ? request.body : Buffer.alloc(0);
    const query = parse(Fields, { ...(request.query ?? {}) });
    if (route.method !== 'GET' && !route.file && Object.keys(query).length > 0)
      throw new HttpError('Invalid', 'this route takes no query, and has no dry run');
    const fields = { ...query, ...(!route.file && jsonIn(body)), ...(request.params ?? {}) };
    const call = { client: this.client, readOnly: caller.readOnly, body };
    // A misspelt dryRun must not become a real run.
    const schema = route.request instanceof z.ZodObject ? route.request.strict() : route.request;
    return textFor(caller, await route.answer(parse(schema, fields), call));
  }
}
