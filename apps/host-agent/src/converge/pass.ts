import pLimit from 'p-limit';
import type { MachineReport, Placement } from '@softmetal/contracts';
import type { Commissioner } from '../commission/commissioner';
import { networkName } from '../definitions/network';
import type { Domain, DomainCache } from '../inventory/domains';
import type { Link } from '../inventory/links';
import { type Assignment, assignmentsOf, networkOf } from '../placement/assignments';
import { contain, Fault } from './fault';
import type { Machines } from './machines';
import type { Networks, NetworkState } from './networks';

export type MachineStatus = Pick<MachineReport, 'phase' | 'power' | 'reason' | 'message'>;

export interface PassParts {
  cache: DomainCache;
  networks: Networks;
  machines: Machines;
  commissioner: Commissioner;
  links: Map<string, Link>;
}

/** libvirtd serves five calls of one client at a time, and queues the rest. */
const CONCURRENCY = 4;

/** Makes libvirt match the placement, as far as it can. Returns each machine's status, by UUID. */
export async function converge(
  placement: Placement,
  parts: PassParts,
): Promise<Map<string, MachineStatus>> {
  const { cache, networks, machines, commissioner, links } = parts;
  const statuses = new Map<string, MachineStatus>();
  const assignments = assignmentsOf(placement);
  const live = assignments.filter(({ machine }) => machine.tombstone === undefined);
  const doomed = assignments.filter(({ machine }) => machine.tombstone !== undefined);

  // 1. Remove what has a tombstone.
  await forEach(doomed, async (assignment) => {
    commissioner.forget(assignment.machine.uuid);
    const fault = await contain(machines.remove(assignment));
    const status: MachineStatus = fault ? failed(fault, 'Removing') : { phase: 'Removed' };
    statuses.set(assignment.machine.uuid, status);
  });

  // 2. Remove the networks that nothing needs, whose subnets new ones may take over.
  const domains = await cache.read();
  const seen = { domains: [...domains.values()], links };
  const wanted = new Map(
    live.flatMap(({ fleet, machine }) =>
      machine.interfaces.map((nic) => [networkName(fleet, nic.network), { fleet, nic }] as const),
    ),
  );
  await networks.removeUnused(new Set(wanted.keys()), seen.domains);

  // 3. Bring up the others.
  const networkStates = new Map<string, NetworkState | Fault>();
  for (const [name, { fleet, nic }] of wanted) {
    networkStates.set(name, await contain(networks.ensure(fleet, networkOf(fleet, nic), seen)));
  }

  // 4. Define the machines, and test the new ones.
  await forEach(live, async (assignment) => {
    const { fleet, machine } = assignment;
    const domain = domains.get(machine.uuid);
    const needs = machine.interfaces.map((nic) =>
      networkStates.get(networkName(fleet, nic.network)),
    );
    const status = await contain(ensureMachine(assignment, domain, needs, parts));
    statuses.set(machine.uuid, {
      ...(status instanceof Fault ? failed(status, 'Failed') : status),
      power: domain?.active ? 'On' : 'Off',
    });
  });
  return statuses;
}

async function ensureMachine(
  assignment: Assignment,
  domain: Domain | undefined,
  networks: (NetworkState | Fault | undefined)[],
  { machines, commissioner }: PassParts,
): Promise<MachineStatus> {
  const { uuid } = assignment.machine;
  let restartPending = false;
  for (const network of networks) {
    if (network instanceof Fault) throw network;
    restartPending ||= network?.restartPending ?? false;
  }

  const tested = commissioner.stateOf(uuid) === 'passed';
  const { commissioned } = await machines.ensure(assignment, domain, { tested });
  if (!commissioned) {
    const { failure } = commissioner.test(assignment);
    if (failure !== undefined) throw new Fault('SelfTestFailed', failure);
    return { phase: 'Testing' };
  }
  commissioner.forget(uuid);
  if (!restartPending) return { phase: 'Ready' };
  return {
    phase: 'Ready',
    reason: 'NetworkChangePending',
    message: 'a change to its network takes effect once every guest on that network is off',
  };
}

function failed({ reason, message }: Fault, phase: 'Failed' | 'Removing'): MachineStatus {
  return { phase, reason, message };
}

/** Waits for every item even if one throws, so that no work outlives its pass. */
async function forEach<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const limit = pLimit(CONCURRENCY);
  for (const result of await Promise.allSettled(items.map((item) => limit(work, item)))) {
    if (result.status === 'rejected') throw result.reason;
  }
}
