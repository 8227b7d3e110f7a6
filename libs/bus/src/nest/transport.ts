import { Logger } from '@nestjs/common';
import { type CustomTransportStrategy, Server } from '@nestjs/microservices';
import type { JsMsg, Msg, Subscription } from 'nats';
import { isObservable, lastValueFrom } from 'rxjs';
import { type CloudEvent, type Failure, RequestError, subjectToken } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import type { Bus } from '../bus';
import { DurableConsumer } from '../durable-consumer';
import { decode, encode, senderOf } from '../envelope';
import { isJetStreamError, isOutage, JetStreamCode } from '../errors';
import type { Inbox } from '../streams';

/** What `@Ctx()` gives a handler. An empty request has no event. */
export interface Delivery {
  subject: string;
  event: CloudEvent | undefined;
  /**
   * This is set for a stored message. It throws if another replica has handled later messages while
   * this one was paused.
   */
  requireCurrent?: () => Promise<void>;
}

class OvertakenError extends Error {}

export interface Rejection {
  command: { subject: string; id?: string; source?: string };
  /** This ID is the same for each delivery of the message. */
  messageId: string;
  failure: Failure;
}

export interface TransportOptions {
  /** Feeds the @EventPattern handlers. */
  inbox: Inbox;
  /** Called for each message that can never succeed, before it is dropped. */
  onRejected: (rejection: Rejection) => Promise<void> | void;
  /** What "*" stands for in this process's patterns. */
  host?: string;
}

/**
 * A Nest transport whose patterns are subjects and whose wire format is CloudEvents.
 *
 * - `@MessagePattern` answers requests. Replicas share them.
 * - `@EventPattern` takes stored messages, at least once. A handler that throws a RequestError
 *   rejects its message; any other error has it delivered again.
 */
export class JetStreamTransport extends Server implements CustomTransportStrategy {
  protected override readonly logger = new Logger('bus');

  private readonly limiter = new RequestLimiter();
  private readonly patterns = new Map<string, string>();
  private readonly subscriptions: Subscription[] = [];
  private consumer: DurableConsumer | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly options: TransportOptions,
  ) {
    super();
  }

  listen(ready: () => void): void {
    const { host, inbox } = this.options;
    for (const [pattern, handler] of this.getHandlers()) {
      const subject = host === undefined ? pattern : pattern.replace('*', subjectToken(host));
      this.patterns.set(subject, pattern);
      if (handler.isEventHandler) continue;
      const subscription = this.bus.connection.subscribe(subject, {
        queue: 'softmetal',
        callback: (error, request) => {
          if (error) this.logger.error(`cannot listen on ${subject}: ${error.message}`);
          else void this.answer(request);
        },
      });
      this.subscriptions.push(subscription);
    }
    const warn = (message: string): void => this.logger.warn(message);
    this.consumer = new DurableConsumer(this.bus, inbox, (message) => this.take(message), warn);
    // After a round trip, the server knows of the subscriptions. If the connection is lost instead, the
    // client subscribes again when it is back. Nest would take an argument of `ready` for a failure.
    const done = (): void => ready();
    this.bus.connection.flush().then(done, done);
  }

  async close(): Promise<void> {
    for (const subscription of this.subscriptions) subscription.unsubscribe();
    await this.consumer?.stop();
  }

  on(): never {
    throw new Error('JetStreamTransport has no events of its own: use Bus.onReconnect');
  }

  unwrap(): never {
    throw new Error('JetStreamTransport hides its client: inject Bus');
  }

  private async answer(request: Msg): Promise<void> {
    const { source, connection } = this.bus;
    // NATS lets a sender name any subject for the reply, and we may write where the sender may not.
    if (request.reply && !request.reply.startsWith('_INBOX') && !request.reply.startsWith('_R_.'))
      return;
    try {
      const reply = await this.limiter.run(() => {
        // A list needs no arguments, so an empty request will do.
        const event = request.data.length > 0 ? decode(request.data) : undefined;
        return this.dispatch({ subject: request.subject, event });
      });
      request.respond(encode(source, 'reply', reply));
    } catch (error) {
      const failure = failureOf(error);
      if (failure.interrupted) this.logger.warn(`${request.subject}: ${failure.message}`);
      else if (!(error instanceof RequestError)) this.logger.error(error);
      if (!connection.isClosed()) request.respond(encode(source, 'error', failure));
    }
  }

  private async take({ subject, data, info }: JsMsg): Promise<void> {
    const requireCurrent = async (): Promise<void> => {
      const { delivered } = await this.bus.manager.consumers.info(info.stream, info.consumer);
      if (delivered.stream_seq > info.streamSequence)
        throw new OvertakenError('another replica has handled it, and later ones');
    };
    try {
      await this.dispatch({ subject, event: decode(data), requireCurrent });
    } catch (error) {
      if (error instanceof OvertakenError) {
        this.logger.warn(`dropped ${subject}: ${error.message}`);
        return;
      }
      if (!(error instanceof RequestError)) throw error;
      const messageId = `${info.streamSequence}-${info.timestampNanos}`;
      await this.options.onRejected({
        command: { subject, ...senderOf(data) },
        messageId,
        failure: failureOf(error),
      });
    }
  }

  /**
   * This avoids Server.handleEvent(), which swallows the handler's error, so the message would be
   * acknowledged.
   */
  private async dispatch(delivery: Delivery): Promise<unknown> {
    const { subject, event } = delivery;
    const handler = this.getHandlerByPattern(this.patterns.get(subject) ?? subject);
    if (!handler) throw new RequestError('Invalid', `nothing takes messages on ${subject}`);
    const result: unknown = await handler(event?.data ?? {}, delivery);
    return isObservable(result) ? lastValueFrom(result, { defaultValue: undefined }) : result;
  }
}

/** An error's message may quote its input, and still has to fit in one NATS message. */
const MAX_MESSAGE_LENGTH = 100_000;

function failureOf(error: unknown): Failure {
  // The scheduler makes the streams again when NATS comes back without them.
  if (isOutage(error) || isJetStreamError(error, JetStreamCode.streamNotFound)) {
    const message = `JetStream is not available to the scheduler (${messageOf(error)})`;
    return { code: 'Unavailable', message, interrupted: true };
  }
  if (!(error instanceof RequestError)) return { code: 'Internal', message: messageOf(error) };
  return {
    code: error.code,
    message: error.message.slice(0, MAX_MESSAGE_LENGTH),
    refused: error.refused,
  };
}

export const MAX_REQUESTS_PER_SECOND = 1000;
export const MAX_OPEN_REQUESTS = 256;

/** Refuses a flood at once, so that it neither fills memory nor leaves others waiting behind it. */
export class RequestLimiter {
  private open = 0;
  private second = 0;
  private inSecond = 0;

  async run<T>(work: () => Promise<T>): Promise<T> {
    const second = Math.floor(performance.now() / 1000);
    this.inSecond = second === this.second ? this.inSecond + 1 : 1;
    this.second = second;
    if (this.inSecond > MAX_REQUESTS_PER_SECOND || this.open >= MAX_OPEN_REQUESTS) {
      const limits = `${MAX_REQUESTS_PER_SECOND} a second, and ${MAX_OPEN_REQUESTS} at once`;
      throw new RequestError('Unavailable', `too many requests: the limits are ${limits}`);
    }
    this.open++;
    try {
      return await work();
    } finally {
      this.open--;
    }
  }
}
