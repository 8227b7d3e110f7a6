import { request } from 'node:https';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { type ApiReply, CLUSTER_SERVER_NAME, CONSOLE_PROTOCOL } from '@softmetal/contracts';

const ANSWER_TIMEOUT_MS = 15_000;
const KEEPALIVE_MS = 30_000;

/** Opens a byte stream to a machine's serial port or screen. */
export function dial({ url, token, ca }: ApiReply<'machine.console'>): Promise<Duplex> {
  const tls = { ca, servername: CLUSTER_SERVER_NAME, ALPNProtocols: [CONSOLE_PROTOCOL] };
  const headers = { connection: 'Upgrade', upgrade: CONSOLE_PROTOCOL, 'x-auth-token': token };
  return new Promise((resolve, reject) => {
    const fail = (cause: string): void =>
      reject(new Error(`cannot open the console at ${new URL(url).host}: ${cause}`));
    const upgrade = request(url, { ...tls, headers, agent: false, timeout: ANSWER_TIMEOUT_MS })
      .on('upgrade', (_response, socket, head) => {
        socket.setTimeout(0).setNoDelay().setKeepAlive(true, KEEPALIVE_MS).unshift(head);
        resolve(socket);
      })
      .on('response', (response) => void text(response).then(fail, reject))
      .on('timeout', () => upgrade.destroy(new Error('no answer')))
      .on('error', ({ message }) => fail(message));
    upgrade.end();
  });
}
