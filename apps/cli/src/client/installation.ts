/** Chooses between a user's own installation and the one that root runs. */
import { accessSync, constants, existsSync } from 'node:fs';
import { chmod, chown } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import { execa } from 'execa';
import { hasCode } from '@softmetal/errors';
import {
  DASHBOARD_FILES,
  defaultStateDir,
  isRoot,
  natsUrlPath,
  SYSTEM_STATE_DIR,
} from '@softmetal/state-folder';
import { warn } from '../output/terminal';
import { isRunning } from '../up/control';

/**
 * The files that client commands read in the state folder, with the modes that let the group read
 * them.
 */
const SHARED = {
  '.': 0o750,
  'nats.url': 0o640,
  'nats-ca.pem': 0o640,
  'up.json': 0o640,
  ...Object.fromEntries(Object.values(DASHBOARD_FILES).map((name) => [name, 0o640])),
  'up.sock': 0o660,
};

/** Lets the group libvirt use root's installation. Through libvirt, its members are root already. */
export async function shareWithLibvirtGroup(stateDir: string): Promise<void> {
  if (stateDir !== SYSTEM_STATE_DIR || !isRoot()) return;
  const { stdout } = await execa('getent', ['group', 'libvirt'], { reject: false });
  const gid = stdout.split(':')[2];
  if (gid === undefined) return;
  for (const [name, mode] of Object.entries(SHARED)) {
    const path = join(stateDir, name);
    if (!existsSync(path)) continue;
    await chown(path, -1, Number(gid));
    await chmod(path, mode);
  }
}

function isDenied(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return false;
  } catch (error) {
    return hasCode(error, 'EACCES');
  }
}

const hasRunIn = (stateDir: string): boolean => existsSync(join(stateDir, 'up.json'));

/** This is also false for a user who may not read root's state folder. */
const isRootsRunning = (): Promise<boolean> => isRunning(SYSTEM_STATE_DIR).catch(() => false);

/** The user's own folder, unless only root's installation runs. */
async function runningStateDir(): Promise<string> {
  const own = defaultStateDir();
  return !(await isRunning(own)) && (await isRootsRunning()) ? SYSTEM_STATE_DIR : own;
}

/** The installation that runs or, failing that, the one that exists. The user's own comes first. */
export async function usedStateDir(): Promise<string> {
  const own = defaultStateDir();
  if (hasRunIn(own)) return runningStateDir();
  // A URL that `up` did not write was put there by the user.
  if (existsSync(natsUrlPath(own))) return own;
  const url = natsUrlPath(SYSTEM_STATE_DIR);
  return existsSync(url) || isDenied(url, constants.R_OK) ? SYSTEM_STATE_DIR : own;
}

/** `up` uses root's installation if only that one runs, but starts only the user's own. */
export async function stateDirForUp(): Promise<string> {
  const stateDir = await runningStateDir();
  if (!hasRunIn(stateDir) && hasRunIn(SYSTEM_STATE_DIR)) {
    warn(
      `this starts an installation of your own, apart from root's in ${SYSTEM_STATE_DIR} and its ` +
        'machines. "sudo softmetal up" starts that one.',
    );
  }
  return stateDir;
}

/** Has `choose` find the state folder when the user has named none. */
export const findingStateDir = (command: Command, choose = usedStateDir): Command =>
  command.hook('preAction', async () => {
    if (command.getOptionValueSource('stateDir') !== 'default') return;
    command.setOptionValueWithSource('stateDir', await choose(), 'default');
  });

/** Checks the access that a command needs to talk to the services. */
export function requireReadAccess(stateDir: string): void {
  if (!isDenied(natsUrlPath(stateDir), constants.R_OK)) return;
  const or = stateDir === SYSTEM_STATE_DIR ? ', or join the group libvirt and log in again' : '';
  throw new Error(`you may not read ${stateDir}: run this command with sudo${or}`);
}

/** Checks the access that a command needs to change the folder or stop its services. */
export function requireWriteAccess(stateDir: string): void {
  if (!isDenied(stateDir, constants.W_OK)) return;
  throw new Error(
    `this command needs root, because you may not change ${stateDir}: ` +
      'run it with sudo, or give a --state-dir of your own',
  );
}
