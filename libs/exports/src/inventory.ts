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
  type Unplaced,
} from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { hasLabels } from '@softmetal/planner';

export interface Scope {
  namespace?: string;
  fleet?: string;
  selector?: LabelSelector;
}

/** Reports why a machine is not in the export. It returns an empty list, for use in `flatMap`. */
export type LeaveOut = (why: string) => [];

/** What an export is made from. */
export interface Inventory {
  fleets: FleetView[];
  machines: MachineView[];
  hosts: HostView[];
  unplaced: Unplaced[];
}

/** A machine whose BMC has answered, so that another tool may be told of it. */
export type ReadyMachine = MachineView & { bmc: BmcEndpoints; spec: MachineSet };

export const absenceOf = ({ namespace, fleet }: Scope): string =>
  `there is no fleet${fleet === undefined ? '' : ` ${fleet}`}${namespace === undefined ? '' : ` in ${namespace}`}`;

export async function takeInventory(client: Client, scope: Scope): Promise<Inventory> {
  const { namespace, fleet, selector } = scope;
  const found = await client.listFleets({ namespace, fleet });
  const fleets = found.filter(({ status }) => status.phase !== 'Deleting');
  if (fleets.length === 0) throw new RequestError('NotFound', absenceOf(scope));
  if (fleet !== undefined && fleets.length > 1) {
    const names = fleets.map(({ metadata }) => displayName(metadata)).join(', ');
    throw new UsageError(`--fleet ${fleet} could mean any of ${names}: add --namespace`);
  }
  const machines: MachineView[] = [];
  const unplaced: Unplaced[] = [];
  for (const { metadata, spec } of fleets) {
    const listed = await client.listMachines(only(metadata));
    const sets = spec.machineSets.filter(({ labels }) => hasLabels(selector, labels));
    const isWanted = ({ set }: { set: string }): boolean => sets.some(({ name }) => name === set);
    machines.push(
      ...listed.items.filter((machine) => isWanted(machine) && machine.phase !== 'Removing'),
    );
    unplaced.push(...listed.unplaced.filter(isWanted));
  }
  return { fleets, machines, unplaced, hosts: await client.listHosts() };
}

export const isOf = ({ metadata }: Fleet, machine: MachineView): boolean =>
  machine.namespace === metadata.namespace && machine.fleet === metadata.name;

export function readyMachines(
  {
    fleets,
    machines,
  }: {
    fleets: Fleet[];
    machines: MachineView[];
  },
  leaveOut: LeaveOut,
): ReadyMachine[] {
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
