/**
 * Explains why machines are unplaced. It reads the capacities after the plan, so the numbers that
 * it quotes are what is left free.
 */
import {
  domainName,
  type FleetRef,
  type Host,
  keyOf,
  type Obstacle,
  SIMULATED_LABEL,
  type Unplaced,
} from '@softmetal/contracts';
import { assign } from './assign/assign';
import type { Assignment } from './assign/assignment';
import { groupBy, ranked } from './collections';
import { type Batch, missingMachines } from './demand/batches';
import type { Demand } from './demand/demand';
import { selectsHost } from './demand/selector';
import {
  counted,
  type FitFailure,
  fitFailureText,
  isFitFailure,
  REASONS,
  unknownNetwork,
  type UnplacedReason,
} from './fit/fit-failure';
import { planningStateOf, type State } from './apply-records';
import { resize } from './resize/resize';

/**
 * Why each host and cell does not take a machine, in host order; or why a placed machine keeps an
 * earlier shape. Empty for a machine that fits, or that no fleet asks for.
 */
export function explain({ machine, ...state }: State & { machine: FleetRef }): Obstacle[] {
  const isMachine = ({ fleet: { namespace } }: Demand, name: string) =>
    keyOf({ namespace, name }) === keyOf(machine);

  const { planning, blocked } = resize(planningStateOf(state));
  const unchanged = blocked.find((each) => isMachine(each.demand, each.machine.name));
  if (unchanged) {
    const { placement, reason, message } = unchanged;
    return [{ host: placement.host, cell: unchanged.machine.cell, reason, message }];
  }

  const assignment = assign(planning, missingMachines(planning));
  for (const [{ demand, hosts }, waiting] of assignment.waiting) {
    if (!waiting.some(({ name }) => isMachine(demand, name))) continue;
    const isBound = demand.set.perHost !== undefined && hosts.length > 0;
    return (isBound ? hosts : planning.hosts).flatMap((host) =>
      obstaclesOn(host, demand, machine, assignment),
    );
  }
  return [];
}

function obstaclesOn(
  host: Host,
  demand: Demand,
  machine: FleetRef,
  assignment: Assignment,
): Obstacle[] {
  const obstacle = (fitFailure: FitFailure): Obstacle => ({
    host: host.name,
    reason: fitFailure.reason,
    message: `${demand.set.name} ${fitFailureText(fitFailure, host.name)}`,
  });
  if (demand.unknownNetwork !== undefined) return [obstacle(unknownNetwork(demand.unknownNetwork))];
  if (!selectsHost(demand.fleet.spec.hostSelector, host)) {
    const needs = 'a host that hostSelector matches';
    return [obstacle({ reason: 'NoMatchingHost', needs, found: 'does not match' })];
  }
  if (!demand.hosts.some(({ name }) => name === host.name)) {
    const [needs, found] =
      demand.set.host === undefined
        ? [`a real host, unless hostSelector names ${SIMULATED_LABEL}`, 'is simulated']
        : [`the host ${demand.set.host}`, 'is another'];
    return [obstacle({ reason: 'NoMatchingHost', needs, found })];
  }

  const capacity = assignment.capacity(host);
  const holder = assignment.holderOf(demand, machine.name);
  if (holder) return [{ host: host.name, ...nameInUse(machine.name, holder) }];
  if (capacity.othersDomains.has(domainName(machine))) {
    const domain = `somebody else's domain on ${host.name}`;
    return [{ host: host.name, ...nameInUse(domainName(machine), domain) }];
  }
  const refusal = capacity.refusal(demand);
  if (refusal) return [obstacle(refusal)];

  return capacity.cells.flatMap((cell) => {
    const outcome = capacity.fitMachine(demand, cell, 'anywhere', assignment.allocator);
    return isFitFailure(outcome) ? { ...obstacle(outcome), cell: cell.id } : [];
  });
}

/** The most needs, hosts for each need, and cells for each host that a message names. */
const SHOWN = { needs: 3, hosts: 3, cells: 4 };

interface UnplacedCause {
  reason: UnplacedReason;
  message: string;
}
type HostFitFailure = FitFailure & { host: string };

