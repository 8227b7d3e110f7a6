import { homedir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from './errors';
import { readIfPresent } from './files';

export const SYSTEM_STATE_DIR = '/var/lib/softmetal';

export function defaultStateDir(): string {
  if (process.getuid?.() === 0) return SYSTEM_STATE_DIR;
  return join(process.env.XDG_STATE_HOME ?? join(homedir(), '.local/state'), 'softmetal');
}

export function clusterKeyPath(flags: { stateDir: string; clusterKeyFile?: string }): string {
  return flags.clusterKeyFile ?? join(flags.stateDir, 'cluster.key');
}

/** Where `up` leaves the URL of its NATS server, login included. */
export const natsUrlPath = (stateDir: string): string => join(stateDir, 'nats.url');

export async function findNatsUrl(flags: { stateDir: string; natsUrl?: string }): Promise<string> {
  const url = flags.natsUrl ?? (await readIfPresent(natsUrlPath(flags.stateDir)));
  if (url === undefined) {
    throw new UsageError(
      `no softmetal has run in ${flags.stateDir}. Start one with "softmetal up", ` +
        'or point to one with --state-dir or --nats-url.',
    );
  }
  return url.trim();
}
