import { homedir } from 'node:os';
import { join } from 'node:path';
import { RequestError } from '@softmetal/contracts';
import { readIfPresent } from './records';

export const SYSTEM_STATE_DIR = '/var/lib/softmetal';

export const isRoot = (): boolean => process.getuid?.() === 0;

export function defaultStateDir(): string {
  if (isRoot()) return SYSTEM_STATE_DIR;
  try {
    return join(process.env.XDG_STATE_HOME ?? join(homedir(), '.local/state'), 'softmetal');
  } catch {
    // A service's user, such as one that systemd makes for DynamicUser, can have no home.
    return SYSTEM_STATE_DIR;
  }
}

export function clusterKeyPath(flags: { stateDir: string; clusterKeyFile?: string }): string {
  return flags.clusterKeyFile ?? join(flags.stateDir, 'cluster.key');
}

/** Where `up` leaves the URL of its NATS server, login included. */
export const natsUrlPath = (stateDir: string): string => join(stateDir, 'nats.url');

export async function findNatsUrl(flags: { stateDir: string; natsUrl?: string }): Promise<string> {
  const url = flags.natsUrl ?? (await readIfPresent(natsUrlPath(flags.stateDir)));
  if (url === undefined) {
    throw new RequestError(
      'Unavailable',
      `no NATS server is known: ${natsUrlPath(flags.stateDir)} does not exist, and --nats-url is not set`,
    );
  }
  return url.trim();
}

/** A socket's path holds only 107 bytes, so Linux is given it through a descriptor of its folder. */
export const socketPath = (folder: string, descriptor: number, name: string): string =>
  join(process.platform === 'linux' ? `/proc/self/fd/${descriptor}` : folder, name);

export const DASHBOARD_FILES = {
  url: 'dashboard.url',
  token: 'dashboard.token',
  readOnlyToken: 'dashboard-read-only.token',
};

export const dashboardFiles = (stateDir: string): typeof DASHBOARD_FILES => ({
  url: join(stateDir, DASHBOARD_FILES.url),
  token: join(stateDir, DASHBOARD_FILES.token),
  readOnlyToken: join(stateDir, DASHBOARD_FILES.readOnlyToken),
});
