import type { ConnectionOptions } from 'nats';
import { UsageError } from '@softmetal/process';

/** Splits nats://user:password@host:port,… into servers and a login: the client reads none there. */
export function parseNatsUrl(list: string): ConnectionOptions & { servers: string[] } {
  const urls = list.split(',').map((text) => {
    const url = URL.parse(text.includes('://') ? text.trim() : `nats://${text.trim()}`);
    if (!url?.hostname || !['nats:', 'tls:'].includes(url.protocol)) {
      throw new UsageError('--nats-url: expected nats://[USER:PASSWORD@]HOST[:PORT]');
    }
    return url;
  });
  const login = urls.find((url) => url.username);
  const user = login && decodeURIComponent(login.username);
  return {
    servers: urls.map((url) => url.host),
    ...(urls.some((url) => url.protocol === 'tls:') && { tls: {} }),
    ...(login?.password ? { user, pass: decodeURIComponent(login.password) } : { token: user }),
  };
}