export function summarize(batch: Batch, assignment: Assignment, hostCount: number): Unplaced[] {
  const waiting = assignment.waiting.get(batch);
  if (!waiting) return [];
  const { namespace, name: fleet } = batch.demand.fleet;
  const verdict = impossible(batch, hostCount) ?? lacksRoom(batch, assignment);
  return ranked(waiting, ({ index }) => [index]).map(({ name }) => {
    const holder = assignment.holderOf(batch.demand, name);
    const why = holder
      ? nameInUse(name, holder)
      : 'reason' in verdict
        ? verdict
        : nameInUse(domainName({ namespace, name }), `somebody else's domain on ${verdict.roomOn}`);
    return { name, namespace, fleet, set: batch.demand.set.name, ...why };
  });
}

const nameInUse = (name: string, holder: string): UnplacedCause => ({
  reason: 'NameInUse',
  message: `the name ${name} is held by ${holder}`,
});

function impossible({ demand, hosts }: Batch, hostCount: number): UnplacedCause | undefined {
  const { set } = demand;
  if (demand.unknownNetwork !== undefined) {
    const { reason, needs } = unknownNetwork(demand.unknownNetwork);
    return { reason, message: `${set.name} needs ${needs}` };
  }
  if (hosts.length > 0) return undefined;
  if (set.host !== undefined && hostCount > 0) {
    const which = demand.fleet.spec.hostSelector ? 'no host that hostSelector matches' : 'no host';
    const message = `${set.name} needs the host ${set.host}; ${which} goes by that`;
    return { reason: 'NoMatchingHost', message };
  }
  const found =
    hostCount === 0 ? 'there is none' : `hostSelector matches 0 of ${counted(hostCount, 'host')}`;
  return { reason: 'NoMatchingHost', message: `${set.name} needs a host; ${found}` };
}

/**
 * Explains which resource is lacking. If some host has room, only the machine's name can have kept
 * it away.
 */
function lacksRoom(
  { demand, hosts }: Batch,
  assignment: Assignment,
): UnplacedCause | { roomOn: string } {
  const fitFailures: HostFitFailure[] = [];
  for (const host of hosts) {
    const capacity = assignment.capacity(host);
    const refusal = capacity.refusal(demand);
    const outcomes = refusal
      ? [refusal]
      : capacity.cells.map((cell) =>
          capacity.fitMachine(demand, cell, 'anywhere', assignment.allocator),
        );
    for (const outcome of outcomes) {
      if (!isFitFailure(outcome)) return { roomOn: host.name };
      fitFailures.push({ ...outcome, host: host.name });
    }
  }

  const nearestFirst = ranked(fitFailures, ({ reason, found }) => [
    -REASONS.indexOf(reason),
    typeof found === 'object' ? -found.free : 0,
  ]);
  const clauses = [...groupBy(nearestFirst, ({ needs }) => needs)]
    .slice(0, SHOWN.needs)
    .map(([needs, group]) => [needs, ...findings(group)].join('; '));
  return {
    reason: nearestFirst[0]?.reason ?? 'NoMatchingHost',
    message: `${demand.set.name} needs ${clauses.join('. Elsewhere it lacks ')}`,
  };
}

function findings(fitFailures: HostFitFailure[]): string[] {
  const hosts = [
    ...groupBy(
      fitFailures.filter(({ found }) => found),
      ({ host }) => host,
    ),
  ];
  const shown = hosts.slice(0, SHOWN.hosts).map(([host, group]) => {
    const remark = group.find((fitFailure) => fitFailure.remark)?.remark;
    return `${host} ${finding(group)}${remark ? `, ${remark}` : ''}`;
  });
  const more = hosts.length - shown.length;
  return more > 0 ? [...shown, `likewise ${counted(more, 'more host')}`] : shown;
}

function finding(fitFailures: [FitFailure, ...FitFailure[]]): string {
  if (typeof fitFailures[0].found === 'string') return fitFailures[0].found;
  const cells = fitFailures
    .flatMap(({ found }) => (typeof found === 'object' ? [found] : []))
    .slice(0, SHOWN.cells)
    .sort((a, b) => a.cell - b.cell)
    .map(({ cell, text }, i) => `${text}${i === 0 ? ' free' : ''} in cell ${cell}`);
  return `has ${cells.join(' and ')}`;
}
