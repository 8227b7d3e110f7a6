import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { readOrCreateSecret } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { cachedFile, dashboardFiles } from '@softmetal/state-folder';
import { HttpError } from './api/errors';
import { LIMITS, Settings } from './settings';

export interface Caller {
  readOnly: boolean;
  digest: Buffer;
}

const MIN_TOKEN_LENGTH = 20;
const RECHECK_MS = 1000;

const digestOf = (token: string): Buffer => createHash('sha256').update(token).digest();

function parseToken(text: string, path: string): Buffer {
  if (/^[!-~]+$/.test(text.trim()) && text.trim().length >= MIN_TOKEN_LENGTH)
    return digestOf(text.trim());
  throw new UsageError(
    `${path}: a token is one word of at least ${MIN_TOKEN_LENGTH} ASCII characters`,
  );
}

/** Decides who may use the API. A token's file is read again when it changes. */
@Injectable()
export class Access implements OnModuleInit, OnModuleDestroy {
  private tokens: { readOnly: boolean; read: () => Buffer | undefined }[] = [];
  private readonly streams = new Map<() => void, Caller>();
  private readonly timer = setInterval(() => {
    for (const [end, { digest, readOnly }] of this.streams)
      if (this.find(digest)?.readOnly !== readOnly) end();
  }, RECHECK_MS);

  constructor(private readonly settings: Settings) {}

  async onModuleInit(): Promise<void> {
    const { stateDir, tokenFile, readOnlyTokenFile } = this.settings;
    const own = dashboardFiles(stateDir);
    if (tokenFile === undefined) await readOrCreateSecret(own.token);
    if ((tokenFile ?? readOnlyTokenFile) === undefined) await readOrCreateSecret(own.readOnlyToken);
    const files = [
      // This comes first, so that two equal tokens give the lesser rights.
      { readOnly: true, path: readOnlyTokenFile ?? (tokenFile ? undefined : own.readOnlyToken) },
      { readOnly: false, path: tokenFile ?? own.token },
    ];
    this.tokens = files.flatMap(({ readOnly, path }) => {
      if (path === undefined) return [];
      const read = cachedFile(path, parseToken);
      if (!read()) throw new UsageError(`${path}: no such file`);
      return { readOnly, read };
    });
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
    for (const end of this.streams.keys()) end();
  }

  /**
   * Another site can make its own name lead here (DNS rebinding), but it cannot choose the Host header.
   * A browser names the page that sends a request in Origin. Other clients send none.
   */
  requireOwnSite({ host = '', origin }: IncomingHttpHeaders): void {
    const name = URL.parse(`http://${host}`)?.hostname.replace(/^\[|\]$/g, '') ?? '';
    const names = ['localhost', hostname().toLowerCase(), ...(this.settings.allowedHosts ?? [])];
    if (!isIP(name) && !names.includes(name))
      throw new HttpError('Forbidden', 'the Host header names none of --allowed-hosts');
    if (origin !== undefined && URL.parse(origin)?.host !== host.toLowerCase())
      throw new HttpError('Forbidden', "the request comes from another site's page");
  }

  identify(token: string | undefined): Caller {
    const caller = token !== undefined && this.find(digestOf(token));
    if (caller) return caller;
    const remedy = '"softmetal get dashboard" prints the token for "Authorization: Bearer"';
    throw new HttpError('Unauthorized', `the token is missing or wrong: ${remedy}`);
  }

  /** Calls `end` once the caller's token has been replaced. Returns the function to call when the stream closes. */
  openStream(caller: Caller, end: () => void): () => void {
    if (this.streams.size >= LIMITS.streams) {
      const message = `${LIMITS.streams} watches and consoles are open already, which is the limit`;
      throw new HttpError('Unavailable', message);
    }
    this.streams.set(end, caller);
    return () => this.streams.delete(end);
  }

  private find(digest: Buffer): Caller | undefined {
    const found = this.tokens.find(({ read }) => {
      try {
        const wanted = read();
        return wanted !== undefined && timingSafeEqual(wanted, digest);
      } catch {
        // A file that has become unusable admits nobody.
        return false;
      }
    });
    return found && { readOnly: found.readOnly, digest };
  }
}

export const bearerOf = ({ authorization = '' }: IncomingHttpHeaders): string | undefined =>
  /^Bearer +(\S+)$/i.exec(authorization)?.[1];

/**
 * Returns JSON. A read-only caller's lacks a fleet's login, its first-boot documents, and the login
 * and query of an image's URL, all of which can hold credentials.
 */
export const textFor = ({ readOnly }: Caller, value: unknown): string =>
  JSON.stringify(value, readOnly ? withoutSecrets : undefined);

/** Users choose the names of labels, so such a name says nothing about its value. */
const labelSets = new WeakSet<object>();

function withoutSecrets(this: object, key: string, value: unknown): unknown {
  if (labelSets.has(this)) return value;
  if (['labels', 'matchLabels'].includes(key) && value instanceof Object) labelSets.add(value);
  if (key === 'url' && typeof value === 'string')
    return value.replace(/[?#].*/s, '').replace(/\/\/[^/]*@/, '//');
  return ['credentials', 'cloudInit', 'ignition'].includes(key) ? undefined : value;
}
