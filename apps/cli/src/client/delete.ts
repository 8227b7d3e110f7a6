import { type Client, only } from '@softmetal/client';
import {
  type ApiReply,
  displayName,
  type Fleet,
  type FleetRef,
  type FleetView,
  type MachineView,
  RequestError,
} from '@softmetal/contracts';
import { merged, removalOf } from '@softmetal/manifests';
import { warn } from '../output/terminal';
import type { Deadline } from './deadline';

type Deletion = ApiReply<'fleet.delete'>;

/**
 * Refuses fleets that Kubernetes owns. Call it before anything is deleted, so that a refusal
 * changes nothing.
 */
export function refuseOwned(fleets: FleetView[]): void {
  const lines = fleets.flatMap(({ metadata, status: { owner } }) =>
    owner
      ? `fleet ${displayName(metadata)} belongs to the Kubernetes ${owner} of this name: ` +
        'delete that with kubectl or, if its cluster is gone, add --force'
      : [],
  );
  if (lines.length > 0) throw new RequestError('Refused', lines.join('\n'));
}

/** Deletes a fleet that was listed a moment ago, in its owner's name if it has one. */
export async function deleteFleet(
  client: Client,
  { metadata, status }: FleetView,
): Promise<Deletion> {
  const ref = { namespace: metadata.namespace, name: metadata.name };
  const { owner, generation } = status;
  try {
    return await (owner
      ? client.call('resource.delete', { ...ref, owner })
      : client.call('fleet.delete', ref));
  } catch (error) {
    // Another client deleted it first, or an outage lost the reply to our own earlier attempt.
    if (error instanceof RequestError && error.code === 'NotFound') return { ...ref, generation };
    throw error;
  }
}

export function waitUntilGone(
  client: Client,
  deletion: Deletion,
  deadline: Deadline,
): Promise<void> {
  const name = `fleet ${displayName(deletion)}`;
  return deadline.watch(client, async () => {
    const fleet = await client.getFleet(deletion);
    if (!fleet) return undefined;
    const { generation, message = '' } = fleet.status;
    if (generation <= (deletion.generation ?? Infinity))
      return `${name} is not gone yet: ${message}`;
    warn(`${name} went with its machines, but a new one of that name has been applied since`);
    return undefined;
  });
}

/** Some of a fleet's machines, which OpenShift's files name. */
export interface PartRemoval {
  manifest: Fleet;
  machines: MachineView[];
  /** The names of the machines that go, placed or not. */
  names: string[];
}

/**
 * Plans the removal of some of a fleet's machines. It returns undefined if they are all that the
 * fleet has.
 */
export async function planRemoval(
  client: Client,
  stored: Fleet,
  part: Fleet,
): Promise<PartRemoval | undefined> {
  const manifest = removalOf(part);
  const left = new Set(merged(stored, manifest).spec.machineSets.map(({ name }) => name));
  if (left.size === 0) return undefined;
  const { items } = await client.listMachines(only(stored.metadata));
  const names = stored.spec.machineSets
    .filter(({ name }) => !left.has(name))
    .map(({ name, machineName = name }) => machineName);
  return { manifest, names, machines: items.filter(({ set }) => !left.has(set)) };
}

export const noneOf = (fleet: string): RequestError =>
  new RequestError('NotFound', `fleet ${fleet} has none of the machines in the files`);

export function waitUntilRemoved(
  client: Client,
  fleet: FleetRef,
  { machines }: PartRemoval,
  deadline: Deadline,
): Promise<void> {
  const removed = new Set(machines.map(({ uuid }) => uuid));
  return deadline.watch(client, async () => {
    const left = (await client.listMachines(only(fleet))).items.find(({ uuid }) =>
      removed.has(uuid),
    );
    if (!left) return undefined;
    const stored = left.phase === 'Removing' ? undefined : await client.getFleet(fleet);
    if (stored?.spec.machineSets.some(({ name }) => name === left.set)) {
      throw new Error(`the removal was superseded: another change has kept machine ${left.name}`);
    }
    return `machine ${left.name} is not gone yet: ${left.message ?? left.phase}`;
  });
}
