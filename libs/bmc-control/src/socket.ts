import { once } from 'node:events';
import { mkdir, open, rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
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

const Request = z.object({ name: z.string(), data: z.unknown() });
const Answer = z.object({ data: z.unknown().optional(), failure: Failure.optional() });

/** Iterating over a socket would close it before the reply is sent. */
async function readJson(socket: Socket): Promise<unknown> {
  const chunks: Buffer[] = [];
  await once(
    socket.on('data', (chunk) => chunks.push(chunk)),
    'end',
  );
  return JSON.parse(Buffer.concat(chunks).toString());
}

/** A Unix socket in a state folder. A connection carries one request and one reply, each as JSON. */
export class ControlSocket<T extends Table> {
  constructor(
    readonly fileName: string,
    private readonly who: string,
    private readonly table: T,
  ) {}

  async ask<N extends keyof T>(
    folder: string,
    name: N,
    data: z.output<T[N]['request']>,
    signal?: AbortSignal,
  ): Promise<Reply<T, N>> {
    const exchange = async (): Promise<unknown> => {
      const directory = await open(folder, 'r');
      const socket = connect({ path: socketPath(folder, directory.fd, this.fileName), signal });
      socket.setTimeout(TIMEOUT_MS, () => socket.destroy(new Error('timed out')));
      socket.end(JSON.stringify({ name, data }));
      return readJson(socket).finally(() => directory.close());
    };
    const answer = Answer.parse(
      await exchange().catch((error: unknown) => {
        const cause =
          error instanceof Error && 'code' in error ? String(error.code) : messageOf(error);
        throw new RequestError(
          'Unavailable',
          `${this.who} of ${folder} does not answer (${cause})`,
        );
      }),
    );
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
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      const send = (answer: z.infer<typeof Answer>) => socket.end(JSON.stringify(answer));
      callers.add(socket);
      socket.on('error', () => socket.destroy()).on('close', () => callers.delete(socket));
      this.answer(socket, handlers).then(
        (data) => send({ data }),
        (error: unknown) => {
          const code = error instanceof RequestError ? error.code : 'Internal';
          send({ failure: { code, message: messageOf(error) } });
        },
      );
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

  private async answer(socket: Socket, handlers: Handlers<T>): Promise<unknown> {
    const { name, data } = Request.parse(await readJson(socket));
    const schemas = Object.hasOwn(this.table, name) ? this.table[name] : undefined;
    if (!schemas) throw new RequestError('Refused', `${this.who} is too old for ${name}`);
    // Each name's schema gives what that name's handler takes.
    return handlers[name]?.(schemas.request.parse(data) as never);
  }
}
