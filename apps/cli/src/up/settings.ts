import { join } from 'node:path';
import type { Command, Option } from 'commander';
import * as z from 'zod';
import { flags, parseLabels } from '@softmetal/command-line';
import { format } from '@softmetal/contracts';
import { readRecord, writeRecord } from '@softmetal/state-folder';

/** How the services of one machine are run. */
export const UpSettings = z.object({
  stateDir: z.string(),
  libvirtUri: z.string(),
  accel: z.string(),
  bind: z.string(),
  bmcAddress: z.string().optional(),
  overlayAddress: z.string().optional(),
  hostName: z.string(),
  labels: z.string().optional(),
  excludeVfs: z.string().optional(),
  redfishPort: z.int(),
  redfishHttpPort: z.int(),
  sslCertificate: z.string().optional(),
  sslKey: z.string().optional(),
  kubeconfig: z.string().optional(),
  dashboardBind: z.string().optional(),
  /** Zero turns the dashboard off. */
  dashboardPort: z.int().optional(),
  simulate: z.string().optional(),
  ipmiPorts: z.string().optional(),
  agentPort: z.int().optional(),
});
export type UpSettings = z.infer<typeof UpSettings>;

/** Checks the list, and keeps it as text for the agent. */
const labelsOption = (): Option =>
  flags.labels().argParser((list) => {
    parseLabels(list);
    return list;
  });

/** What `up` and `join` both take. */
export const addHostFlags = (command: Command): Command =>
  command
    .option('-d, --detach', 'return, and leave the services running')
    .addOption(flags.stateDir())
    .addOption(flags.libvirtUri())
    .addOption(flags.simulate())
    .addOption(flags.ipmiPorts())
    .addOption(flags.agentPort())
    .addOption(flags.accel())
    .addOption(flags.bind())
    .addOption(flags.bmcAddress())
    .addOption(flags.overlayAddress())
    .addOption(labelsOption())
    .addOption(flags.excludeVfs())
    .addOption(flags.redfishPort())
    .addOption(flags.sslCertificate())
    .addOption(flags.sslKey());

/** Whether the user has set an option, by its flag or its variable. */
export const isGiven = (command: Command, name: string): boolean =>
  ['cli', 'env'].includes(command.getOptionValueSource(name) ?? '');

export const flagOf = (name: string): string => `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;

export function argumentsFor(settings: UpSettings, names: readonly (keyof UpSettings)[]): string[] {
  return names.flatMap((name) =>
    settings[name] === undefined ? [] : `${flagOf(name)}=${settings[name]}`,
  );
}

const path = (stateDir: string): string => join(stateDir, 'up.json');

/**
 * Saves the settings, so that `down --purge` can start the same services again to remove their
 * machines.
 */
export function saveSettings(settings: UpSettings): Promise<void> {
  return writeRecord(path(settings.stateDir), { format: 1, ...settings });
}

export async function savedSettings(stateDir: string): Promise<UpSettings | undefined> {
  const saved = await readRecord(path(stateDir), UpSettings.extend({ format }));
  return saved && UpSettings.parse({ ...saved, stateDir });
}
