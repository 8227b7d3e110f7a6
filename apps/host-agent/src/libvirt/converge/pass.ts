import { posix } from 'node:path';
import pLimit from 'p-limit';
import {
  isAttachedTo,
  libvirtNetworkName,
  OPERATION_REASON,
  type PlacedFleet,
  type PlacedNetwork,
  type Placement,
  type Report,
} from '@softmetal/contracts';
import { type Goal, type MachineStatus, RESTART_PENDING } from '../../backend';
import { assignmentsOf, type Assignment } from '../../placement/assignments';
import type { Domain, DomainCache } from '../inventory/domains';
import type { Ledger } from '../ledger';
import { type Links, readLinks } from '../wiring/iproute';
import {
  bmcAddressesOf,
  bondLegsOf,
  ensureBmcAddress,
  trustBondLegs,
} from '../wiring/machine-links';
import { catchFailure, MachineError, NotReadyError } from './errors';
import type { Machines } from './machines';
import { reconnect, type Networks, type NetworkState } from './networks';
import type { Storage } from './storage';

export interface PassParts {
  cache: DomainCache;
  ledger: Ledger;
  storage: Storage;
  networks: Networks;
  machines: Machines;
  hasPassed: Goal['hasPassed'];
  isBusy: (uuid: string) => boolean;
  /** Removes the files of a machine's deleted snapshots. */
  tidy: (assignment: Assignment) => Promise<void>;
  poolDir: string;
}

/** More would gain nothing, because the libvirt client keeps at most four calls open. */
const CONCURRENCY = 4;

/** Makes libvirt match the placement, as far as it can. Machines' statuses are by UUID. */
export async function runPass(
  placement: Placement,
  parts: PassParts,
): Promise<{
  statuses: Map<string, MachineStatus>;
  failedNetworks: NonNullable<Report['failedNetworks']>;
}> {
  const { cache, ledger, networks, machines, hasPassed, isBusy } = parts;
  const statuses = new Map<string, MachineStatus>();
  const assignments = assignmentsOf(placement);
  const live = assignments.filter(({ machine }) => machine.tombstone === undefined);
  const toRemove = assignments.filter(({ machine }) => machine.tombstone !== undefined);

  // 1. Remove what has a tombstone.
  await forEach(toRemove, async (assignment) => {
    const failure = isBusy(assignment.machine.uuid)
      ? busy()
      : await catchFailure(machines.remove(assignment));
    statuses.set(
      assignment.machine.uuid,
      failure ? statusFrom(failure, 'Removing') : { phase: 'Removed' },
    );
  });

  // 2. Remove the pools and networks that nothing needs. New networks may take over their subnets.
  const domains = await cache.read();
  const wanted = new Map([...live.flatMap(networksOf), ...overlaysToKeep(placement)]);
  const specs = new Map([...wanted].map(([name, { network }]) => [name, network]));
  const changing = new Set(live.flatMap(({ machine }) => (machine.held ? machine.uuid : [])));
  const cleanupError = await catchFailure(
    removeUnusedPools(toRemove, live, parts).then(() =>
      networks.removeUnused(specs, [...domains.values()], changing),
    ),
  );
  // A fleet's removal is complete only when its pools and networks have gone.
  if (cleanupError)
    for (const { machine } of toRemove)
      statuses.set(machine.uuid, statusFrom(cleanupError, 'Removing'));

  // 3. Bring up the other networks.
  const networkStates = new Map<string, NetworkState | MachineError>();
  const failedNetworks = [];
  for (const [name, { fleet, network }] of wanted) {
    const state = await catchFailure(networks.ensure(fleet, network, placement.host));
    networkStates.set(name, state);
    if (state instanceof MachineError)
      failedNetworks.push({
        namespace: fleet.namespace,
        fleet: fleet.name,
        message: state.message,
      });
  }

  // 4. Repin and reconnect running guests, before new ones take CPUs that they share.
  // The links are read only if needed, because starting `ip` is the largest cost of an idle pass.
  const bmcAddresses = bmcAddressesOf(placement);
  const legs = live.flatMap(({ machine }) => bondLegsOf(machine));
  const needsLinks =
    bmcAddresses.size + legs.length + ledger.trustedVfs.size > 0 ||
    live.some(({ machine }) => domains.get(machine.uuid)?.running);
  const links: Links = needsLinks ? await readLinks() : new Map();
  const failures = new Map<string, MachineError>();
  await forEach(live, async (assignment) => {
    const domain = domains.get(assignment.machine.uuid);
    if (!domain?.running) return;
    const failure = await catchFailure(
      machines.repin(assignment, domain).then(() => reconnect(domain, links)),
    );
    if (failure) failures.set(domain.ref.uuid, failure);
  });

  // 5. Let bonds change the MACs of their VFs.
  const trustError = await catchFailure(trustBondLegs(legs, ledger, links));
  for (const { machine } of live) {
    if (trustError && bondLegsOf(machine).length > 0) failures.set(machine.uuid, trustError);
  }

  // 6. Define the machines.
  const ensure = async (assignment: Assignment): Promise<MachineStatus> => {
    const { uuid } = assignment.machine;
    if (isBusy(uuid)) throw busy();
    const needs = networksOf(assignment).map(([name]) => networkStates.get(name));
    for (const need of needs) if (need instanceof MachineError) throw need;
    const address = bmcAddresses.get(uuid);
    if (address)
      await ensureBmcAddress(uuid, address, { ledger, links, defined: domains.has(uuid) });
    const { commissioned } = await machines.ensure(assignment, domains.get(uuid), {
      tested: hasPassed(uuid),
    });
    await parts.tidy(assignment);
    const status = { phase: commissioned ? 'Ready' : 'Testing' } as const;
    const failure = failures.get(uuid);
    if (failure) throw failure;
    const waits = needs.some((need) => !(need instanceof MachineError) && need?.restartPending);
    return waits ? { ...status, ...NETWORK_CHANGE_PENDING } : status;
  };
  await forEach(live, async (assignment) => {
    const status = await catchFailure(ensure(assignment));
    const phase = status instanceof NotReadyError ? 'Preparing' : 'Failed';
    const external = networksOf(assignment).flatMap(([name, { network }]) => {
      const state = networkStates.get(name);
      return !(state instanceof MachineError) && state?.isExternal ? network.name : [];
    });
    statuses.set(assignment.machine.uuid, {
      ...(status instanceof MachineError ? statusFrom(status, phase) : status),
      ...(external.length > 0 && { borrowedNetworks: external }),
    });
  });
  return { statuses, failedNetworks };
}

