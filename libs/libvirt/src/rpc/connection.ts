import { createConnection } from 'node:net';
import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import { LibvirtError, LibvirtUnavailableError } from '../errors';
import {
  encodeFrame,
  encodeHead,
  FrameReader,
  FrameStatus,
  FrameType,
  type Frame,
  type Header,
} from './frame';
import { type Caller, type Procedure, Program } from './procedure';
import { dialSsh, explainSsh, isSshUri } from './ssh';
import { LibvirtStream } from './stream';
import { daemonOf } from './uri';
import { decode, encode, int, optional, string, struct } from './xdr';

// The numbers of libvirt's src/rpc/virkeepaliveprotocol.x.
const KEEPALIVE_PROGRAM = 0x6b656570;
const PING = 1;
const PONG = 2;
const MAX_UNANSWERED_PINGS = 5;

const message = (procedure: number): Frame => ({
  program: KEEPALIVE_PROGRAM,
  version: 1,
  procedure,
  type: FrameType.message,
  serial: 0,
  status: FrameStatus.ok,
  payload: Buffer.alloc(0),
});

/** Notices a daemon that has hung, which a Unix socket by itself never reports. */
class Keepalive {
  readonly #timer: NodeJS.Timeout;
  readonly #send: (frame: Frame) => void;
  #unanswered = 0;

  constructor(intervalMs: number, send: (frame: Frame) => void, giveUp: (reason: string) => void) {
    this.#send = send;
    // This counts ticks and not time, so that a pause of our own process is not blamed on the
    // daemon.
    this.#timer = setInterval(() => {
      if (this.#unanswered++ < MAX_UNANSWERED_PINGS) send(message(PING));
      else giveUp(`it answered no ping for ${MAX_UNANSWERED_PINGS * intervalMs} ms`);
    }, intervalMs);
  }

  /** Any frame is a sign of life. */
  onFrame(frame: Frame): void {
    this.#unanswered = 0;
    if (frame.program === KEEPALIVE_PROGRAM && frame.procedure === PING) this.#send(message(PONG));
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}

// With five calls open (its default max_client_requests) libvirtd stops reading the socket, pings
// included, so five slow calls would look like a hang.
const MAX_OPEN_CALLS = 4;
const SLOW_DEADLINE_FACTOR = 4;

const remoteError = struct({ code: int, domain: int, message: optional(string) });

export interface ConnectionOptions {
  timeoutMs: number;
  keepaliveIntervalMs: number;
  /** A message that answers no call: an event. */
  onMessage: (procedure: number, payload: Buffer) => void;
}

/** The receiver of the frames that have one serial number. */
interface Route {
  receive(frame: Frame): void;
  release(error: LibvirtUnavailableError): void;
}

/** One socket to a daemon. It routes each frame to the call or the listener that it is for. */
export class Connection implements Caller {
  /** Resolves with the reason. */
  readonly closed: Promise<LibvirtUnavailableError>;
  readonly #socket: Duplex;
  readonly #keepalive: Keepalive;
  readonly #routes = new Map<number, Route>();
  readonly #limit = pLimit(MAX_OPEN_CALLS);
  #stream: Route | undefined;
  #nextSerial = 1;
  #failure: LibvirtUnavailableError | undefined;

