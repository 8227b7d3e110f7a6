import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { ask, type GatewayStatus, type StandaloneFolder } from '@softmetal/vbmc';
import { self } from '../up/programs';

const POLL_MS = 25;

/** A gateway that starts just as another ends may leave again, finding the folder taken. */
const TRIES = 3;

async function launch(folder: StandaloneFolder, libvirtUri: string, logPath: string) {
  const log = await open(logPath, 'a', 0o600);
  const flags = [`--state-dir=${folder.stateDir}`, `--libvirt-uri=${libvirtUri}`];
  const child = execa(...self('bmc-gateway', '--standalone', '--background', ...flags), {
    detached: true,
    cleanup: false,
    reject: false,
    // execa hands on any open descriptor, but its types name only those up to 9.
    stdio: ['ignore', 'ignore', log.fd as 9],
  });
  child.unref();
  await log.close();
  return { hasEnded: () => child.exitCode !== null || child.signalCode !== null || !child.pid };
}

/** Has the folder's gateway follow the records, after starting one for IPMI alone if none runs. */
export async function syncOrLaunch(
  folder: StandaloneFolder,
  libvirtUri: string,
): Promise<GatewayStatus> {
  const logPath = join(folder.path, 'gateway.log');
  let status = await ask(folder, 'sync');
  for (let tries = 0; !status; tries++) {
    if (tries === TRIES) {
      const cause = (await readFile(logPath, 'utf8')).match(/(?<=^error: ).*/gim)?.at(-1);
      throw new Error(`the gateway did not start: ${cause ?? 'it gave no cause'} (see ${logPath})`);
    }
    const { hasEnded } = await launch(folder, libvirtUri, logPath);
    do {
      await sleep(POLL_MS);
      status = await ask(folder, 'sync');
    } while (!status && !hasEnded());
  }
  return status;
}
