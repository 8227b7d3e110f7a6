import { once } from 'node:events';
import { mkdir, open, rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import * as z from 'zod';
import { Failure, RequestError } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { socketPath } from '@softmetal/state-folder';

/** This is longer than the gateway waits for libvirt. */
const TIMEOUT_MS = 150_000;

type Table = Record<string, { request: z.ZodType; reply: z.ZodType }>;
type Reply<T extends Table, N extends keyof T> = z.output<T[N]['reply']>;

export type Handlers<T extends Table> = {
  [N in keyof T]: (request: z.output<T[N]['request']>) => Reply<T, N> | Promise<Reply<T, N>>;
};

const Request = z.object({ id: z.int(), name: z.string(), data: z.unknown() });
const Answer = z.object({ id: z.int(), data: z.unknown().optional(), failure: Failure.optional() });
type Answer = z.infer<typeof Answer>;

/** A line that the schema refuses ends the connection. */
function onMessage<T>(socket: Socket, schema: z.ZodType<T>, take: (message: T) => void): void {
  createInterface({ input: socket })
    .on('error', () => socket.destroy())
    .on('line', (line) => {
      try {
        take(schema.parse(JSON.parse(line)));
      } catch {
        socket.destroy();
      }
    });
}

/** The messages of one turn of the event loop share a write. */
function send(socket: Socket, message: object): void {
  if (!socket.writableCorked) {
    socket.cork();
    setImmediate(() => socket.uncork());
  }
  socket.write(`${JSON.stringify(message)}\n`);
}

/** One client's connection. It keeps the process alive only while a request is open. */
class Connection {
  readonly #open = new Map<number, (answer: Answer | Error) => void>();
  #lastId = 0;

  constructor(private readonly socket: Socket) {
    onMessage(socket, Answer, (answer) => this.#open.get(answer.id)?.(answer));
    socket.on('close', () => {
      for (const end of this.#open.values()) end(new Error('it has closed the connection'));
    });
  }

  exchange(request: object): Promise<Answer> {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      const end = (answer: Answer | Error): void => {
        clearTimeout(timer);
        this.#open.delete(id);
        if (answer instanceof Error) reject(answer);
        else resolve(answer);
      };
      const timer = setTimeout(() => end(new Error('timed out')), TIMEOUT_MS);
      this.#open.set(id, end);
      if (this.socket.destroyed) end(new Error('it has closed the connection'));
      else send(this.socket, { id, ...request });
    });
  }
}

/** A Unix socket in a state folder. Each request and each reply is a line of JSON, with an ID. */
export class ControlSocket<T extends Table> {
  /** By folder. */
  readonly #connections = new Map<string, Promise<Connection>>();

  constructor(
    readonly fileName: string,
    private readonly who: string,
    private readonly table: T,
  ) {}

  async ask<N extends keyof T>(
    folder: string,
    name: N,
    data: z.output<T[N]['request']>,
  ): Promise<Reply<T, N>> {
    const answer = await this.#connect(folder)
      .then((connection) => connection.exchange({ name, data }))
      .catch((error: unknown) => {
        const cause =
          error instanceof Error && 'code' in error ? String(error.code) : messageOf(error);
        const message = `${this.who} of ${folder} does not answer (${cause})`;
        throw new RequestError('Unavailable', message);
      });
    if (answer.failure) throw new RequestError(answer.failure.code, answer.failure.message);
    // TypeScript does not carry N through the lookup of the schema.
    return this.table[name]?.reply.parse(answer.data) as Reply<T, N>;
  }

  /** Only the folder's owner can connect. Returns a function that stops the server and its connections. */
  async serve(folder: string, handlers: Handlers<T>): Promise<() => void> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const directory = await open(folder, 'r');
    const path = socketPath(folder, directory.fd, this.fileName);
    const callers = new Set<Socket>();
    const server = createServer((socket) => {
      callers.add(socket);
      socket.on('error', () => socket.destroy()).on('close', () => callers.delete(socket));
      onMessage(socket, Request, ({ id, name, data }) => {
        this.#answer(name, data, handlers).then(
          (reply) => send(socket, { id, data: reply }),
          (error: unknown) => {
            const code = error instanceof RequestError ? error.code : 'Internal';
            send(socket, { id, failure: { code, message: messageOf(error) } });
          },
        );
      });
    });
    await rm(path, { force: true });
    const mask = process.umask(0o077);
    server.listen(path).once('close', () => void directory.close());
    process.umask(mask);
    await once(server, 'listening');
    return () => {
      server.close();
      for (const socket of callers) socket.destroy();
    };
  }

  async #answer(name: string, data: unknown, handlers: Handlers<T>): Promise<unknown> {
    const schemas = Object.hasOwn(this.table, name) ? this.table[name] : undefined;
    if (!schemas) throw new RequestError('Refused', `${this.who} is too old for ${name}`);
    // Each name's schema gives what that name's handler takes.
    return await handlers[name]?.(schemas.request.parse(data) as never);
  }

  #connect(folder: string): Promise<Connection> {
    const forget = (): void => void this.#connections.delete(folder);
    const dial = async (): Promise<Connection> => {
      const directory = await open(folder, 'r');
      const socket = connect(socketPath(folder, directory.fd, this.fileName));
      socket.on('error', () => socket.destroy());
      await once(socket, 'connect').finally(() => void directory.close());
      return new Connection(socket.unref().once('close', forget));
    };
    const known = this.#connections.get(folder);
    if (known) return known;
    const connection = dial();
    this.#connections.set(folder, connection);
    connection.catch(forget);
    return connection;
  }
}
