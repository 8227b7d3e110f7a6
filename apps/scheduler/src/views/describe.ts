import {
  type ApiReply,
  type FleetRef,
  keyOf,
  RequestError,
  displayName,
} from '@softmetal/contracts';
import { describeCells, explain } from '@softmetal/planner';
import { planInputOf, type Snapshot } from '../schedule/snapshot';
import { hostView } from './hosts';
import { machinesOn, machineView } from './machines';

/** Enough to see the pattern, and few enough to fit in a message. */
const MAX_OBSTACLES = 1000;

export function describeMachine(snapshot: Snapshot, ref: FleetRef): ApiReply<'machine.describe'> {
  const unplaced = snapshot.unplaced.find((machine) => keyOf(machine) === keyOf(ref));
  if (unplaced) {
    const obstacles = explain({ ...planInputOf(snapshot), machine: ref });
    return { unplaced, obstacles: obstacles.slice(0, MAX_OBSTACLES) };
  }
  const machine = [...snapshot.placements.values()]
    .flatMap((placement) => machinesOn(placement, snapshot))
    .find((view) => keyOf(view) === keyOf(ref) || view.uuid === ref.name);
  if (!machine) throw new RequestError('NotFound', `there is no machine ${displayName(ref)}`);
  return { machine: machineView(machine, snapshot), obstacles: [] };
}

export function describeHost(snapshot: Snapshot, name: string): ApiReply<'host.describe'> {
  const known = snapshot.hosts.get(name);
  if (!known) throw new RequestError('NotFound', `there is no host ${name}`);
  const cells = describeCells(known.host, snapshot.placements.get(name), [
    ...snapshot.fleets.values(),
  ]);
  return { host: hostView(known, snapshot), cells };
}
