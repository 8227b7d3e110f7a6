import { chown, stat } from 'node:fs/promises';
import { generateSecret } from '@softmetal/credentials';
import { dashboardFiles, isRoot, readIfPresent, writeDurably } from '@softmetal/state-folder';

export interface DashboardAccess {
  url: string;
  token: string;
  readOnlyToken?: string;
}

export async function findDashboard(stateDir: string): Promise<DashboardAccess | undefined> {
  const files = dashboardFiles(stateDir);
  const [url, token, readOnlyToken] = await Promise.all(
    [files.url, files.token, files.readOnlyToken].map(async (path) =>
      (await readIfPresent(path))?.trim(),
    ),
  );
  return url === undefined || token === undefined ? undefined : { url, token, readOnlyToken };
}

export async function requireDashboard(stateDir: string): Promise<DashboardAccess> {
  const found = await findDashboard(stateDir);
  if (found) return found;
  throw new Error(
    `no dashboard has run in ${stateDir}: start one with "softmetal up" or "softmetal dashboard"`,
  );
}

/** The token is in the fragment, which a browser sends to no server. */
export const linkOf = (url: string, token: string): string =>
  `${url}#token=${encodeURIComponent(token)}`;

export async function rotateTokens(stateDir: string): Promise<void> {
  await requireDashboard(stateDir);
  // A service under systemd has a user of its own, who must still be able to read the files.
  const { uid, gid } = await stat(stateDir);
  const { token, readOnlyToken } = dashboardFiles(stateDir);
  for (const path of [token, readOnlyToken]) {
    await writeDurably(path, `${generateSecret()}\n`);
    if (isRoot()) await chown(path, uid, gid);
  }
}
