import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { connect, type ConnectionOptions, ErrorCode, type ServerInfo, type TlsOptions } from 'nats';
import { subjectToken } from '@softmetal/contracts';
import { hasCode, messageOf, UsageError } from '@softmetal/errors';

const TLS_FILES = new Map([
  ['ca', 'caFile'],
  ['cert', 'certFile'],
  ['key', 'keyFile'],
]);

export const inboxPrefixOf = (user: string): string => `_INBOX_${subjectToken(user)}`;

export function natsUrlsOf(list: string): URL[] {
  return list.split(',').map((text) => {
    const url = URL.parse(text.includes('://') ? text.trim() : `nats://${text.trim()}`);
    if (!url?.hostname || !['nats:', 'tls:'].includes(url.protocol)) {
      throw new UsageError('--nats-url: expected nats://[USER:PASSWORD@]HOST[:PORT]');
    }
    return url;
  });
}

function tlsOptionsOf(urls: URL[]): TlsOptions | undefined {
  const files: Record<string, string> = {};
  for (const { protocol, searchParams } of urls) {
    for (const [name, file] of searchParams) {
      const option = TLS_FILES.get(name);
      if (protocol !== 'tls:' || option === undefined || file === '') {
        throw new UsageError('--nats-url: only tls:// takes options: ?ca=FILE&cert=FILE&key=FILE');
      }
      if ((files[option] ??= file) !== file) {
        throw new UsageError(`--nats-url: all servers must have the same ${name}`);
      }
    }
  }
  if ('certFile' in files !== 'keyFile' in files) {
    throw new UsageError('--nats-url: give both cert and key, or neither');
  }
  if (!urls.some(({ protocol }) => protocol === 'tls:')) return undefined;

  const hosts = urls.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ''));
  const options: TlsOptions & { checkServerIdentity: typeof checkServerIdentity } = {
    ...files,
    // The client would check a server that it dials by address against the name "localhost".
    checkServerIdentity: (_, certificate: PeerCertificate) => {
      const errors = hosts.map((host) => checkServerIdentity(host, certificate));
      return errors.includes(undefined) ? undefined : errors[0];
    },
  };
  return options;
}

/**
 * Converts a list of URLs such as tls://user:password@host:port?ca=FILE into connection options. The
 * NATS client ignores the login and the query of a URL.
 */
export function parseNatsUrl(list: string): ConnectionOptions & { servers: string[] } {
  const urls = natsUrlsOf(list);
  const tls = tlsOptionsOf(urls);
  const login = urls.find((url) => url.username);
  const user = login && decodeURIComponent(login.username);
  return {
    servers: urls.map((url) => url.host),
    ...(tls && { tls }),
    ...(user && login.password
      ? { user, pass: decodeURIComponent(login.password), inboxPrefix: inboxPrefixOf(user) }
      : { token: user }),
  };
}

export interface LoginFailure {
  /** Whether the server refused the login or could not be trusted. Waiting will not help then. */
  refused: boolean;
  message: string;
}

const isSilence = (error: unknown): boolean =>
  [ErrorCode.ConnectionRefused, ErrorCode.Timeout, 'ECONNRESET'].some((code) =>
    hasCode(error, code),
  ) ||
  (error instanceof Object && 'syscall' in error);

/** Tries to log in, and closes the connection again. */
export async function tryLogin(url: string): Promise<LoginFailure | undefined> {
  const options = parseNatsUrl(url);
  try {
    await (await connect({ ...options, timeout: 5000, reconnect: false })).close();
    return undefined;
  } catch (error) {
    const refused = !isSilence(error);
    const what = refused ? 'log in to' : 'reach';
    const message = `cannot ${what} NATS at ${options.servers.join(', ')}: ${messageOf(error)}`;
    return { refused, message };
  }
}

/** Releases that a cluster should avoid. docs/faults.md says more of each. */
const FLAWS = [
  {
    since: '0',
    fixedIn: '2.9.21',
    effect: "can let a stream's replicas differ after a change of leader",
  },
  {
    since: '2.10.23',
    fixedIn: '2.11.0',
    effect: 'can start a server that takes no part in JetStream until it is restarted',
  },
];

/** Returns a warning if this release of NATS has a known fault in a cluster. */
export function serverWarning(info?: Pick<ServerInfo, 'version' | 'cluster'>): string | undefined {
  if (!info?.cluster) return undefined;
  const { version } = info;
  const isAtLeast = (other: string) => version.localeCompare(other, 'en', { numeric: true }) >= 0;
  const flaw = FLAWS.find(({ since, fixedIn }) => isAtLeast(since) && !isAtLeast(fixedIn));
  return flaw && `NATS ${version} ${flaw.effect}: upgrade the cluster to ${flaw.fixedIn} or later`;
}
