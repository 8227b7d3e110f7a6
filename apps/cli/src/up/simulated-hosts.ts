/** What `--simulate` means to `up`, `join` and `credential issue`. */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Host } from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { readHostsFile } from '@softmetal/manifests';
import { defaultHosts, isHostCount, simulatorFolder } from '@softmetal/simulator';
import { writeDurably } from '@softmetal/state-folder';
import { readSource } from '../client/files';
import { savedSettings, type UpSettings } from './settings';

/** With `isJoining`, a file's hosts get the prefix too, because the cluster may hold the real ones. */
export async function simulatedHosts(
  simulate: string,
  prefix: string,
  { isJoining = false } = {},
): Promise<Host[]> {
  if (isHostCount(simulate)) return defaultHosts(Number(simulate), prefix);
  const source = await readSource(simulate);
  const hosts = readHostsFile(source);
  if (hosts.length === 0) throw new UsageError(`${source.name}: items: it lists no host`);
  return hosts.map((host) => (isJoining ? { ...host, name: `${prefix}-${host.name}` } : host));
}

/** The services get a copy of a hosts file, so that a restart needs neither the file nor standard input. */
export function withOwnCopy(
  settings: UpSettings,
  hosts: Host[],
): { settings: UpSettings; save: () => Promise<void> } {
  if (isHostCount(settings.simulate ?? '0')) return { settings, save: () => Promise.resolve() };
  const text = JSON.stringify({ items: hosts });
  const digest = createHash('sha256').update(text).digest('hex').slice(0, 12);
  const simulate = join(simulatorFolder(settings.stateDir), `hosts-${digest}.json`);
  return { settings: { ...settings, simulate }, save: () => writeDurably(simulate, text) };
}

/** Refuses a switch between real and simulated hosts, which would leave machines without an agent. */
export async function refuseOtherKind({ stateDir, simulate }: UpSettings): Promise<void> {
  const last = await savedSettings(stateDir);
  if (!last || (last.simulate === undefined) === (simulate === undefined)) return;
  const [kind, remedy] = last.simulate
    ? ['simulated hosts', `give --simulate ${last.simulate}`]
    : ['a real host', 'leave --simulate out'];
  throw new UsageError(
    `${stateDir} belongs to ${kind}: ${remedy}, give another --state-dir, or run "softmetal down --purge"`,
  );
}
