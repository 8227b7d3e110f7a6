import { type IncomingMessage, type Server, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { createWebSocketStream, type WebSocket, WebSocketServer } from 'ws';
import { Client, dial } from '@softmetal/client';
import {
  CONSOLE_PATH,
  type FleetRef,
  HTTP_API_PATH,
  MACHINE_PATH,
  SCREEN_PATH,
  SOCKET_PROTOCOL,
  TOKEN_PROTOCOL_PREFIX,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Access, bearerOf, type Caller } from '../access';
import { failureOf, HttpError } from '../api/errors';
import { LIMITS } from '../settings';
import { forwardLooks, introduce } from './rfb';

const PATH = new RegExp(
  `^${HTTP_API_PATH}${MACHINE_PATH.replace(/:\w+/g, '([\\w.-]+)')}/(console|screen)$`,
);
const PING_MS = 20_000;
/** RFC 6455 allows the reason in a close frame 123 bytes at most. */
const MAX_REASON_BYTES = 120;
const SERVER_ERROR = 1011;

function tokenOf({ headers }: IncomingMessage): string | undefined {
  const offered = headers['sec-websocket-protocol']?.split(/, */);
  const encoded = offered?.find((name) => name.startsWith(TOKEN_PROTOCOL_PREFIX));
  if (encoded === undefined) return bearerOf(headers);
  return Buffer.from(encoded.slice(TOKEN_PROTOCOL_PREFIX.length), 'base64url').toString();
}

/**
 * Java's client and `curl --http2` offer h2c on every request, and Node takes each for an upgrade. This
 * gives the server the request again, without the offer.
 */
function declineUpgrade(server: Server, request: IncomingMessage, head: Buffer): void {
  const { method = '', url = '', httpVersion, headersDistinct, socket } = request;
  const { upgrade, ...headers } = headersDistinct;
  const lines = Object.entries(headers).flatMap(([name, values = []]) =>
    values.map((value) => `${name}: ${value}\r\n`),
  );
  const text = `${method} ${url} HTTP/${httpVersion}\r\n${lines.join('')}\r\n`;
  socket.unshift(Buffer.concat([Buffer.from(text, 'latin1'), head]));
  server.emit(socket instanceof TLSSocket ? 'secureConnection' : 'connection', socket);
}

/**
 * Joins a WebSocket to a machine's serial port or screen. Each viewer has a connection of its own to the
 * machine's gateway, so a slow one backs up only that.
 */
@Injectable()
export class Consoles {
  private readonly sockets = new WebSocketServer({
    noServer: true,
    maxPayload: LIMITS.frameBytes,
    handleProtocols: (offered) => offered.has(SOCKET_PROTOCOL) && SOCKET_PROTOCOL,
  });

  constructor(
    { httpAdapter }: HttpAdapterHost,
    private readonly client: Client,
    private readonly access: Access,
  ) {
    const { server } = httpAdapter.getInstance<FastifyInstance>();
    server.on('upgrade', (request, socket, head) => {
      if (request.headers.upgrade?.toLowerCase() !== 'websocket')
        return declineUpgrade(server, request, head);
      socket.on('error', () => socket.destroy());
      try {
        this.upgrade(request, socket, head);
      } catch (error) {
        const { status, body } = failureOf(error);
        const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close`;
        socket.end(`${head}\r\nContent-Type: application/json\r\n\r\n${JSON.stringify(body)}`, () =>
          socket.destroy(),
        );
      }
    });
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.access.requireOwnSite(request.headers);
    const caller = this.access.identify(tokenOf(request));
    const [, namespace, name, kind] = PATH.exec(request.url ?? '') ?? [];
    if (namespace === undefined || name === undefined)
      throw new HttpError('NotFound', 'only a console or a screen is a WebSocket');
    socket.once(
      'close',
      this.access.openStream(caller, () => socket.destroy()),
    );
    this.sockets.handleUpgrade(request, socket, head, (webSocket) => {
      // A viewer that has vanished leaves the pings unacknowledged, which ends its connection.
      const pings = setInterval(() => webSocket.ping(), PING_MS);
      socket.once('close', () => clearInterval(pings));
      this.join(webSocket, { namespace, name }, { caller, isScreen: kind === 'screen' }).catch(
        (error: unknown) => {
          const reason = messageOf(error)
            .replace(/[^ -~]/g, ' ')
            .slice(0, MAX_REASON_BYTES);
          webSocket.close(SERVER_ERROR, reason);
          // The viewer's close frame may be queued behind messages that nothing reads any more.
          setTimeout(() => webSocket.terminate(), 1000).unref();
        },
      );
    });
  }

  private async join(
    webSocket: WebSocket,
    machine: FleetRef,
    { caller, isScreen }: { caller: Caller; isScreen: boolean },
  ): Promise<void> {
    const ended = new AbortController();
    const { signal } = ended;
    const viewer = createWebSocketStream(webSocket).on('error', () => webSocket.terminate());
    webSocket.once('close', () => ended.abort());

    const access = await this.client.call('machine.console', machine);
    const url = isScreen ? access.url.replace(CONSOLE_PATH, SCREEN_PATH) : access.url;
    const server = await dial({ ...access, url });
    server.on('error', () => server.destroy()).once('close', () => webSocket.close());
    if (signal.aborted) return void server.destroy();
    signal.addEventListener('abort', () => server.destroy());

    if (isScreen) {
      const { vncPassword = '' } = await this.client.call('machine.credentials', machine);
      await introduce({ server, viewer }, vncPassword, signal);
    }
    server.pipe(viewer);
    if (!caller.readOnly) viewer.pipe(server);
    else if (isScreen) await forwardLooks(viewer, server, signal);
    else viewer.resume();
  }
}
