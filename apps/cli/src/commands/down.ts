import { rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Command } from 'commander';
import { gatewaySocket } from '@softmetal/bmc-control';
import { flags } from '@softmetal/command-line';
import { displayName, Placement } from '@softmetal/contracts';
import { HOST_KEY_FILE, SECRETS_FILE } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { Libvirt } from '@softmetal/libvirt';
import { SIMULATOR_FOLDER } from '@softmetal/simulator';
import { DASHBOARD_FILES, isDraftOf, listIfPresent, readRecord } from '@softmetal/state-folder';
import { withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import { deleteFleet, refuseOwned, waitUntilGone } from '../client/delete';
import { findingStateDir, requireWriteAccess } from '../client/installation';
import { confirmRemoval, yesOption } from '../client/submit';
import { SERVICES } from '../dispatch';
import { count, print, progress, warn } from '../output/terminal';
import { isRunning, requestStop } from '../up/control';
import { joinedAs } from '../up/membership';
import { purgeStorage } from '../up/purge-storage';
import { startDetached } from '../up/run';
import { savedSettings, type UpSettings } from '../up/settings';
import { listUsers } from '../up/users';

/** What `up` and its services write. The state folder may hold other things, which are the user's. */
const OWN_FILES = [
  'agent',
  'bmc',
  'credentials',
  'joined.json',
  'nats',
  'nats.conf',
  'nats.url',
  'nats-ca.pem',
  'nats-cert.pem',
  'nats-key.pem',
  'cluster.key',
  HOST_KEY_FILE,
  SECRETS_FILE,
  gatewaySocket.fileName,
  SIMULATOR_FOLDER,
  ...Object.values(DASHBOARD_FILES),
  'up.json',
];

interface Flags {
  stateDir: string;
  purge?: boolean;
  force?: boolean;
  yes?: boolean;
  timeout: number;
}

export const down = findingStateDir(new Command('down'))
  .option(
    '--purge',
    'also remove every fleet with its machines and disks, the base images, and the state',
  )
  .option('--force', 'with --purge, also remove the fleets that belong to a Kubernetes cluster')
  .addOption(yesOption())
  .addOption(timeoutOption())
  .addOption(flags.stateDir())
  .action(async (options: Flags) => {
    requireWriteAccess(options.stateDir);
    if (options.purge) return purge(options);
    const stopped = await requestStop(options.stateDir);
    print(stopped ? 'softmetal stopped' : `softmetal is not running in ${options.stateDir}`);
  });

async function ownFilesIn(stateDir: string): Promise<string[]> {
  return (await listIfPresent(stateDir)).filter((name) =>
    OWN_FILES.some((file) => name === file || isDraftOf(file, name)),
  );
}

async function stopAndForget(stateDir: string): Promise<void> {
  await requestStop(stateDir);
  await removeLogs(join(stateDir, 'logs'));
  for (const name of await ownFilesIn(stateDir))
    await rm(join(stateDir, name), { recursive: true, force: true });
}

async function purge({ stateDir, timeout, force, yes }: Flags): Promise<void> {
  const settings = await savedSettings(stateDir);
  if ((await joinedAs(stateDir)) !== undefined) {
    await stopAndForget(stateDir);
    // A host must be able to leave its cluster while its libvirt is down.
    if (settings && settings.simulate === undefined) {
      await purgeStorage(settings.libvirtUri).catch((error: unknown) =>
        warn(`base images may be left: ${messageOf(error)}`),
      );
    }
    print(
      settings?.simulate === undefined
        ? "softmetal stopped, and this host's state is removed. Its machines, if any, are the " +
            "cluster's, and stay."
        : 'softmetal stopped, and the simulated hosts are gone. If they had machines, run "softmetal host retire" for each.',
    );
    return;
  }
  if (!settings) {
    // These may be the files of services that systemd runs, whose machines still need them.
    const kept = await ownFilesIn(stateDir);
    if (kept.length > 0) {
      throw new Error(
        `nothing was removed, because "softmetal up" has never finished starting in ${stateDir}. ` +
          `Run it first, or remove these yourself if no other service uses them: ${kept.join(', ')}`,
      );
    }
    print(`there is nothing of softmetal's in ${stateDir}`);
    return;
  }
  // Only an agent removes machines.
  const wasRunning = await isRunning(stateDir);
  const start = () => startDetached({ ...settings, kubeconfig: undefined });
  if (!wasRunning) await start();
  try {
    await withClient({ stateDir }, async (client) => {
      if (!force) refuseOwned(await client.listFleets());
      await confirmRemoval({ yes }, async () => (await client.listMachines()).items);
    });
  } catch (error) {
    if (!wasRunning) await requestStop(stateDir);
    throw error;
  }
  // The annotator would make its fleets anew.
  if (wasRunning && settings.kubeconfig !== undefined) await requestStop(stateDir).then(start);

  const deadline = new Deadline(timeout);
  await withClient({ stateDir }, async (client) => {
    // Simulated machines go with the state folder. Only those of other hosts need their agents.
    if (settings.simulate !== undefined && (await listUsers(stateDir)).length === 0) return;
    const fleets = await client.listFleets();
    if (!force) refuseOwned(fleets);
    const deletions = [];
    for (const fleet of fleets) deletions.push(await deleteFleet(client, fleet));
    for (const fleet of deletions) {
      await waitUntilGone(client, fleet, deadline);
      progress(`fleet ${displayName(fleet)} deleted`);
    }
  });
  if (settings.simulate === undefined) {
    await waitForGateway(settings, deadline);
    await requestStop(stateDir);
    await refuseOrphans(stateDir);
    await purgeStorage(settings.libvirtUri);
  }
  await stopAndForget(stateDir);
  print('softmetal stopped, and its machines and state are removed');
}

/** The gateway removes a machine's media once its domain has gone, and then its own record of it. */
async function waitForGateway(
  { stateDir, libvirtUri }: UpSettings,
  deadline: Deadline,
): Promise<void> {
  const libvirt = new Libvirt(libvirtUri);
  try {
    const defined = new Set((await libvirt.domains.list()).map(({ uuid }) => `${uuid}.json`));
    await deadline.poll(async () => {
      const records = await listIfPresent(join(stateDir, 'bmc'));
      const left = records.filter((name) => name.endsWith('.json') && !defined.has(name));
      if (left.length === 0) return undefined;
      return `the gateway has not removed the media of ${count(left.length, 'machine')}: see its log`;
    });
  } finally {
    libvirt.close();
  }
}

/**
 * If the store has lost its fleets, their machines are still here. Without the key and the state,
 * nothing could remove them later.
 */
async function refuseOrphans(stateDir: string): Promise<void> {
  const placement = await readRecord(join(stateDir, 'agent/placement.json'), Placement);
  const left = placement?.fleets.flatMap(({ machines }) =>
    machines.filter((m) => m.tombstone === undefined),
  );
  if (!left?.length) return;
  throw new Error(
    `this host still has ${count(left.length, 'machine')} that the store does not know, so its state was kept`,
  );
}

async function removeLogs(folder: string): Promise<void> {
  for (const name of ['nats-server', ...Object.keys(SERVICES)])
    await rm(join(folder, `${name}.log`), { force: true });
  await rmdir(folder).catch(() => undefined);
}
