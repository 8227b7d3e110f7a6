import {
  type ApiReply,
  type FleetRecord,
  type FleetView,
  keyOf,
  type ListRequest,
  type MachineView,
  type Placement,
} from '@softmetal/contracts';
import { manifestOf } from '../fleets/admission';
import { memoize } from '../memoize';
import { isPlanned, placementsOfFleet, type Snapshot } from '../state/snapshot';
import { machinesOn, type MachineState } from './machines';
import { whyUnattached } from './networks';
import { inKeyOrder, pageOfSorted } from './page';

type PhaseAndMessage = Pick<FleetView['status'], 'phase' | 'message'>;

/** Names the first of the machines that a fleet waits for. */
function firstBlocker(
  first: { name: string; phase?: string; message?: string } | undefined,
  count: number,
): string | undefined {
  if (!first) return undefined;
  const more = count > 1 ? ` (and ${count - 1} more)` : '';
  const state = first.phase === undefined ? 'does not fit' : `is ${first.phase}`;
  return `${first.name} ${state}${more}${first.message === undefined ? '' : `: ${first.message}`}`;
}

const MOVING: MachineView['phase'][] = ['Placed', 'Preparing', 'Testing', 'Removing', 'Unknown'];

/**
 * Groups one host's machines by fleet and phase. The result is cached, so a fleet's status costs one
 * lookup per host.
 */
const partsOf = memoize((placement: Placement, machines: readonly MachineState[]) =>
  placement.fleets.map(({ namespace, name: fleet }) => {
    const all = machines.filter((each) => each.namespace === namespace && each.fleet === fleet);
    const within = (...phases: typeof MOVING) => all.filter(({ phase }) => phases.includes(phase));
    const [ready, failed, removing] = [within('Ready'), within('Failed'), within('Removing')];
    return { namespace, fleet, all, ready, failed, removing, moving: within(...MOVING) };
  }),
);

type Group = 'all' | 'ready' | 'failed' | 'removing' | 'moving';

export function statusOf(record: FleetRecord, snapshot: Snapshot): FleetView['status'] {
  const { metadata } = record.fleet;
  const owns = (machine: { namespace: string; fleet: string }): boolean =>
    machine.namespace === metadata.namespace && machine.fleet === metadata.name;
  const placements = placementsOfFleet(keyOf(metadata), snapshot);
  const parts = placements
    .map((placement) => partsOf(placement, machinesOn(placement, snapshot)).find(owns))
    .filter((part) => part !== undefined);
  const count = (group: Group): number => parts.reduce((sum, part) => sum + part[group].length, 0);
  const blockerIn = (group: Group): string | undefined =>
    firstBlocker(parts.find((part) => part[group].length > 0)?.[group][0], count(group));
  const unplaced = snapshot.plan.unplaced.filter(owns);

  const { plan } = snapshot;
  const observedGeneration = plan.fleets.get(keyOf(metadata))?.generation ?? 0;
  // An old plan's findings may be about to clear, for example because a host has just joined.
  const waiting = isPlanned(snapshot) ? 'Waiting' : 'Progressing';

  const phaseOf = (): PhaseAndMessage => {
    if (snapshot.hold !== undefined) return { phase: 'Progressing', message: snapshot.hold };
    if (record.state === 'recovered')
      return { phase: 'Recovered', message: 'it is left as it is until its file is applied again' };
    if (record.state === 'deleting') return { phase: 'Deleting', message: blockerIn('all') };
    if (observedGeneration !== record.generation || plan.committing.has(keyOf(metadata)))
      return { phase: 'Progressing', message: plan.error ?? 'its machines are being placed' };
    // A fleet is Failed or Waiting only when no machine is still in progress, so a caller may stop
    // waiting then.
    if (count('moving') > 0) return { phase: 'Progressing', message: blockerIn('moving') };
    const behind = placements.find(
      ({ host, generation }) => snapshot.hosts.get(host)?.report.generation !== generation,
    );
    if (behind) {
      const why = snapshot.hosts.get(behind.host)?.host.unavailable;
      const message = `${behind.host} has not applied its placement${why ? `: ${why}` : ''}`;
      return { phase: 'Progressing', message };
    }
    if (count('failed') > 0) return { phase: 'Failed', message: blockerIn('failed') };
    for (const { host } of placements) {
      const failure = snapshot.hosts.get(host)?.report.failedNetworks?.find(owns);
      if (failure) return { phase: 'Failed', message: `on ${host}: ${failure.message}` };
    }
    if (unplaced.length > 0)
      return { phase: waiting, message: firstBlocker(unplaced[0], unplaced.length) };
    const [stuck] = snapshot.plan.unchanged.filter(owns);
    if (stuck)
      return { phase: waiting, message: `${stuck.name} cannot change yet: ${stuck.message}` };
    const unattached = whyUnattached(record.fleet, snapshot);
    return unattached ? { phase: waiting, message: unattached } : { phase: 'Ready' };
  };

  const placed = count('all') - count('removing');
  return {
    ...phaseOf(),
    generation: record.generation,
    observedGeneration,
    owner: record.owner,
    desired: placed + unplaced.length,
    placed,
    ready: count('ready'),
  };
}

export function listFleets(snapshot: Snapshot, request: ListRequest): ApiReply<'fleets.list'> {
  const records = [...snapshot.fleets.values()]
    .filter(({ state }) => state !== 'deleted')
    .filter(
      ({ fleet: { metadata } }) =>
        metadata.namespace === (request.namespace ?? metadata.namespace) &&
        metadata.name === (request.fleet ?? metadata.name),
    );
  const sorted = inKeyOrder(records, ({ fleet }) => keyOf(fleet.metadata));
  const viewOf = (record: FleetRecord): FleetView => ({
    ...manifestOf(record),
    status: statusOf(record, snapshot),
  });
  return { ...pageOfSorted(sorted, request, viewOf), problem: snapshot.hold };
}
