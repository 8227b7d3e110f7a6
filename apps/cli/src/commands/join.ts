import { Command } from 'commander';
import { flags } from '@softmetal/command-line';
import { readOwnCertificate } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { requireWriteAccess } from '../client/installation';
import { count, progress, reportingWait } from '../output/terminal';
import { isRunning } from '../up/control';
import {
  type Membership,
  membershipOf,
  readHostCredential,
  storeCredential,
} from '../up/membership';
import { runInForeground, startDetached } from '../up/run';
import { addHostFlags, isGiven, savedSettings, UpSettings } from '../up/settings';
import { refuseOtherKind, simulatedHosts, withOwnCopy } from '../up/simulated-hosts';

interface Flags extends Omit<UpSettings, 'hostName'> {
  detach?: boolean;
}

export const join = addHostFlags(new Command('join'))
  .argument(
    '[file]',
    'from "credential issue host", or - for standard input (default: the last, with its flags)',
  )
  .addOption(flags.redfishHttpPort())
  .action(async (file: string | undefined, options: Flags) => {
    const { stateDir } = options;
    requireWriteAccess(stateDir);
    const credential = file === undefined ? undefined : await readHostCredential(file);
    if (await isRunning(stateDir)) {
      throw new UsageError(
        `softmetal is already running in ${stateDir}: run "softmetal down" first`,
      );
    }
    const member = credential ?? (await membershipOf(stateDir));
    if (!member) {
      throw new UsageError(
        'this host has not joined yet: give the file that "softmetal credential issue host NAME" prints',
      );
    }
    const given = UpSettings.parse({
      ...options,
      ...(file === undefined && (await remembered(stateDir))),
      hostName: member.name,
    });
    // A remembered --simulate names the saved copy of the file, whose hosts have the prefix already.
    const isJoining = isGiven(join, 'simulate');
    const hosts = given.simulate
      ? await simulatedHosts(given.simulate, member.name, { isJoining })
      : [];
    refuseOtherHosts(member, hosts, given.simulate);
    await refuseOtherKind(given);
    await readOwnCertificate(given);
    if (credential)
      await reportingWait('NATS has not answered', storeCredential(stateDir, credential));

    const { settings, save } = withOwnCopy(given, hosts);
    await save();
    if (!options.detach) return runInForeground(settings, () => Promise.resolve());
    await startDetached(settings);
    const who = settings.simulate ? `the simulator ${member.name}` : `host ${member.name}`;
    progress(`${who} runs in the background. "softmetal down" stops it.`);
  });

/** NATS would refuse the reports of a host that the credential is not for. */
function refuseOtherHosts(member: Membership, hosts: { name: string }[], simulate?: string): void {
  if (simulate === undefined && member.hosts)
    throw new UsageError(
      `the credential is for ${count(member.hosts.length, 'simulated host')}: give --simulate`,
    );
  const allowed = new Set(member.hosts);
  const other = hosts.find(({ name }) => !allowed.has(name));
  if (!other) return;
  throw new UsageError(
    `the credential is not for the simulated host ${other.name}: revoke it, and make another ` +
      `with "softmetal credential issue host ${member.name} --simulate ${simulate ?? ''}"`,
  );
}

/** The flags of the last run, except those that are given now. */
async function remembered(stateDir: string): Promise<object> {
  const saved = Object.entries((await savedSettings(stateDir)) ?? {});
  return Object.fromEntries(saved.filter(([name]) => !isGiven(join, name)));
}
