import { keyOf, type FleetRef } from '@softmetal/contracts';
import { missingMachines } from '../demand/batches';
import { demandsOf, wantedFleets } from '../demand/demand';
import { isMisfit, type UnplacedReason } from '../fit/misfit';
import { assign, type PlanInput } from '../plan';

export interface Obstacle {
  host: string;
  /** Absent where the cause holds for the whole host. */
  cell?: number;
  reason: UnplacedReason;
  message: string;
}

export function explain(input: Omit<PlanInput, 'newUuid'> & { machine: FleetRef }): Obstacle[] {
  const fleets = wantedFleets(input.fleets);
  const world = {
    fleets,
    hosts: input.hosts,
    placements: new Map(input.placements.map((p) => [p.host, p])),
  };
  const assignment = assign(world, missingMachines(demandsOf(fleets.values(), input.hosts), world));
  for (const [{ demand, hosts }, machines] of assignment.waiting) {
    const { namespace } = demand.fleet;
    if (!machines.some(({ name }) => keyOf({ namespace, name }) === keyOf(input.machine))) continue;
    return hosts.flatMap((host) => {
      const ledger = assignment.ledger(host);
      return ledger.cells.flatMap((cell) => {
        const outcome = ledger.fit(demand, cell, 'anywhere', assignment.book);
        if (!isMisfit(outcome)) return [];
        return {
          host: host.name,
          cell: cell.id,
          reason: outcome.reason,
          message: `needs ${outcome.needs}`,
        };
      });
    });
  }
  return [];
}