  constructor(
    readonly path: string,
    private readonly options: ConnectionOptions,
  ) {
    const frames = new FrameReader();
    this.#socket = isSshUri(path) ? dialSsh(path) : createConnection({ path });
    this.#socket.on('data', (chunk: Buffer) => {
      try {
        for (const frame of frames.push(chunk)) this.#route(frame);
      } catch (error) {
        this.close(String(error), error);
      }
    });
    this.#socket.on('error', (error) => this.close(explain(error, path), error));
    this.closed = new Promise((resolve) => {
      this.#socket.on('close', () => resolve(this.close('the daemon closed the connection')));
    });
    this.#keepalive = new Keepalive(
      options.keepaliveIntervalMs,
      (frame) => this.#send(frame),
      (reason) => this.close(reason),
    );
  }

  async call<Args, Result>(procedure: Procedure<Args, Result>, args: Args): Promise<Result> {
    const payload = encode(procedure.args, args);
    const timeoutMs = this.options.timeoutMs * (procedure.slow ? SLOW_DEADLINE_FACTOR : 1);

    const reply = await new Promise<Frame>((resolve, reject) => {
      let expired = false;
      const deadline = setTimeout(() => {
        expired = true;
        const reason = `${procedure.name} got no answer in ${timeoutMs} ms`;
        reject(new LibvirtUnavailableError(this.path, reason));
      }, timeoutMs);
      if (procedure.endless) clearTimeout(deadline);

      void this.#limit(async () => {
        // A call that has timed out is never sent. Once sent, a call holds its slot until it is
        // answered.
        if (!expired) await this.#exchange(procedure, payload).then(resolve, reject);
        clearTimeout(deadline);
      });
    });

    if (reply.status === FrameStatus.ok) return decode(procedure.result, reply.payload);
    throw errorOf(procedure.name, reply);
  }

  /** Gives the connection over to one stream, which closes it in the end. */
  async openStream<Args>(procedure: Procedure<Args, void>, args: Args): Promise<Duplex> {
    const serial = this.#nextSerial;
    const header = { program: Program.remote, version: 1, procedure: procedure.number, serial };
    const stream = new LibvirtStream({
      send: (status, parts, done) =>
        this.#sendParts({ ...header, type: FrameType.stream, status }, parts, done),
      pause: () => this.#socket.pause(),
      resume: () => this.#socket.resume(),
      close: () => this.close('the stream has ended'),
    });
    // The stream can fail before its caller listens, and the caller then finds it destroyed.
    stream.on('error', () => undefined);
    // The first data can come in one read with the reply.
    this.#stream = {
      receive: (frame) => {
        if (frame.status === FrameStatus.error) stream.destroy(errorOf(procedure.name, frame));
        else stream.receive(frame);
      },
      release: (error) => stream.destroy(error),
    };
    await this.call(procedure, args);
    // Pings would wait behind data that is held back on purpose.
    this.#keepalive.stop();
    return stream;
  }

  /** Fails every waiting call. Only the first reason is kept. */
  close(reason: string, cause?: unknown): LibvirtUnavailableError {
    const failure = (this.#failure ??= new LibvirtUnavailableError(this.path, reason, { cause }));
    this.#keepalive.stop();
    this.#socket.destroy();
    for (const route of this.#routes.values()) route.release(failure);
    this.#routes.clear();
    this.#stream?.release(failure);
    return failure;
  }

  #exchange(
    { program = Program.remote, number: procedure }: { program?: number; number: number },
    payload: Buffer,
  ): Promise<Frame> {
    if (this.#failure) return Promise.reject(this.#failure);
    const serial = this.#nextSerial++ >>> 0;
    return new Promise((resolve, reject) => {
      this.#routes.set(serial, {
        receive: (frame) => {
          this.#routes.delete(serial);
          resolve(frame);
        },
        release: reject,
      });
      this.#send({
        program,
        version: 1,
        procedure,
        type: FrameType.call,
        serial,
        status: FrameStatus.ok,
        payload,
      });
    });
  }

  #send(frame: Frame): void {
    this.#socket.write(encodeFrame(frame));
  }

  /** One frame in one write, without a copy of its payload. */
  #sendParts(header: Header, parts: Buffer[], done?: () => void): void {
    const payloadBytes = parts.reduce((sum, { length }) => sum + length, 0);
    const buffers = [encodeHead(header, payloadBytes), ...parts];
    this.#socket.cork();
    buffers.forEach((buffer, index) =>
      this.#socket.write(buffer, index === parts.length ? () => done?.() : undefined),
    );
    this.#socket.uncork();
  }

  #route(frame: Frame): void {
    this.#keepalive.onFrame(frame);
    if (frame.program !== Program.remote && frame.program !== Program.qemu) return;
    if (frame.type === FrameType.message) this.options.onMessage(frame.procedure, frame.payload);
    else if (frame.type === FrameType.stream) this.#stream?.receive(frame);
    else this.#routes.get(frame.serial)?.receive(frame);
  }
}

function errorOf(procedure: string, { payload }: Frame): LibvirtError {
  const { code, message } = decode(remoteError, payload);
  return new LibvirtError(code, message ?? `${procedure} failed with libvirt error ${code}`);
}

function explain(error: NodeJS.ErrnoException, socket: string): string {
  if (isSshUri(socket)) return explainSsh(error);
  switch (error.code) {
    case 'ENOENT':
      return `there is no such socket (is ${daemonOf(socket)} running?)`;
    case 'ECONNREFUSED':
      return `nothing listens on the socket (is ${daemonOf(socket)} running?)`;
    case 'EACCES':
      return 'permission denied (run as root, or join the libvirt group)';
    default:
      return error.message;
  }
}
