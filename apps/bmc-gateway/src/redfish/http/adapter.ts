/**
 * Sets up Fastify, and gives every failure, including Fastify's and Node's own, the form of a
 * Redfish error.
 */
import { METHODS, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { hasCode, messageOf } from '@softmetal/errors';
import { ConflictError, UnavailableError, UnsupportedError } from '../../bmc';
import type { Request } from '../access/access';
import { because, RedfishError, RETRY_AFTER_SECONDS, unavailable } from '../errors';
import { notJson } from './bodies';

const MAX_BODY_BYTES = 64 * 1024;
const REQUEST_TIMEOUT_MS = 30_000;
const MAX_NAME_LENGTH = 512;

export function redfishAdapter(): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    exposeHeadRoutes: false,
    skipMiddie: true,
    // Extra slashes are ignored and not redirected, because clients turn a redirected write into a GET.
    routerOptions: {
      ignoreTrailingSlash: true,
      ignoreDuplicateSlashes: true,
      maxParamLength: MAX_NAME_LENGTH,
    },
    clientErrorHandler: refuseUnparsed,
    frameworkErrors: (error: Error, request: FastifyRequest, reply: FastifyReply) =>
      refuse(reply, refusalOf(error, request.raw)),
  });
  const fastify = adapter.getInstance();
  for (const method of METHODS) {
    if (!fastify.supportedMethods.includes(method)) fastify.addHttpMethod(method);
  }
  // Bodies stay text until their sender is known.
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'string' }, (_request, text, done) =>
    done(null, text),
  );
  fastify.addHook('onRequest', (_request, reply, done) => {
    void reply.headers(COMMON_HEADERS);
    done();
  });
  return adapter;
}

export const COMMON_HEADERS = { 'OData-Version': '4.0', 'Cache-Control': 'no-cache' };

export function refusalOf(thrown: unknown, { headers, url = '' }: Request): RedfishError {
  if (thrown instanceof RedfishError) return thrown;
  const cause = because(messageOf(thrown));
  if (thrown instanceof UnavailableError) return unavailable(thrown.message);
  if (thrown instanceof ConflictError) return new RedfishError('ResourceInUse', [], cause);
  if (thrown instanceof UnsupportedError) return new RedfishError('GeneralError', [], cause);
  switch (thrown instanceof Error && 'statusCode' in thrown && thrown.statusCode) {
    case 400:
      return new RedfishError('GeneralError', [], cause);
    case 413:
      return new RedfishError('PayloadTooLarge');
    case 414:
      return new RedfishError('ResourceMissingAtURI', [url]);
    case 415:
      return notJson(headers['content-type']);
    default:
      return new RedfishError('InternalError', [], cause);
  }
}

export function refuse(reply: FastifyReply, error: RedfishError): void {
  const { status } = error;
  if (status === 401) void reply.header('WWW-Authenticate', 'Basic realm="Redfish"');
  if (status === 429 || status === 503) void reply.header('Retry-After', RETRY_AFTER_SECONDS);
  void reply.code(status).headers(COMMON_HEADERS).send(error.body());
}

function unparsedRefusalOf(cause: Error): RedfishError {
  const refusal = (status: number) =>
    new RedfishError('GeneralError', [], because(cause.message), status);
  if (hasCode(cause, 'HPE_INVALID_METHOD')) return refusal(501);
  if (hasCode(cause, 'HPE_HEADER_OVERFLOW')) return refusal(431);
  return refusal(hasCode(cause, 'ERR_HTTP_REQUEST_TIMEOUT') ? 408 : 400);
}

/** Answers a request that Node could not parse as HTTP. */
function refuseUnparsed(cause: Error, socket: Duplex): void {
  const error = unparsedRefusalOf(cause);
  const body = JSON.stringify(error.body());
  const headers = Object.entries({
    ...COMMON_HEADERS,
    'Content-Type': 'application/json; charset=utf-8',
    'Content-Length': Buffer.byteLength(body),
    Connection: 'close',
  }).map(([name, value]) => `${name}: ${value}`);
  const status = `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}`;
  if (socket.writable) socket.write([status, ...headers, '', body].join('\r\n'));
  socket.destroy();
}
