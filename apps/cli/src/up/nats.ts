import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { accountsFor, natsUrlsOf, tryLogin } from '@softmetal/bus';
import { bmcAddressOf, isLoopback } from '@softmetal/command-line';
import { urlHost } from '@softmetal/contracts';
import {
  authorityCertificate,
  type ClusterKey,
  issueServerCertificate,
} from '@softmetal/credentials';
import { hasCode } from '@softmetal/errors';
import { natsUrlPath, readIfPresent, writeDurably } from '@softmetal/state-folder';
import { Deadline } from '../client/deadline';
import { type ChildSpec, findProgram } from './child';
import type { UpSettings } from './settings';
import { newPassword, type User } from './users';

const OPERATOR = 'softmetal';
const DEFAULT_PORT = 4222;
const CERTIFICATE_LIFETIME_MS = 365 * 86_400_000;

const configPath = (stateDir: string): string => join(stateDir, 'nats.conf');

export const caPath = (stateDir: string): string => join(stateDir, 'nats-ca.pem');

/** Whether `up` has run a server from this folder. */
export const runsNats = (stateDir: string): boolean => existsSync(configPath(stateDir));

/** Adds the folder's CA to each of the URLs. */
export const withAuthority = (list: string, stateDir: string): string =>
  natsUrlsOf(list)
    .map(({ href }) => `${href}?ca=${encodeURIComponent(caPath(stateDir)).replaceAll('%2F', '/')}`)
    .join();

export async function firstFreePort(
  address: string,
  from: number,
  flag = '--bind',
): Promise<number> {
  for (let port = from; ; port++) {
    const server = createServer();
    try {
      await once(server.listen(port, address), 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (cause) {
      if (hasCode(cause, 'EADDRINUSE')) continue;
      throw new Error(`${flag}: cannot listen on ${address}: is it this machine's address?`, {
        cause,
      });
    }
  }
}

const tlsFilesOf = (stateDir: string) => ({
  cert_file: join(stateDir, 'nats-cert.pem'),
  key_file: join(stateDir, 'nats-key.pem'),
});

export interface NatsServer extends ChildSpec {
  at: string;
  /** Writes the server's settings, which it reads when it starts or reloads. */
  configure: (users: User[], key: ClusterKey) => Promise<void>;
  /** Call this once the server has read them. Local clients then trust that key's CA. */
  trust: (key: ClusterKey) => Promise<void>;
  /** Whether the server's certificate is past half its life, or comes from an earlier key. */
  needsCertificate: (key: ClusterKey) => boolean;
}

/** Writes the server's URL. It keeps the last run's password, and its port if that is free. */
export async function prepareNats(settings: UpSettings): Promise<NatsServer> {
  const { stateDir, bind } = settings;
  const server = findProgram('nats-server', 'nats-server');
  const last = URL.parse((await readIfPresent(natsUrlPath(stateDir))) ?? '');
  const password = last?.password ?? newPassword();
  const port = await firstFreePort(bind, Number(last?.port ?? DEFAULT_PORT));
  const local = bind === '0.0.0.0' || bind === '::' ? '127.0.0.1' : bind;
  const at = `${urlHost(local)}:${port}`;

  // The JavaScript client checks a server that it dials by address against "localhost".
  const names = [...new Set([local, bmcAddressOf(settings), 'localhost'])];
  const tls = isLoopback(bind) ? undefined : { ...tlsFilesOf(stateDir), timeout: 10 };
  let issued = { version: 0, renewAtMs: 0 };
  const needsCertificate = ({ version }: ClusterKey): boolean =>
    tls !== undefined && (version > issued.version || Date.now() >= issued.renewAtMs);
  const login = `${OPERATOR}:${password}@${at}`;
  const url = tls ? withAuthority(`tls://${login}`, stateDir) : `nats://${login}`;
  await writeDurably(natsUrlPath(stateDir), `${url}\n`);

  const config = configPath(stateDir);
  return {
    name: 'nats-server',
    at,
    // Passwords go in a file, since every user can read a process's arguments.
    command: [server, ['--config', config]],
    endsWithParent: true,
    needsCertificate,
    trust: async (key) => {
      if (tls) await writeDurably(caPath(stateDir), await authorityCertificate(key));
    },
    configure: async (users, key) => {
      if (tls && needsCertificate(key)) {
        const pem = await issueServerCertificate(key, names, CERTIFICATE_LIFETIME_MS);
        await writeDurably(tls.cert_file, pem.cert);
        await writeDurably(tls.key_file, pem.key);
        issued = { version: key.version, renewAtMs: Date.now() + CERTIFICATE_LIFETIME_MS / 2 };
      }
      const main = { jetstream: true, users: [{ user: OPERATOR, password }] };
      const jetstream = { store_dir: join(stateDir, 'nats') };
      const all = { host: bind, port, tls, jetstream, accounts: accountsFor(users, main) };
      await writeDurably(config, `${JSON.stringify(all, undefined, 2)}\n`);
    },
    ready: (isAlive) =>
      new Deadline(30_000).poll(async () =>
        isAlive() ? (await tryLogin(url))?.message : undefined,
      ),
  };
}

/** Waits for the result of a SIGHUP, which the server reports only in its log. */
export function untilReloaded(readLog: () => Promise<string>): Promise<void> {
  return new Deadline(30_000).poll(async () => {
    const log = await readLog();
    const failure = /Failed to reload server configuration.*/.exec(log);
    if (failure) throw new Error(`nats-server: ${failure[0]}`);
    const done = /Reloaded server configuration|Server is ready/.test(log);
    return done ? undefined : 'nats-server has not reloaded its settings';
  });
}
