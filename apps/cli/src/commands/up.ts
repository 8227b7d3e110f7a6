import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { flag, flags, parsedBy } from '@softmetal/command-line';
import { scalars } from '@softmetal/contracts';
import { readOwnCertificate } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { DEFAULT_PREFIX } from '@softmetal/simulator';
import { withClient } from '../client/client';
import { Deadline, timeoutOption } from '../client/deadline';
import { clusterIdOption, type FileFlags, fileOption, loadFleets } from '../client/files';
import {
  findingStateDir,
  requireReadAccess,
  requireWriteAccess,
  stateDirForUp,
} from '../client/installation';
import { yesOption } from '../client/submit';
import { progress, reportingWait, warn } from '../output/terminal';
import { isRunning } from '../up/control';
import { findDashboard, linkOf } from '../up/dashboard';
import { joinedAs } from '../up/membership';
import { runInBackground, runInForeground, startDetached } from '../up/run';
import { addHostFlags, flagOf, isGiven, savedSettings, UpSettings } from '../up/settings';
import { refuseOtherKind, simulatedHosts, withOwnCopy } from '../up/simulated-hosts';
import { applyAndShow, checkHosts } from '../up/welcome';

interface Flags extends UpSettings, FileFlags {
  file?: string[];
  yes?: boolean;
  detach?: boolean;
  background?: boolean;
  timeout: number;
}

const NOT_APPLIED =
  'the file was not applied: once the store is recovered, run "softmetal apply -f FILE"';

export const up: Command = findingStateDir(addHostFlags(new Command('up')), stateDirForUp)
  .addOption(fileOption())
  .addOption(clusterIdOption())
  .addOption(yesOption())
  .addOption(timeoutOption())
  .addOption(flags.hostName())
  .addOption(flags.redfishHttpPort().default(8000))
  .addOption(
    flag('--kubeconfig <file>', 'also run the annotator').argParser((path) => resolve(path)),
  )
  .addOption(flags.dashboardBind())
  .addOption(
    flag(
      '--dashboard-port <port>',
      "the dashboard's port; 0 for none (default: 8480, or the next free one)",
    ).argParser(parsedBy(scalars.integer(0, 65535))),
  )
  .addOption(new Option('--background').hideHelp())
  .action(async (options: Flags) => {
    if (options.background) return runInBackground(UpSettings.parse(options));
    const { simulate } = options;
    const hostName = simulate && !isGiven(up, 'hostName') ? DEFAULT_PREFIX : options.hostName;
    const hosts = simulate === undefined ? [] : await simulatedHosts(simulate, hostName);
    const { settings, save } = withOwnCopy(UpSettings.parse({ ...options, hostName }), hosts);
    requireReadAccess(settings.stateDir);
    await readOwnCertificate(settings);
    if ((await joinedAs(settings.stateDir)) !== undefined) {
      throw new UsageError('this host has joined a cluster: start it with "softmetal join"');
    }

    const fleets = options.file && (await loadFleets(options.file, options));
    /** Returns false if the fleets cannot be applied because the store must be recovered first. */
    const checkAndApply = (running: UpSettings): Promise<boolean> => {
      const deadline = new Deadline(options.timeout);
      const settled = withClient(settings, async (client) => {
        const hold = await checkHosts(client, running, deadline);
        if (hold !== undefined) warn(hold);
        else if (fleets) await applyAndShow(client, fleets, deadline, options);
        const dashboard = await findDashboard(settings.stateDir);
        if (dashboard) progress(`Dashboard: ${linkOf(dashboard.url, dashboard.token)}`);
        return hold === undefined || !fleets;
      });
      return reportingWait(() => deadline.waitingFor ?? 'the scheduler has not answered', settled);
    };

    if (await isRunning(settings.stateDir)) {
      const running = await runningSettings(settings);
      progress(`softmetal is already running in ${settings.stateDir}`);
      if (!(await checkAndApply(running))) throw new Error(NOT_APPLIED);
      return;
    }
    requireWriteAccess(settings.stateDir);
    await refuseOtherKind(settings);
    await save();
    if (options.detach) {
      await startDetached(settings);
      const applied = await checkAndApply(settings);
      progress('softmetal runs in the background. "softmetal down" stops it.');
      if (!applied) throw new Error(NOT_APPLIED);
    } else {
      await runInForeground(settings, async () => {
        if (!(await checkAndApply(settings))) warn(NOT_APPLIED);
      });
    }
  });

/** A flag cannot change services that already run, so one that asks for a change is refused. */
async function runningSettings(wanted: UpSettings): Promise<UpSettings> {
  const running = (await savedSettings(wanted.stateDir)) ?? wanted;
  const differing = UpSettings.keyof().options.filter(
    (name) => wanted[name] !== running[name] && isGiven(up, name),
  );
  if (differing.length === 0) return running;
  throw new UsageError(
    `softmetal is already running in ${wanted.stateDir} with another ` +
      `${differing.map(flagOf).join(' and ')}: run "softmetal down" first`,
  );
}
