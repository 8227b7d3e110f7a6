import { type Client, only } from '@softmetal/client';
import {
  type BmcEndpoints,
  displayName,
  type Fleet,
  type FleetView,
  type HostView,
  type LabelSelector,
  type MachineSet,
  type MachineView,
  RequestError,
} from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { hasLabels } from '@softmetal/planner';
import { Deadline } from '../client/deadline';
import { waitUntilReady } from '../client/wait';
import { failIfUnplaced } from '../output/changes';
import { warn } from '../output/terminal';

export interface Scope {
  namespace?: string;
  fleet?: string;
  selector?: LabelSelector;
  wait?: boolean;
  timeout: number;
}

/** What an export is made from. */
export interface Inventory {
  fleets: FleetView[];
  machines: MachineView[];
  hosts: HostView[];
}

/** A machine whose BMC has answered, so that another tool may be told of it. */
export type ReadyMachine = MachineView & { bmc: BmcEndpoints; spec: MachineSet };

export async function takeInventory(client: Client, scope: Scope): Promise<Inventory> {
  const { namespace, fleet, selector } = scope;
  const find = () => client.listFleets({ namespace, fleet });
  const absence = `there is no fleet${fleet === undefined ? '' : ` ${fleet}`}${namespace === undefined ? '' : ` in ${namespace}`}`;
  if (scope.wait) {
    // The caller may have been started before whoever applies the fleet.
    const deadline = new Deadline(scope.timeout);
    await deadline.watch(client, async () => ((await find()).length > 0 ? undefined : absence));
    for (const { metadata, status } of await find()) {
      if (status.phase !== 'Deleting') await waitUntilReady(client, metadata, deadline);
    }
  }
  const fleets = (await find()).filter(({ status }) => status.phase !== 'Deleting');
  if (fleets.length === 0) throw new RequestError('NotFound', absence);
  if (fleet !== undefined && fleets.length > 1) {
    const names = fleets.map(({ metadata }) => displayName(metadata)).join(', ');
    throw new UsageError(`--fleet ${fleet} could mean any of ${names}: add --namespace`);
  }
  const machines: MachineView[] = [];
  for (const { metadata, spec } of fleets) {
    const { items, unplaced } = await client.listMachines(only(metadata));
    const sets = spec.machineSets.filter(({ labels }) => hasLabels(selector, labels));
    const isWanted = ({ set }: { set: string }): boolean => sets.some(({ name }) => name === set);
    machines.push(...items.filter((machine) => isWanted(machine) && machine.phase !== 'Removing'));
    failIfUnplaced(unplaced.filter(isWanted));
  }
  return { fleets, machines, hosts: await client.listHosts() };
}

/** Says why a machine is not in the export, which then ends with exit code 1. */
export function leaveOut(why: string): [] {
  warn(`left out: ${why}`);
  process.exitCode = 1;
  return [];
}

export const isOf = ({ metadata }: Fleet, machine: MachineView): boolean =>
  machine.namespace === metadata.namespace && machine.fleet === metadata.name;

export function readyMachines({
  fleets,
  machines,
}: {
  fleets: Fleet[];
  machines: MachineView[];
}): ReadyMachine[] {
  return machines.flatMap((machine) => {
    const { phase, bmc } = machine;
    const sets = fleets.find((fleet) => isOf(fleet, machine))?.spec.machineSets;
    const spec = sets?.find(({ name }) => name === machine.set);
    if (phase === 'Ready' && bmc && spec) return [{ ...machine, bmc, spec }];
    return leaveOut(`${displayName(machine)} is ${phase}; --wait waits until it is Ready`);
  });
}

/** Returns each machine's login, by the machine's UUID. */
export async function loginsOf(
  client: Client,
  machines: MachineView[],
): Promise<Map<string, Login>> {
  const logins = new Map<string, Login>();
  for (const { uuid, namespace, name } of machines) {
    logins.set(uuid, await client.call('machine.credentials', { namespace, name }));
  }
  return logins;
}
