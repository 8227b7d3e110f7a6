import { createServer, type IncomingMessage, type Server, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { CONSOLE_PATH, CONSOLE_PROTOCOL, SCREEN_PATH } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import type { Bmc } from '../bmc';

/** A viewer that falls this far behind is dropped, since the guest cannot be made to wait. */
const MAX_BACKLOG_BYTES = 1024 * 1024;
const KEEPALIVE_MS = 30_000;
const REQUEST_TIMEOUT_MS = 10_000;

function refuse(socket: Socket, status: number, cause: string): void {
  socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n${cause}`);
  socket.destroySoon();
}

function accept(socket: Socket): void {
  socket.write(
    `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${CONSOLE_PROTOCOL}\r\n\r\n`,
  );
}

/** QEMU sends each viewer only as much as that one takes, so nothing piles up here. */
async function attachScreen(bmc: Bmc, socket: Socket): Promise<void> {
  const screen = await bmc.openScreen();
  accept(socket.setKeepAlive(true, KEEPALIVE_MS));
  pipeline(socket, screen, socket, () => socket.destroy());
}

function attach(bmc: Bmc, socket: Socket): void {
  accept(socket);
  const viewer = bmc.console.attach((bytes) => {
    if (socket.writableLength > MAX_BACKLOG_BYTES) socket.destroy();
    else if (socket.writable) socket.write(bytes);
  });
  const leave = (): void => socket.destroySoon();
  bmc.once('retired', leave);
  socket
    .setKeepAlive(true, KEEPALIVE_MS)
    .on('data', (bytes) => viewer.write(bytes))
    .once('end', leave)
    .once('close', () => {
      bmc.off('retired', leave);
      viewer.close();
    });
}

/**
 * Serves serial ports and screens. It is not Redfish's HTTP server, because Node gives a server that
 * takes upgrades every request with an Upgrade header, and some clients offer h2c on each one.
 */
export function consoleServer(find: (socket: Socket, uuid: string) => Bmc | undefined): Server {
  const limits = { headersTimeout: REQUEST_TIMEOUT_MS, requestTimeout: REQUEST_TIMEOUT_MS };
  const server = createServer(limits, (_request, response) => {
    response.writeHead(426, { Upgrade: CONSOLE_PROTOCOL, Connection: 'close' }).end();
  });
  server.on('upgrade', ({ url = '', headers, socket }: IncomingMessage, _socket, head: Buffer) => {
    socket.on('error', () => socket.destroy());
    const path = [CONSOLE_PATH, SCREEN_PATH].find((each) => url.startsWith(each));
    if (headers.upgrade !== CONSOLE_PROTOCOL || path === undefined) {
      refuse(socket, 400, 'this is not a request for a console');
      return;
    }
    const bmc = find(socket, url.slice(path.length));
    if (!bmc?.acceptsOperatorToken(String(headers['x-auth-token']))) {
      refuse(socket, 401, 'no machine here takes this token');
      return;
    }
    socket.unshift(head);
    if (path === CONSOLE_PATH) attach(bmc, socket);
    else attachScreen(bmc, socket).catch((error: unknown) => refuse(socket, 409, messageOf(error)));
  });
  return server;
}
