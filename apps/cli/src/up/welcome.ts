import { type Client, only } from '@softmetal/client';
import { displayName, type HostView, type MachineView } from '@softmetal/contracts';
import type { LoadedFleet } from '@softmetal/manifests';
import type { Deadline } from '../client/deadline';
import { submit } from '../client/submit';
import { waitUntilReady } from '../client/wait';
import { appliedText } from '../output/changes';
import { welcomeColumns } from '../output/columns';
import { table } from '../output/table';
import { count, print, progress, shellWord, warn } from '../output/terminal';
import type { UpSettings } from './settings';
import { simulatedHosts } from './simulated-hosts';

const MAX_SHOWN = 100;

const explain = ({ detail, remedy }: HostView['checks'][number]): string =>
  remedy === undefined ? detail : `${detail} (${remedy})`;

/**
 * Waits for the agents' reports, and shows what their checks found. If the store has lost data, returns
 * the scheduler's account of that. It is no error, because recovery needs the services to stay up.
 */
export async function checkHosts(
  client: Client,
  { hostName, simulate }: UpSettings,
  deadline: Deadline,
): Promise<string | undefined> {
  const own =
    simulate === undefined ? [{ name: hostName }] : await simulatedHosts(simulate, hostName);
  let hold: string | undefined;
  await deadline.watch(client, async () => {
    const all = new Map((await client.listHosts()).map((host) => [host.name, host]));
    const hosts: HostView[] = [];
    for (const { name } of own) {
      const host = all.get(name);
      if (!host || host.phase === 'Silent') return `the agent of ${name} has not reported`;
      const failed = host.checks.find(({ result }) => result === 'failed');
      // A libvirtd that has just started answers only once it has probed QEMU.
      if (failed?.name === 'libvirt' || failed?.name === 'simulator') return explain(failed);
      hosts.push(host);
    }
    hold = (await client.call('fleets.list', { limit: 1 })).problem;
    const [first, usable] = [hosts[0], hosts.some(({ unavailable }) => unavailable === undefined)];
    if (hold === undefined && first && !usable)
      throw new Error(`${first.name} cannot run machines: ${first.unavailable ?? ''}`);
    // The simulated hosts of one process all have the same checks.
    const checks = first?.checks ?? [];
    const passed = checks.filter(({ result }) => result === 'ok');
    const subject = simulate === undefined ? `host ${hostName}` : count(own.length, 'host');
    progress(`${subject}: ${passed.map(explain).join('; ')}`);
    for (const check of checks) if (check.result === 'warning') warn(explain(check));
    return undefined;
  });
  return hold;
}

/** Brings the fleets to Ready, then prints their machines and two commands to try on the first. */
export async function applyAndShow(
  client: Client,
  fleets: LoadedFleet[],
  deadline: Deadline,
  flags: { yes?: boolean },
): Promise<void> {
  let machines: MachineView[] = [];
  for (const fleet of await submit(client, fleets, flags)) {
    progress(appliedText(fleet));
    await waitUntilReady(client, fleet, deadline, fleets);
    machines = machines.concat((await client.listMachines(only(fleet))).items);
  }
  const [first] = machines;
  if (!first?.bmc) return;
  const { username, password } = await client.call('machine.credentials', first);
  const { redfish, ipmi } = first.bmc;
  const line = (words: string[]): string => `  ${words.map(shellWord).join(' ')}`;
  print(`\n${table(machines.slice(0, MAX_SHOWN), welcomeColumns)}`);
  if (machines.length > MAX_SHOWN) print(`"softmetal get machines" lists all ${machines.length}.`);
  print(`\nTry the BMC of ${displayName(first)}:\n`);
  print(line(['curl', '-sSk', '-u', `${username}:${password}`, redfish]));
  const lan = ipmi && ['-I', 'lanplus', '-H', ipmi.host, '-p', String(ipmi.port)];
  if (lan) print(line(['ipmitool', ...lan, '-U', username, '-P', password, 'power', 'status']));
  print('');
}
