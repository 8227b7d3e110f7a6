import { setTimeout as sleep } from 'node:timers/promises';
import {
  connect,
  ErrorCode,
  Events,
  type JetStreamManager,
  type NatsConnection,
  NatsError,
} from 'nats';
import type * as z from 'zod';
import {
  type Announcement,
  api,
  type ApiInput,
  type ApiName,
  type ApiReply,
  eventType,
  Failure,
  RequestError,
  subjects,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import { decode, encode } from './envelope';
import { isJetStreamUnready } from './errors';
import { ensureStreams } from './streams';
import { parseNatsUrl } from './url';

export interface BusOptions {
  url: string;
  /** The CloudEvents source of what this process sends, and its name in NATS's monitoring. */
  source: string;
  /** A service waits for NATS to come up; a command fails at once. */
  waitForServer?: boolean;
  /** How many servers hold each stream that `ensureStreams` creates. */
  streamReplicas?: number;
}

const REQUEST_TIMEOUT_MS = 60_000;

/** One process's connection to NATS. Once made, it reconnects for ever. */
export class Bus {
  private readonly reconnectListeners = new Set<() => void>();

  private connected = true;

  private constructor(
    readonly connection: NatsConnection,
    readonly manager: JetStreamManager,
    readonly source: string,
    private readonly streamReplicas: number,
  ) {
    void this.watchStatus();
  }

  static async connect({
    url,
    source,
    waitForServer = false,
    streamReplicas = 1,
  }: BusOptions): Promise<Bus> {
    const options = parseNatsUrl(url);
    const connection = await connect({
      ...options,
      name: source,
      timeout: 5000,
      waitOnFirstConnect: waitForServer,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      pingInterval: 10_000,
      // Otherwise each request captures two stacks, in case it fails.
      noAsyncTraces: true,
    }).catch((error: unknown) => {
      const servers = options.servers.join(', ');
      throw new RequestError('Unavailable', `cannot reach NATS at ${servers}: ${messageOf(error)}`);
    });
    const manager = await connection.jetstreamManager({ checkAPI: false });
    return new Bus(connection, manager, source, streamReplicas);
  }

  /** Returns a function that removes the listener. */
  onReconnect(listener: () => void): () => void {
    this.reconnectListeners.add(listener);
    return () => this.reconnectListeners.delete(listener);
  }

  readonly outage = (): string | undefined =>
    this.connected ? undefined : 'NATS cannot be reached';

  ensureStreams(): Promise<void> {
    return ensureStreams(this.manager, this.streamReplicas);
  }

  /** For a start-up: a cluster takes connections some time before it can make a stream. */
  async waitForStreams(warn: (message: string) => void): Promise<void> {
    for (;;) {
      try {
        await this.ensureStreams();
        return;
      } catch (error) {
        if (!isJetStreamUnready(error)) throw error;
        warn(`cannot create the streams yet: ${messageOf(error)}`);
        await sleep(1000);
      }
    }
  }

  /** Asks the scheduler. */
  async call<N extends ApiName>(name: N, data: ApiInput<N>): Promise<ApiReply<N>> {
    const reply: z.ZodType = api[name].reply;
    const to = { subject: subjects.api(name), name, who: 'the scheduler' };
    // TypeScript does not carry N through the look-up of the schema.
    return (await this.request(to, data, reply)) as ApiReply<N>;
  }

  /** A failure that the other side answers with is thrown here as a RequestError. */
  async request<T>(
    to: { subject: string; name: string; who: string; timeoutMs?: number },
    data: unknown,
    reply: z.ZodType<T>,
  ): Promise<T> {
    const timeout = to.timeoutMs ?? REQUEST_TIMEOUT_MS;
    const message = await this.connection
      .request(to.subject, encode(this.source, to.name, data), { timeout })
      .catch((error: unknown) => {
        throw requestFailure(error, to.who);
      });
    const event = decode(message.data);
    if (event.type !== eventType('error')) return reply.parse(event.data);
    const failure = Failure.parse(event.data);
    throw new RequestError(failure.code, failure.message, failure.refused);
  }

  /** Resolves, once a stream has stored the message, to its sequence number there. */
  async store(
    subject: string,
    name: string,
    data: unknown,
    lastSequence?: number,
  ): Promise<number> {
    const ack = await this.connection
      .jetstream()
      .publish(subject, encode(this.source, name, data), { expect: { lastSequence } });
    return ack.seq;
  }

  /** Tells other systems. NATS drops a repeat that comes within two minutes. */
  async emit({ name, id, data }: Announcement): Promise<void> {
    const event = encode(this.source, name, data, id);
    await this.connection.jetstream().publish(subjects.event(name), event, { msgID: id });
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async watchStatus(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) this.connected = false;
      if (type !== Events.Reconnect) continue;
      this.connected = true;
      for (const listener of this.reconnectListeners) listener();
    }
  }
}

function requestFailure(error: unknown, who: string): RequestError {
  const failed = (code: string): boolean => error instanceof NatsError && error.code === code;
  if (failed(ErrorCode.MaxPayloadExceeded)) {
    return new RequestError('Invalid', 'the request is larger than NATS allows a message to be');
  }
  const cause = failed(ErrorCode.NoResponders)
    ? 'is not running'
    : `did not answer (${messageOf(error)})`;
  return new RequestError('Unavailable', `${who} ${cause}`);
}
