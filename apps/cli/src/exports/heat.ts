/** The signal that tells an OpenStack Heat wait condition how a command has ended. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { flag } from '@softmetal/command-line';
import { messageOf, UsageError } from '@softmetal/errors';
import { retry } from '@softmetal/retry';
import { progress, warn } from '../output/terminal';

export interface NotifyFlags {
  notify?: URL;
  notifyToken?: string;
  notifyInsecure?: boolean;
}

type Target = NotifyFlags & { notify: URL };

type Signal = { status: 'SUCCESS'; data: object } | { status: 'FAILURE'; reason: string };

const ATTEMPT_TIMEOUT_MS = 15_000;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

function httpUrl(text: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && url.username === '' && url.password === '')
    return url;
  throw new InvalidArgumentError('Give an http or https URL, with no login in it.');
}

export function addNotifyFlags(command: Command): Command {
  return command
    .addOption(
      new Option('--notify <url>', 'wait, then POST the outcome to a Heat wait condition')
        .argParser(httpUrl)
        .implies({ wait: true })
        .conflicts('dryRun'),
    )
    .addOption(flag('--notify-token <token>', 'its X-Auth-Token'))
    .option('--notify-insecure', "do not verify that URL's certificate");
}

/**
 * Runs `work`, and signals its result or its failure. A stack that hears nothing waits for its own
 * time-out, so a bad file and an interruption are signalled too.
 */
export async function signalling(flags: Target, work: () => Promise<object>): Promise<void> {
  if (!/^[\x21-\x7e]*$/.test(flags.notifyToken ?? '')) {
    throw new UsageError(
      '--notify-token: it holds a space, a line break or a character that is not ASCII',
    );
  }
  const fail = (reason: string): Promise<void> =>
    send(flags, { status: 'FAILURE', reason }).catch((error: unknown) => warn(messageOf(error)));
  const interrupted = (signal: NodeJS.Signals): void => {
    release();
    void fail(`interrupted by ${signal}`).then(() => process.kill(process.pid, signal));
  };
  const release = (): void => STOP_SIGNALS.forEach((signal) => process.off(signal, interrupted));
  STOP_SIGNALS.forEach((signal) => process.on(signal, interrupted));

  const data = await work()
    .finally(release)
    .catch(async (error: unknown) => {
      await fail(messageOf(error));
      throw error;
    });
  await send(flags, { status: 'SUCCESS', data });
}

async function send(flags: Target, signal: Signal): Promise<void> {
  // The URL's query may be a signature, so messages name only its origin.
  const { origin } = flags.notify;
  let isTransient = true;
  const attempt = async (): Promise<void> => {
    const status = await post(flags, signal);
    isTransient = status === 429 || status >= 500;
    if (status >= 300) throw new Error(`it answered ${status}`);
  };
  await retry(attempt, { when: () => isTransient, attempts: 5, firstDelayMs: 500 }).catch(
    (cause: unknown) => {
      throw new Error(`cannot signal ${signal.status} to ${origin}: ${messageOf(cause)}`, {
        cause,
      });
    },
  );
  progress(`signalled ${signal.status} to ${origin}`);
}

/** Follows no redirect, which would hand the token to another server. */
async function post(
  { notify, notifyToken, notifyInsecure }: Target,
  signal: Signal,
): Promise<number> {
  // The bundler gives a CommonJS package that is loaded late only a default export.
  const { Agent, request } = (await import('undici')).default;
  const dispatcher = new Agent({ connect: { rejectUnauthorized: !notifyInsecure } });
  try {
    const { statusCode, body } = await request(notify, {
      dispatcher,
      method: 'POST',
      headers: {
        'Content-Type': 'application/json',
        Accept: 'application/json',
        ...(notifyToken && { 'X-Auth-Token': notifyToken }),
      },
      body: JSON.stringify(signal),
      signal: AbortSignal.timeout(ATTEMPT_TIMEOUT_MS),
    });
    await body.dump();
    return statusCode;
  } finally {
    await dispatcher.destroy();
  }
}
