/** A socket in the state folder: while `up` listens on it, no second one starts there. */
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { hasCode, messageOf } from '@softmetal/errors';
import { socketPath } from '@softmetal/state-folder';

const SOCKET = 'up.sock';
const RELOAD = 'reload\n';
const DONE = 'done\n';

async function dial(stateDir: string): Promise<Socket | undefined> {
  if (!existsSync(stateDir)) return undefined;
  const descriptor = openSync(stateDir, 'r');
  const socket = connect(socketPath(stateDir, descriptor, SOCKET));
  try {
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    if (hasCode(error, 'ENOENT') || hasCode(error, 'ECONNREFUSED')) return undefined;
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

export async function isRunning(stateDir: string): Promise<boolean> {
  const socket = await dial(stateDir);
  socket?.destroy();
  return socket !== undefined;
}

/** Resolves once `up` has stopped its services. False if none was running. */
export async function requestStop(stateDir: string): Promise<boolean> {
  const socket = await dial(stateDir);
  if (!socket) return false;
  socket.resume().write('stop\n');
  await new Promise((resolve) => socket.on('close', resolve).on('error', resolve));
  return true;
}

/**
 * Resolves once NATS has loaded the credentials in the folder. It returns false if `up` is not
 * running.
 */
export async function requestReload(stateDir: string): Promise<boolean> {
  const socket = await dial(stateDir);
  if (!socket) return false;
  socket.write(RELOAD);
  const answer = await text(socket);
  if (answer !== DONE) throw new Error(answer || 'softmetal stopped before NATS had reloaded');
  return true;
}

/** Locks the state folder by listening on its socket. Returns a function that releases it. */
export async function claim(
  stateDir: string,
  on: { stop: () => void; reload: () => Promise<void> },
): Promise<() => void> {
  if (await isRunning(stateDir)) throw new Error(`softmetal is already running in ${stateDir}`);
  const path = socketPath(stateDir, openSync(stateDir, 'r'), SOCKET);
  await rm(path, { force: true });
  const callers = new Set<Socket>();
  const server = createServer((socket) => {
    callers.add(socket);
    socket.on('error', () => socket.destroy());
    socket.on('data', (request) => {
      if (request.toString() !== RELOAD) return on.stop();
      on.reload().then(
        () => socket.end(DONE),
        (error: unknown) => socket.end(messageOf(error)),
      );
    });
    socket.on('close', () => callers.delete(socket));
  });
  await once(server.listen(path), 'listening');
  return () => {
    server.close();
    for (const socket of callers) socket.destroy();
  };
}
