import { Command } from 'commander';
import type { Client } from '@softmetal/client';
import { displayName } from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { addClientFlags, type ClientFlags, refOf, withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import { requireWriteAccess, shareWithLibvirtGroup } from '../client/installation';
import { waitUntilReady } from '../client/wait';
import { print, reportingWait, warn } from '../output/terminal';
import { requestReload } from '../up/control';
import { rotateTokens } from '../up/dashboard';
import { runsNats } from '../up/nats';

interface Flags extends ClientFlags {
  clusterKey?: boolean;
  dashboardToken?: boolean;
  timeout: number;
}

export const rotate = addClientFlags(
  new Command('rotate')
    .argument('[fleet]')
    .option('--cluster-key', 'replace the cluster key and the CA; no password changes')
    .option('--dashboard-token', "replace both of the dashboard's tokens, and end their sessions")
    .option('-n, --namespace <namespace>', "the fleet's namespace")
    .addOption(timeoutOption()),
).action(async (name: string | undefined, flags: Flags) => {
  if ([name, flags.clusterKey, flags.dashboardToken].filter(Boolean).length !== 1) {
    throw new UsageError('give either a fleet or --cluster-key or --dashboard-token');
  }
  if (flags.dashboardToken) {
    requireWriteAccess(flags.stateDir);
    await rotateTokens(flags.stateDir);
    await shareWithLibvirtGroup(flags.stateDir);
    return print('the dashboard has new tokens: "softmetal get dashboard" prints them');
  }
  return withClient(flags, (client) =>
    name === undefined ? rotateClusterKey(client, flags) : rotatePasswords(client, name, flags),
  );
});

async function rotatePasswords(client: Client, name: string, flags: Flags): Promise<void> {
  const fleet = await client.call('fleet.rotate', refOf(name, flags));
  await waitUntilReady(client, fleet, new Deadline(flags.timeout));
  print(`fleet ${displayName(fleet)} has new passwords: "softmetal get credentials" prints them`);
}

async function rotateClusterKey(client: Client, flags: Flags): Promise<void> {
  let status = await client.call('cluster.key', {});
  const { version } = await client.call('cluster.rotate', { version: status.version + 1 });
  // `up` would notice the new key by itself, but not before this command ends.
  if (flags.natsUrl === undefined && runsNats(flags.stateDir)) await requestReload(flags.stateDir);

  const deadline = new Deadline(flags.timeout);
  const settled = deadline.watch(client, async () => {
    status = await client.call('cluster.key', {});
    if (status.version < version) return 'a scheduler lacks the new key: give it the same key file';
    if (!status.resealed) return 'the stored passwords are being sealed again';
    const host = status.behind.find(({ reason }) => reason === undefined);
    return host && `${host.name} has not reported its new secrets`;
  });
  await reportingWait(() => deadline.waitingFor ?? 'the scheduler has not answered', settled);

  print(
    `the cluster key is at version ${version}. Keep a new copy of its file, and make a new backup.`,
  );
  print('"softmetal get ca" prints the new CA. Give it to the clients that verify BMCs or NATS.');
  for (const { name, reason = '' } of status.behind)
    warn(`${name} gets its new secrets later, because ${reason}`);
  if (status.exposed.length === 0) return;
  print(
    'No password has changed. If the old key has leaked, run "softmetal rotate FLEET", or apply ' +
      `another password, for: ${status.exposed.map(displayName).join(', ')}`,
  );
}
