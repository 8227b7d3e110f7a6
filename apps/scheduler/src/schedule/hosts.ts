import {
  type Host,
  type HostPolicy,
  type PlacedMachine,
  type Placement,
  type Report,
  SILENT_AFTER_MS,
} from '@softmetal/contracts';
import { release } from '@softmetal/planner';

/** A host's report, and what the scheduler makes of it. */
export interface KnownHost {
  report: Report;
  silent: boolean;
  /** The report's host, with its Node's labels, and `cordoned` and `unavailable` filled in. */
  host: Host;
}

interface Context {
  silent: boolean;
  cluster: string;
  placement?: Placement;
  policy?: HostPolicy;
}

export function assessHost(
  report: Report,
  { silent, cluster, placement, policy }: Context,
): KnownHost {
  const failed = report.checks.find(({ result }) => result === 'failed');
  const stored = placement?.generation ?? 0;
  const [unavailable] = [
    silent && `its agent has been silent for more than ${SILENT_AFTER_MS / 1000} s`,
    report.cluster !== cluster && "its cluster key is not the scheduler's",
    failed && [failed.detail, failed.remedy].filter(Boolean).join(': '),
    report.refusal,
    report.generation > stored &&
      `it has placement ${report.generation}, and the store only ${stored}: the store has lost data`,
  ].filter((reason) => typeof reason === 'string');
  const labels = { ...report.host.labels, ...policy?.node?.labels };
  const cordoned = policy && (policy.cordoned || policy.node?.unschedulable === true);
  return { report, silent, host: { ...report.host, labels, cordoned, unavailable } };
}

/** Invariant 4: only a report that has seen a machine's tombstone can say that it is gone. */
export function goneMachines(placement: Placement, report: Report): Set<string> {
  const removed = new Set(report.machines.filter((m) => m.phase === 'Removed').map((m) => m.uuid));
  return new Set(
    placement.fleets
      .flatMap(({ machines }) => machines)
      .filter(
        ({ uuid, tombstone = Infinity }) => tombstone <= report.generation && removed.has(uuid),
      )
      .map(({ uuid }) => uuid),
  );
}

/** The placement without what the report shows to be unused, or undefined if that is nothing. */
export function released(placement: Placement, report: Report): Placement | undefined {
  const settled = report.machines
    .filter(({ pending }) => pending === false)
    .map(({ uuid }) => uuid);
  const gone = goneMachines(placement, report);
  const freed = release(placement, gone, {
    generation: report.generation,
    uuids: new Set(settled),
  });
  return freed ?? withDisksMade(placement, report);
}

/** Notes which disks could not be made, so that a slip in their image or folder can be corrected. */
function withDisksMade(placement: Placement, report: Report): Placement | undefined {
  if (report.generation !== placement.generation) return undefined;
  const made = new Map(report.machines.map(({ uuid, disksMade }) => [uuid, disksMade]));
  const isNoted = ({ uuid, disksMade }: PlacedMachine): boolean => made.get(uuid) === disksMade;
  if (placement.fleets.every(({ machines }) => machines.every(isNoted))) return undefined;
  const fleets = placement.fleets.map((fleet) => ({
    ...fleet,
    machines: fleet.machines.map((machine) => ({ ...machine, disksMade: made.get(machine.uuid) })),
  }));
  return { ...placement, generation: placement.generation + 1, fleets };
}
