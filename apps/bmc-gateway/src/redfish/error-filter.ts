import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  HttpException,
  Logger,
} from '@nestjs/common';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import { messageOf } from '@softmetal/process';
import { UnavailableError } from '../bmc';
import { RedfishError, RETRY_AFTER_SECONDS, unavailable } from './errors';

const METHODS = ['GET', 'HEAD', 'POST', 'PATCH', 'DELETE'] as const;

interface Request {
  url: string;
  headers: Record<string, string | undefined>;
}

/** Gives every failure, Fastify's own included, the form of a Redfish error. */
@Catch()
export class ErrorFilter implements ExceptionFilter {
  private readonly logger = new Logger('Redfish');

  constructor(private readonly adapter: FastifyAdapter) {}

  catch(thrown: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<Request>();
    const reply = host.switchToHttp().getResponse<Parameters<FastifyAdapter['setHeader']>[0]>();
    const error = this.translate(thrown, request);
    const set = (name: string, value: string) => this.adapter.setHeader(reply, name, value);
    if (error.status === 401) void set('WWW-Authenticate', 'Basic realm="Redfish"');
    if (error.status === 405) void set('Allow', this.methodsAt(request.url).join(', '));
    if (error.status === 503) void set('Retry-After', RETRY_AFTER_SECONDS);
    void this.adapter.reply(reply, error.body(), error.status);
  }

  private translate(thrown: unknown, { url, headers }: Request): RedfishError {
    if (thrown instanceof RedfishError) return thrown;
    if (thrown instanceof UnavailableError) return unavailable(thrown.message);
    switch (thrown instanceof HttpException ? thrown.getStatus() : 500) {
      case 400:
        return new RedfishError('MalformedJSON');
      case 404:
        return this.methodsAt(url).length > 0
          ? new RedfishError('OperationNotAllowed')
          : new RedfishError('ResourceMissingAtURI', [url]);
      case 413:
        return new RedfishError('PayloadTooLarge');
      case 415: {
        const header = `Content-Type: ${headers['content-type'] ?? ''}`;
        return new RedfishError('HeaderInvalid', [header], 'Send application/json.');
      }
      default:
        this.logger.error(`${url}: ${messageOf(thrown)}`);
        return new RedfishError('InternalError', [], `Cause: ${messageOf(thrown)}`);
    }
  }

  private methodsAt(url: string): string[] {
    return METHODS.filter((method) => {
      // Null when there is none, which Fastify's types leave out.
      const route: unknown = this.adapter.getInstance().findRoute({ method, url });
      return route !== null;
    });
  }
}
