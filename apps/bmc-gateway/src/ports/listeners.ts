import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, isIPv6, type Socket } from 'node:net';
import type { Peer } from '../ipmi/rmcp';

export interface Address {
  host: string;
  port: number;
}

/** Frees a port. */
export type Close = () => void;

type OnError = (error: unknown) => void;

/** Closing also ends the connections that came in by this port. */
export async function listenTcp(
  { maxConnections = Infinity, ...address }: Address & { maxConnections?: number },
  accept: (socket: Socket) => void,
  onError: OnError,
): Promise<Close> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    accept(socket);
  });
  server.maxConnections = maxConnections;
  await once(server.listen(address), 'listening');
  server.on('error', onError);
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}

export async function listenUdp(
  { host, port }: Address,
  answer: (datagram: Buffer, peer: Peer) => Promise<Buffer | undefined>,
  onError: OnError,
): Promise<Close> {
  const socket = createSocket(isIPv6(host) ? 'udp6' : 'udp4');
  try {
    await once(socket.bind(port, host), 'listening');
  } catch (error) {
    socket.close();
    throw error;
  }
  let open = true;
  socket.on('error', onError).on('message', (datagram, { address, port }) => {
    const send = (reply: Buffer | undefined) => {
      if (reply && open && port !== 0) socket.send(reply, port, address);
    };
    answer(datagram, { address, port, send }).then(send).catch(onError);
  });
  return () => {
    open = false;
    socket.close();
  };
}