const busy = () => new NotReadyError(OPERATION_REASON, 'its disks are being copied or replaced');

const NETWORK_CHANGE_PENDING = {
  reason: 'NetworkChangePending',
  message: 'a change to its network takes effect once every guest on that network is off',
};

/** Adds what the guest is doing. `domain` must have been read after the pass's last define. */
export function withGuest(status: MachineStatus, domain: Domain | undefined): MachineStatus {
  if (status.phase === 'Removed') return status;
  const seen: MachineStatus = {
    ...status,
    power: domain?.running ? 'On' : 'Off',
    guest: domain?.running?.id,
  };
  // Only in these phases is the definition known to match the placement.
  if (!domain || (status.phase !== 'Ready' && status.phase !== 'Testing')) return seen;
  const { definition, running = definition } = domain;
  if (running.mark?.hardware === definition.mark?.hardware) return { ...seen, pending: false };
  return { ...seen, ...RESTART_PENDING };
}

/** Returns the networks of a machine's interfaces and of its BMC, each with its name in libvirt. */
function networksOf({
  fleet,
  machine,
}: Assignment): (readonly [string, { fleet: PlacedFleet; network: PlacedNetwork }])[] {
  return fleet.networks
    .filter(
      ({ name }) =>
        name === fleet.bmcNetwork || machine.interfaces.some((nic) => nic.network === name),
    )
    .map((network) => [libvirtNetworkName(fleet, network), { fleet, network }]);
}

/** The overlays that the host is attached to, and those that a guest is on until it restarts. */
function overlaysToKeep({ host, fleets }: Placement): ReturnType<typeof networksOf> {
  return fleets.flatMap((fleet) => {
    const live = fleet.machines.filter(({ tombstone }) => tombstone === undefined);
    const held = live.flatMap(({ held = [] }) => held.flatMap(({ interfaces }) => interfaces));
    const isHeld = ({ name }: PlacedNetwork) => held.some(({ network }) => network === name);
    return fleet.networks
      .filter((network) => network.overlay && (isAttachedTo(host, network) || isHeld(network)))
      .map((network) => [libvirtNetworkName(fleet, network), { fleet, network }] as const);
  });
}

async function removeUnusedPools(
  toRemove: Assignment[],
  live: Assignment[],
  { storage, poolDir }: PassParts,
): Promise<void> {
  const foldersOf = (assignments: Assignment[]): string[] =>
    assignments.flatMap(({ shape }) =>
      shape.disks.map(({ folder = poolDir }) => posix.resolve(folder)),
    );
  const inUse = new Set([posix.resolve(poolDir), ...foldersOf(live)]);
  for (const folder of new Set(foldersOf(toRemove))) {
    if (!inUse.has(folder)) await storage.removePoolIfEmpty(folder);
  }
}

function statusFrom(
  { reason, message, disksMade }: MachineError,
  phase: MachineStatus['phase'],
): MachineStatus {
  return { phase, reason, message, disksMade };
}

/** Waits for every item even if one throws, so that no work outlives its pass. */
async function forEach<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const limit = pLimit(CONCURRENCY);
  for (const result of await Promise.allSettled(items.map((item) => limit(work, item)))) {
    if (result.status === 'rejected') throw result.reason;
  }
}
