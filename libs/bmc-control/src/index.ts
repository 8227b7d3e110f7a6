/**
 * A gateway's control socket, in the folder of its state. A connection carries one request and one
 * reply, each as JSON.
 */
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, open, rm } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import {
  bmcControl,
  type ControlName,
  type ControlReply,
  type ControlRequest,
  Failure,
  RequestError,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';

export const CONTROL_SOCKET = 'control.sock';

/** This is longer than the gateway waits for libvirt. */
const TIMEOUT_MS = 150_000;

export type ControlHandlers = {
  [N in ControlName]: (request: ControlRequest<N>) => Promise<ControlReply<N>>;
};

const Request = z.object({ name: z.string(), data: z.unknown() });
const Reply = z.object({ data: z.unknown().optional(), failure: Failure.optional() });

/** A socket's path holds only 107 bytes, so it is named through a descriptor of its folder. */
const socketIn = (descriptor: number): string => `/proc/self/fd/${descriptor}/${CONTROL_SOCKET}`;

/** Iterating over a socket would close it before the reply is sent. */
async function readJson(socket: Socket): Promise<unknown> {
  const chunks: Buffer[] = [];
  await once(
    socket.on('data', (chunk) => chunks.push(chunk)),
    'end',
  );
  return JSON.parse(Buffer.concat(chunks).toString());
}

export const hasControlSocket = (folder: string): boolean =>
  existsSync(join(folder, CONTROL_SOCKET));

export async function askGateway<N extends ControlName>(
  folder: string,
  name: N,
  data: ControlRequest<N>,
  signal?: AbortSignal,
): Promise<ControlReply<N>> {
  const exchange = async (): Promise<unknown> => {
    const directory = await open(folder, 'r');
    const socket = connect({ path: socketIn(directory.fd), signal });
    socket.setTimeout(TIMEOUT_MS, () => socket.destroy(new Error('timed out')));
    socket.end(JSON.stringify({ name, data }));
    return readJson(socket).finally(() => directory.close());
  };
  const reply = Reply.parse(
    await exchange().catch((error: unknown) => {
      const cause =
        error instanceof Error && 'code' in error ? String(error.code) : messageOf(error);
      throw new RequestError('Unavailable', `the gateway of ${folder} does not answer (${cause})`);
    }),
  );
  if (reply.failure) throw new RequestError(reply.failure.code, reply.failure.message);
  const schema: z.ZodType = bmcControl[name].reply;
  // TypeScript does not carry N through the lookup of the schema.
  return schema.parse(reply.data) as ControlReply<N>;
}

const isControlName = (name: string): name is ControlName => Object.hasOwn(bmcControl, name);

async function answer(socket: Socket, handlers: ControlHandlers): Promise<unknown> {
  const { name, data } = Request.parse(await readJson(socket));
  if (!isControlName(name)) throw new RequestError('Refused', `the gateway is too old for ${name}`);
  // Each name's schema gives what that name's handler takes.
  return handlers[name](bmcControl[name].request.parse(data) as never);
}

/** Only the folder's owner can connect. */
export async function serveControl(folder: string, handlers: ControlHandlers): Promise<Server> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const directory = await open(folder, 'r');
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const send = (reply: z.infer<typeof Reply>) => socket.end(JSON.stringify(reply));
    socket.on('error', () => socket.destroy());
    answer(socket, handlers).then(
      (data) => send({ data }),
      (error: unknown) => {
        const code = error instanceof RequestError ? error.code : 'Internal';
        send({ failure: { code, message: messageOf(error) } });
      },
    );
  });
  await rm(socketIn(directory.fd), { force: true });
  const mask = process.umask(0o077);
  server.listen(socketIn(directory.fd)).once('close', () => void directory.close());
  process.umask(mask);
  await once(server, 'listening');
  return server;
}
