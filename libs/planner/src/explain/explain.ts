import { domainName, keyOf, type FleetRef, type Host } from '@softmetal/contracts';
import type { Assignment } from '../assign/assignment';
import { assign } from '../assign/attempts';
import { missingMachines } from '../demand/batches';
import type { Demand } from '../demand/demand';
import { selectsHost } from '../demand/selector';
import { isMisfit, misfitText, unknownNetwork } from '../fit/misfit';
import type { Misfit, UnplacedReason } from '../fit/misfit';
import { worldOf, type State } from '../follow';
import { resize } from '../resize/resize';
import { nameInUse } from './summary';

export interface Obstacle {
  host: string;
  /** Absent where the cause holds for the whole host. */
  cell?: number;
  reason: UnplacedReason;
  message: string;
}

/**
 * Why each host and cell does not take a machine, in host order; or why a placed machine keeps an
 * earlier shape. Empty for a machine that fits, or that no fleet asks for.
 */
export function explain({ machine, ...state }: State & { machine: FleetRef }): Obstacle[] {
  const isMachine = ({ fleet: { namespace } }: Demand, name: string) =>
    keyOf({ namespace, name }) === keyOf(machine);

  const { world, stuck } = resize(worldOf(state));
  const unchanged = stuck.find((each) => isMachine(each.demand, each.machine.name));
  if (unchanged) {
    const { placement, reason, message } = unchanged;
    return [{ host: placement.host, cell: unchanged.machine.cell, reason, message }];
  }

  const assignment = assign(world, missingMachines(world));
  for (const [{ demand, hosts }, waiting] of assignment.waiting) {
    if (!waiting.some(({ name }) => isMachine(demand, name))) continue;
    const isBound = demand.set.perHost !== undefined && hosts.length > 0;
    return (isBound ? hosts : world.hosts).flatMap((host) =>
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
  const obstacle = (misfit: Misfit): Obstacle => ({
    host: host.name,
    reason: misfit.reason,
    message: `${demand.set.name} ${misfitText(misfit, host.name)}`,
  });
  if (demand.unknownNetwork !== undefined) return [obstacle(unknownNetwork(demand.unknownNetwork))];
  if (!selectsHost(demand.fleet.spec.hostSelector, host)) {
    const needs = 'a host that hostSelector matches';
    return [obstacle({ reason: 'NoMatchingHost', needs, found: 'does not match' })];
  }
  if (demand.set.host !== undefined && !demand.hosts.some(({ name }) => name === host.name)) {
    const needs = `the host ${demand.set.host}`;
    return [obstacle({ reason: 'NoMatchingHost', needs, found: 'is another' })];
  }

  const ledger = assignment.ledger(host);
  const holder = assignment.holderOf(demand, machine.name);
  if (holder) return [{ host: host.name, ...nameInUse(machine.name, holder) }];
  if (ledger.othersDomains.has(domainName(machine))) {
    const domain = `somebody else's domain on ${host.name}`;
    return [{ host: host.name, ...nameInUse(domainName(machine), domain) }];
  }
  const refusal = ledger.refusal(demand);
  if (refusal) return [obstacle(refusal)];

  return ledger.cells.flatMap((cell) => {
    const outcome = ledger.fitMachine(demand, cell, 'anywhere', assignment.book);
    return isMisfit(outcome) ? { ...obstacle(outcome), cell: cell.id } : [];
  });
}
