import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import type { ConnectionOptions, TlsOptions } from 'nats';
import { subjectToken } from '@softmetal/contracts';
import { UsageError } from '@softmetal/process';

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

/** Splits tls://user:password@host:port?ca=FILE,… into the client's options: it reads none there. */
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
