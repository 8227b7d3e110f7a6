import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { messageOf, UsageError } from '@softmetal/errors';
import { Libvirt } from '@softmetal/libvirt';
import {
  ask,
  type GatewayStatus,
  LOGIN_BYTES,
  type StandaloneFolder,
  type VirtualBmc,
} from '@softmetal/vbmc';
import { self } from '../up/child';

export interface NewBmc extends Pick<VirtualBmc, 'address' | 'port' | 'username'> {
  password: string;
  libvirtUri?: string;
}

const noSuchBmc = (name: string): string => `${name} has no BMC: see "softmetal vbmc list"`;

export async function find(folder: StandaloneFolder, name: string): Promise<VirtualBmc> {
  const bmc = await folder.read(name);
  if (!bmc) throw new Error(noSuchBmc(name));
  return bmc;
}

export function statusOf({ name }: VirtualBmc, gateway?: GatewayStatus): string {
  const started = gateway?.bmcs.find((bmc) => bmc.name === name);
  if (!started) return 'down';
  return started.failure === undefined ? 'running' : 'error';
}

export async function add(folder: StandaloneFolder, name: string, wanted: NewBmc): Promise<void> {
  for (const field of ['username', 'password'] as const) {
    const bytes = Buffer.byteLength(wanted[field]);
    if (bytes === 0 || bytes > LOGIN_BYTES[field]) {
      throw new UsageError(`--${field}: IPMI takes 1 to ${LOGIN_BYTES[field]} bytes, not ${bytes}`);
    }
  }
  if (await folder.read(name)) throw new Error(`${name} already has a BMC`);
  const libvirtUri =
    wanted.libvirtUri ?? (await ask(folder, 'status'))?.libvirtUri ?? 'qemu:///system';
  const libvirt = new Libvirt(libvirtUri, { allowSsh: true });
  const domain = await libvirt.domains.lookupByName(name).finally(() => libvirt.close());
  if (!domain) throw new Error(`there is no domain ${name} at ${libvirtUri}`);

  const { address, port, username, password } = wanted;
  const sealedPassword = (await folder.key()).seal(password);
  const settings = { name, libvirtUri, address, port, username, sealedPassword };
  await folder.write({ format: 1, ...settings, active: false });
}

/** Acts on those of `names` that have a BMC, and then fails if anything went wrong for any. */
async function withBmcs(
  folder: StandaloneFolder,
  names: string[],
  act: (bmcs: VirtualBmc[], failures: string[]) => Promise<void>,
): Promise<void> {
  const bmcs: VirtualBmc[] = [];
  const failures: string[] = [];
  for (const name of new Set(names)) {
    const bmc = await folder.read(name);
    if (bmc) bmcs.push(bmc);
    else failures.push(noSuchBmc(name));
  }
  await act(bmcs, failures);
  if (failures.length > 0) throw new Error(failures.join('\nerror: '));
}

/** A BMC that cannot listen is left as it was, so that it does not come up later by surprise. */
export function start(folder: StandaloneFolder, names: string[]): Promise<void> {
  return withBmcs(folder, names, async (bmcs, failures) => {
    if (!bmcs[0]) return;
    for (const bmc of bmcs) await folder.write({ ...bmc, active: true });
    const outcomes = await syncOrLaunch(folder, bmcs[0].libvirtUri).then(
      (gateway) => gateway.bmcs,
      (error: unknown) => bmcs.map(({ name }) => ({ name, failure: messageOf(error) })),
    );
    for (const bmc of bmcs) {
      const { failure } = outcomes.find(({ name }) => name === bmc.name) ?? {
        failure: 'another command has stopped it',
      };
      if (failure === undefined) continue;
      failures.push(`cannot start the BMC of ${bmc.name}: ${failure}`);
      await folder.write(bmc);
    }
    // An error from this sync is dropped, because the failures above are more specific.
    if (failures.length > 0) await ask(folder, 'sync').catch(() => undefined);
  });
}

export function stop(folder: StandaloneFolder, names: string[]): Promise<void> {
  return withBmcs(folder, names, async (bmcs) => {
    for (const bmc of bmcs) await folder.write({ ...bmc, active: false });
    await ask(folder, 'sync');
  });
}

export function remove(folder: StandaloneFolder, names: string[]): Promise<void> {
  return withBmcs(folder, names, async (bmcs) => {
    for (const { name } of bmcs) await folder.remove(name);
    await ask(folder, 'sync');
  });
}

const POLL_MS = 25;

/** A gateway that starts just as another ends may find the folder locked, and exit. */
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

/**
 * Makes the folder's gateway load the records. If no gateway runs, it first starts one for IPMI
 * alone.
 */
async function syncOrLaunch(folder: StandaloneFolder, libvirtUri: string): Promise<GatewayStatus> {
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
