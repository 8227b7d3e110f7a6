import { keyOf } from '@softmetal/contracts';
import { groupBy } from '../collections';
import { countOf } from '../demand/names';
import { refuseCollisions, refuseReservations } from './collisions';
import { refuseHostSelector } from './hosts';
import { refuseNetworkChanges } from './networks';
import type { Change, Refusal, Survivors } from './refusal';
import { refuseLackOfRoom } from './room';
import { refuseBmcNetwork, refuseLosses } from './sets';

/** Why a fleet may not be applied: one refusal for each field at most. Empty if it may be. */
export function refuseChange(change: Change): Refusal[] {
  const { next } = change;
  const key = keyOf(next.metadata);
  const previous = change.fleets.find(({ fleet }) => keyOf(fleet.metadata) === key);
  const survivors = survivorsOf(change);
  const refusals = [
    ...refuseHostSelector(previous?.fleet.spec, next.spec, survivors),
    ...refuseCollisions(change),
    ...refuseReservations(change, previous?.state === 'active' ? previous.fleet.spec.networks : []),
    ...refuseNetworkChanges(next, survivors),
    ...refuseBmcNetwork(next, survivors),
    ...refuseLosses(next, survivors),
    ...(survivors.length > 0 ? refuseLackOfRoom(change, previous) : []),
  ];
  return [...groupBy(refusals, ({ path }) => path.join('.')).values()].map(([first]) => first);
}

function survivorsOf({ next, placements, hosts = [] }: Change): Survivors[] {
  const counts = new Map(next.spec.machineSets.map((set) => [set.name, countOf(set)]));
  const inventory = new Map(hosts.map((host) => [host.name, host]));
  return placements.flatMap((placement): Survivors[] => {
    const fleet = placement.fleets.find((placed) => keyOf(placed) === keyOf(next.metadata));
    const [first, ...rest] = (fleet?.machines ?? []).filter(
      ({ set, index, tombstone }) => tombstone === undefined && index < (counts.get(set) ?? 0),
    );
    if (!fleet || !first) return [];
    return [{ placement, host: inventory.get(placement.host), fleet, machines: [first, ...rest] }];
  });
}
