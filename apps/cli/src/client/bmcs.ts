/** Reaches BMCs through the scheduler or, where there is none, through a standalone gateway. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { askGateway, hasControlSocket } from '@softmetal/bmc-control';
import type { Client } from '@softmetal/client';
import {
  type ApiReply,
  DEFAULT_NAMESPACE,
  type FaultRule,
  type LabelSelector,
  type Targets,
  type Trace,
} from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { natsUrlPath } from '@softmetal/state-folder';
import { StandaloneFolder } from '@softmetal/vbmc';
import { addClientFlags, type ClientFlags, refOf, withClient } from './client';

export interface BmcFlags extends ClientFlags {
  standalone?: boolean;
  selector?: LabelSelector;
  fleet?: string;
}

/** Without names, a method acts on the machines that the flags select. */
export interface Bmcs {
  addFault(names: string[], rule: FaultRule): Promise<ApiReply<'fault.add'>>;
  clearFaults(names: string[]): Promise<ApiReply<'fault.clear'>>;
  listFaults(names: string[]): Promise<ApiReply<'fault.list'>['items']>;
  link(name: string, nic: string, state: 'up' | 'down'): Promise<ApiReply<'machine.link'>>;
  trace(name: string, after?: number): Promise<Trace>;
}

export const addBmcFlags = (command: Command): Command =>
  addClientFlags(command)
    .option('-n, --namespace <namespace>', "the machines' namespace")
    .option(
      '--standalone',
      "use the state folder's standalone gateway (default: if it has no cluster)",
    );

export function targetsOf(names: string[], flags: BmcFlags): Targets {
  const { selector, fleet, namespace } = flags;
  return {
    selector,
    fleet,
    namespace,
    machines: names.length > 0 ? names.map((name) => refOf(name, flags)) : undefined,
  };
}

const inCluster = (client: Client, flags: BmcFlags): Bmcs => ({
  addFault: (names, rule) => client.call('fault.add', { ...targetsOf(names, flags), rule }),
  clearFaults: (names) => client.call('fault.clear', targetsOf(names, flags)),
  listFaults: async (names) =>
    (await client.pages('fault.list', targetsOf(names, flags))).flatMap(({ items }) => items),
  link: (name, nic, state) =>
    client.call('machine.link', { ...refOf(name, flags), interface: nic, state }),
  trace: (name, after) => client.call('machine.trace', { ...refOf(name, flags), after }),
});

const onGateway = (folder: string): Bmcs => ({
  async addFault(machines, rule) {
    const id = randomBytes(4).toString('hex');
    return {
      id,
      machines: (await askGateway(folder, 'fault.add', { machines, id, rule })).changed,
    };
  },
  async clearFaults(names) {
    const machines = names.length > 0 ? names : undefined;
    return { cleared: (await askGateway(folder, 'fault.clear', { machines })).changed };
  },
  async listFaults(names) {
    const { machines } = await askGateway(folder, 'status', {});
    return Object.entries(machines)
      .filter(
        ([uuid, { name }]) => names.length === 0 || names.includes(name) || names.includes(uuid),
      )
      .flatMap(([, { name, faults = [] }]) =>
        faults.map((fault) => ({ machine: name, namespace: DEFAULT_NAMESPACE, ...fault })),
      );
  },
  async link(machine, mac, state) {
    return {
      changed: (await askGateway(folder, 'link', { machine, mac, up: state === 'up' })).changed > 0,
    };
  },
  trace: (machine, after) => askGateway(folder, 'trace', { machine, after }),
});

export function withBmcs<T>(flags: BmcFlags, work: (bmcs: Bmcs) => Promise<T>): Promise<T> {
  const { path } = new StandaloneFolder(flags.stateDir);
  const hasCluster = flags.natsUrl !== undefined || existsSync(natsUrlPath(flags.stateDir));
  if (!(flags.standalone ?? (!hasCluster && hasControlSocket(path))))
    return withClient(flags, (client) => work(inCluster(client, flags)));
  if (flags.selector ?? flags.fleet ?? flags.namespace)
    throw new UsageError(
      'a standalone gateway has no labels, fleets or namespaces: name its domains',
    );
  return work(onGateway(path));
}
