import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Command } from 'commander';
import { displayName } from '@softmetal/contracts';
import { flags } from '@softmetal/process';
import { listFleets, listMachines, withBus } from '../client/client';
import { confirmRemoval, yesOption } from '../client/confirm';
import { Deadline, timeoutOption, waitUntilGone } from '../client/wait';
import { print, progress } from '../output/terminal';
import { isRunning, requestStop } from '../up/control';
import { startDetached } from '../up/detach';
import { joinedAs } from '../up/membership';
import { savedSettings } from '../up/settings';

/** What `up` and its services write. The state folder may hold other things, which are the user's. */
const OWN_FILES = [
  'agent',
  'bmc',
  'credentials',
  'joined.json',
  'logs',
  'nats',
  'nats.conf',
  'nats.url',
  'nats-ca.pem',
  'nats-cert.pem',
  'nats-key.pem',
  'cluster.key',
  'up.json',
];

interface Flags {
  stateDir: string;
  purge?: boolean;
  yes?: boolean;
  timeout: number;
}

export const down = new Command('down')
  .description('stop the services that "up" or "join" started; the machines stay as they are')
  .option('--purge', 'first remove every fleet, with its machines and disks, and then the state')
  .addOption(yesOption())
  .addOption(timeoutOption())
  .addOption(flags.stateDir())
  .action(async (options: Flags) => {
    if (options.purge) return purge(options);
    const stopped = await requestStop(options.stateDir);
    print(stopped ? 'softmetal stopped' : `softmetal is not running in ${options.stateDir}`);
  });

async function stopAndForget(stateDir: string): Promise<void> {
  await requestStop(stateDir);
  for (const name of OWN_FILES) await rm(join(stateDir, name), { recursive: true, force: true });
}

async function purge({ stateDir, timeout, yes }: Flags): Promise<void> {
  if ((await joinedAs(stateDir)) !== undefined) {
    await stopAndForget(stateDir);
    print(
      "softmetal stopped, and this host's state is removed. Its machines, if any, are the " +
        "cluster's, and stay.",
    );
    return;
  }
  const settings = await savedSettings(stateDir);
  if (!settings) {
    print(`there is nothing of softmetal's in ${stateDir}`);
    return;
  }
  // Only an agent removes machines.
  const wasRunning = await isRunning(stateDir);
  if (!wasRunning) await startDetached({ ...settings, kubeconfig: undefined });

  await withBus({ stateDir }, async (bus) => {
    try {
      await confirmRemoval({ yes }, async () => (await listMachines(bus, {})).items);
    } catch (error) {
      if (!wasRunning) await requestStop(stateDir);
      throw error;
    }
    const fleets = (await listFleets(bus)).map(({ metadata }) => metadata);
    for (const fleet of fleets) await bus.call('fleet.delete', fleet);
    const deadline = new Deadline(timeout);
    for (const fleet of fleets) {
      await waitUntilGone(bus, fleet, deadline);
      progress(`fleet ${displayName(fleet)} deleted`);
    }
  });
  await stopAndForget(stateDir);
  print('softmetal stopped, and its machines and state are removed');
}
