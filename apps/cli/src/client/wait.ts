import { type Client, only } from '@softmetal/client';
import { displayName, type FleetRef, keyOf, type MachineView } from '@softmetal/contracts';
import type { LoadedFleet } from '@softmetal/manifests';
import { showingProgress } from '../output/machine-progress';
import { progress } from '../output/terminal';
import type { Deadline } from './deadline';
import { isApplied } from './submit';

const MAX_NAMED = 10;
/** Listing a bigger fleet after each change would slow its rollout down, so only its count is shown. */
const MAX_FOLLOWED = 500;
const COUNT_PERIOD_MS = 3000;

/** Returns a line for each machine that is not Ready. The fleet's own message names only one. */
function unreadyLines(machines: MachineView[]): string {
  if (machines.length < 2) return '';
  const lines = machines
    .slice(0, MAX_NAMED)
    .map(
      ({ name, host, phase, message }) =>
        `${name} on ${host} is ${phase}${message ? `: ${message}` : ''}`,
    );
  if (machines.length > MAX_NAMED) lines.push(`and ${machines.length - MAX_NAMED} more`);
  return lines.map((line) => `\n  ${line}`).join('');
}

/**
 * Shows each machine's progress. Throws once waiting longer would not help, or,
 * given the files that made `ref.generation`, once another change has replaced what they say.
 */
export async function waitUntilReady(
  client: Client,
  ref: FleetRef & { generation?: number },
  deadline: Deadline,
  files: LoadedFleet[] = [],
): Promise<void> {
  const name = `fleet ${displayName(ref)}`;
  const applied = files.find(({ fleet }) => keyOf(fleet.metadata) === keyOf(ref));
  let { generation } = ref;
  let nextCountAtMs = 0;
  await showingProgress((show) =>
    deadline.watch(client, async () => {
      const fleet = await client.getFleet(ref);
      if (!fleet || fleet.status.phase === 'Deleting') throw new Error(`${name} was deleted`);
      // A new password, or another of OpenShift's machine sets, also makes a new generation.
      if (applied && fleet.status.generation !== generation) {
        if (!(await isApplied(client, applied))) {
          throw new Error(`${name} was superseded: another change has replaced this one`);
        }
        ({ generation } = fleet.status);
      }
      const { phase, message = phase, ready, desired } = fleet.status;
      const isFollowed = desired <= MAX_FOLLOWED;
      const isListed = isFollowed || phase === 'Failed';
      const machines = isListed ? (await client.listMachines(only(ref))).items : [];
      if (isFollowed) show(machines);
      else if (performance.now() >= nextCountAtMs) {
        progress(`  ${ready} of ${desired} machines are Ready`);
        nextCountAtMs = performance.now() + COUNT_PERIOD_MS;
      }
      if (phase === 'Ready') return undefined;
      const state =
        `${name} has ${ready} of ${desired} machines Ready: ${message}` +
        unreadyLines(machines.filter((machine) => machine.phase !== 'Ready'));
      if (phase === 'Failed' || (phase === 'Waiting' && (await waitsInVain(client, ref)))) {
        throw new Error(state);
      }
      return state;
    }),
  );
}

/** While a host is starting or away, machines that do not fit may yet fit. */
async function waitsInVain(client: Client, ref: FleetRef): Promise<boolean> {
  const hosts = await client.listHosts();
  const areAllThere =
    hosts.length > 0 && hosts.every(({ phase }) => ['Ready', 'Retired'].includes(phase));
  // A host may have become Ready since the fleet was read.
  return areAllThere && (await client.getFleet(ref))?.status.phase === 'Waiting';
}

/** The scheduler plans a change before it replies, but the next query may reach another replica. */
export function waitUntilPlanned(
  client: Client,
  ref: FleetRef & { generation: number },
  deadline: Deadline,
): Promise<void> {
  return deadline.watch(client, async () => {
    const { observedGeneration = Infinity, message } = (await client.getFleet(ref))?.status ?? {};
    return observedGeneration < ref.generation ? message : undefined;
  });
}
