/** The socket of a standalone gateway. While one listens on it, no second one starts there. */
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { hasCode } from '@softmetal/errors';
import { socketPath } from '@softmetal/state-folder';
import type { StandaloneFolder } from './folder';

/** `sync` makes the ports match the records. `yield` ends a gateway that `vbmc start` began. */
const Request = z.enum(['status', 'sync', 'yield']);
type Request = z.infer<typeof Request>;

const GatewayStatus = z.object({
  pid: z.int(),
  libvirtUri: z.string(),
  background: z.boolean(),
  /** The started BMCs. One with no failure is listening. */
  bmcs: z.array(z.object({ name: z.string(), failure: z.string().optional() })),
});
export type GatewayStatus = z.infer<typeof GatewayStatus>;

const Reply = z.union([GatewayStatus, z.object({ error: z.string() })]);

export type OnRequest = (request: Request, reply: (reply: z.infer<typeof Reply>) => void) => void;

const SOCKET = 'gateway.sock';
const REPLY_TIMEOUT_MS = 150_000;
const NOBODY_THERE = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'];

/** Returns undefined if no gateway runs, or if it ended without an answer. */
export async function ask(
  { path }: StandaloneFolder,
  request: Request,
): Promise<GatewayStatus | undefined> {
  if (!existsSync(path)) return undefined;
  const descriptor = openSync(path, 'r');
  const socket = connect(socketPath(path, descriptor, SOCKET)).setTimeout(REPLY_TIMEOUT_MS, () =>
    socket.destroy(new Error(`the gateway of ${path} does not answer`)),
  );
  try {
    socket.write(request);
    const answer = await text(socket);
    if (answer === '') return undefined;
    const reply = Reply.parse(JSON.parse(answer));
    if ('error' in reply) throw new Error(reply.error);
    return reply;
  } catch (error) {
    if (NOBODY_THERE.some((code) => hasCode(error, code))) return undefined;
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

async function isAnswered(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    if (NOBODY_THERE.some((code) => hasCode(error, code))) return false;
    throw error;
  } finally {
    socket.destroy();
  }
}

/** Returns undefined if another gateway already uses the folder. */
export async function listenForRequests(
  folder: StandaloneFolder,
  onRequest: OnRequest,
): Promise<Server | undefined> {
  const accept = (socket: Socket): void => {
    socket.on('error', () => socket.destroy());
    socket.once('data', (data) => {
      const request = Request.safeParse(data.toString()).data;
      if (request) onRequest(request, (reply) => socket.end(JSON.stringify(reply)));
      else socket.destroy();
    });
  };
  await mkdir(folder.path, { recursive: true, mode: 0o700 });
  const descriptor = openSync(folder.path, 'r');
  const path = socketPath(folder.path, descriptor, SOCKET);
  for (;;) {
    const server = createServer(accept);
    try {
      await once(server.listen(path), 'listening');
      return server;
    } catch (error) {
      if (!hasCode(error, 'EADDRINUSE')) throw error;
    }
    if (await isAnswered(path)) {
      closeSync(descriptor);
      return undefined;
    }
    // The socket was left by a gateway that was killed.
    await rm(path, { force: true });
  }
}
