import { createInterface } from 'node:readline/promises';
import { Option } from 'commander';
import { type Client, send } from '@softmetal/client';
import { type ApiReply, displayName, type FleetRef, RequestError } from '@softmetal/contracts';
import type { LoadedFleet } from '@softmetal/manifests';
import { awaitingUser, count } from '../output/terminal';

export async function submit(
  client: Client,
  fleets: LoadedFleet[],
  flags: { yes?: boolean },
): Promise<ApiReply<'fleet.apply'>['fleets']> {
  await confirmRemoval(flags, async () => (await send(client, 'fleet.preview', fleets)).removed);
  return (await send(client, 'fleet.apply', fleets)).fleets;
}

/** Whether applying the fleet again would change nothing. */
export async function isApplied(client: Client, { fleet }: LoadedFleet): Promise<boolean> {
  try {
    return (await client.call('fleet.preview', fleet)).differs === false;
  } catch (error) {
    if (error instanceof RequestError && ['Invalid', 'Refused'].includes(error.code)) return false;
    throw error;
  }
}

export const yesOption = (): Option => new Option('-y, --yes', 'remove machines without asking');

const MAX_NAMED = 10;

export function confirmRemoval(
  flags: { yes?: boolean },
  findRemoved: () => Promise<FleetRef[]>,
): Promise<void> {
  return confirm(flags, async () => {
    const removed = await findRemoved();
    if (removed.length === 0) return undefined;
    const names =
      removed.slice(0, MAX_NAMED).map(displayName).join(', ') +
      (removed.length > MAX_NAMED ? ', …' : '');
    return `This removes ${count(removed.length, 'machine')}, disks and all: ${names}`;
  });
}

/**
 * Asks for confirmation at a terminal, if there is a loss to describe, and throws unless the answer is
 * yes. A script is never asked.
 */
export async function confirm(
  { yes }: { yes?: boolean },
  describeLoss: () => Promise<string | undefined>,
): Promise<void> {
  if (yes || !process.stdin.isTTY) return;
  const loss = await describeLoss();
  if (loss === undefined) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await awaitingUser(
    new Promise<string>((resolve) => {
      terminal.once('close', () => resolve(''));
      terminal.question(`${loss}\nGo on? [y/N] `).then(resolve, () => resolve(''));
    }),
  );
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('cancelled: nothing was changed');
}
