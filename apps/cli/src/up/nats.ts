import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Bus } from '@softmetal/bus';
import { urlHost } from '@softmetal/contracts';
import { hasCode, natsUrlPath, readIfPresent, writeDurably } from '@softmetal/process';
import { Deadline } from '../client/wait';
import type { ChildSpec } from './child';
import { findProgram } from './programs';
import type { UpSettings } from './settings';

const USER = 'softmetal';
const DEFAULT_PORT = 4222;

async function firstFreePort(address: string, from: number): Promise<number> {
  for (let port = from; ; port++) {
    const server = createServer();
    try {
      await once(server.listen(port, address), 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (cause) {
      if (hasCode(cause, 'EADDRINUSE')) continue;
      throw new Error(`--bind: cannot listen on ${address}: is it this machine's address?`, {
        cause,
      });
    }
  }
}

/** Writes the server's settings and its URL. Port and password stay the same from run to run. */
export async function prepareNats({
  stateDir,
  bind,
}: UpSettings): Promise<ChildSpec & { at: string }> {
  const server = findProgram('nats-server', 'nats-server');
  const last = URL.parse((await readIfPresent(natsUrlPath(stateDir))) ?? '');
  const password = last?.password ?? randomBytes(24).toString('hex');
  const port = await firstFreePort(bind, Number(last?.port ?? DEFAULT_PORT));
  const at = `${urlHost(bind === '0.0.0.0' || bind === '::' ? '127.0.0.1' : bind)}:${port}`;
  const url = `nats://${USER}:${password}@${at}`;

  // In a file, since every user can read a process's arguments.
  const config = join(stateDir, 'nats.conf');
  await writeDurably(config, `authorization { user: "${USER}", password: "${password}" }\n`);
  await writeDurably(natsUrlPath(stateDir), `${url}\n`);

  const store = join(stateDir, 'nats');
  const args = [
    '--config',
    config,
    '--addr',
    bind,
    '--port',
    `${port}`,
    '--jetstream',
    '--store_dir',
    store,
  ];
  return {
    name: 'nats-server',
    at,
    // If `up` is killed, the server must not live on and share its store with the next one.
    command: [findProgram('setpriv', 'util-linux'), ['--pdeathsig', 'TERM', server, ...args]],
    ready: (isAlive) =>
      new Deadline(30_000).until(async () => {
        if (isAlive()) await (await Bus.connect({ url, source: '/softmetal/cli' })).close();
        return undefined;
      }),
  };
}
