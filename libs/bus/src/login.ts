import { connect, ErrorCode } from 'nats';
import { hasCode, messageOf } from '@softmetal/process';
import { parseNatsUrl } from './url';

export interface LoginFailure {
  /** The server answered, and turned the login down or could not be trusted. Waiting will not help. */
  refused: boolean;
  message: string;
}

const isSilence = (error: unknown): boolean =>
  [ErrorCode.ConnectionRefused, ErrorCode.Timeout, 'ECONNRESET'].some((code) =>
    hasCode(error, code),
  ) ||
  (error instanceof Object && 'syscall' in error);

/** Logs in once, and leaves. */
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
