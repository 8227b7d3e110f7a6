import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { HostStatus, ReportReader, StateStore } from '@softmetal/bus';
import {
  type Host,
  type HostKeys,
  type HostPolicy,
  type PlacedMachine,
  type Placement,
  type Report,
  SILENT_AFTER_MS,
} from '@softmetal/contracts';
import type { ClusterKey } from '@softmetal/credentials';
import { release } from '@softmetal/planner';

/** A host's report, with the scheduler's assessment of it. */
export interface AssessedHost {
  /**
   * The machines are left out if the report comes from another installation, or another key, than the
   * one that has them.
   */
  report: Report;
  silent: boolean;
  /** This is set while the host is silent, and differs for each period of silence. */
  silence: number | undefined;
  /** Whether the host holds a placement that the store has lost. */
  ahead: boolean;
  retired: boolean;
  /** Whether the report has another key than the pinned one. */
  isImpostor: boolean;
  /** Why the host may not be sent secrets now. */
  withoutSecrets: string | undefined;
  /** The host's next placement, if its report shows that some claims can be released. */
  freed?: Placement;
  /** The report's host, with its Node's labels, and `cordoned` and `unavailable` filled in. */
  host: Host;
}

export interface Context {
  /** How many agents say that they are this host. */
  agentCount: number;
  silence?: number;
  key: Pick<ClusterKey, 'id' | 'version'>;
  placement?: Placement;
  policy?: HostPolicy;
}

export const fingerprintOf = ({ publicKey, authority }: HostKeys): string =>
  createHash('sha256').update(`${publicKey} ${authority}`).digest('base64url');

const firstOf = (...reasons: (string | false | undefined)[]): string | undefined =>
  reasons.find((reason) => typeof reason === 'string');

export function assessHost(
  report: Report,
  { agentCount, silence, key, placement, policy }: Context,
): AssessedHost {
  const { keys, cluster } = report;
  const failed = report.checks.find(({ result }) => result === 'failed');
  const stored = placement?.generation ?? 0;
  const [silent, retired] = [agentCount === 0, policy?.retired ?? false];
  const isOtherInstallation =
    (placement?.installation ?? report.installation) !== report.installation;
  const pinned = policy?.pinnedKey;
  const isImpostor = pinned !== undefined && pinned !== (keys && fingerprintOf(keys));
  // A host that knows no cluster yet can still have a placement: it has lost its keys.
  const isOurs = cluster === key.id || cluster === '';
  const ahead = isOurs && (report.generation > stored || report.refusal?.generation === stored);

  const unreachable = firstOf(
    silent && `its agent has been silent for more than ${SILENT_AFTER_MS / 1000} s`,
    agentCount > 1 && `${agentCount} hosts have this name: give one another with --host-name`,
  );
  const reinstalled =
    isOtherInstallation &&
    'it has been reinstalled, or another host has taken its name. If its machines are gone, run "softmetal host retire"';
  const keyFault = firstOf(
    !isOurs &&
      "its cluster key is not the scheduler's. To move an empty host to this cluster, remove its state folder",
    isImpostor && 'its key has changed. If that is expected, run "softmetal host trust"',
    !keys && key.version > 1 && 'its agent is too old for a rotated cluster key: upgrade it',
    (keys?.receipt?.keyVersion ?? 1) > key.version &&
      "its secrets come from a later version of the cluster key than the scheduler's",
  );
  const lostData =
    ahead &&
    `it has placement ${report.generation}, which the store lacks: the store has lost data`;
  const unavailable = firstOf(
    retired && 'it is retired',
    unreachable,
    reinstalled,
    keyFault,
    failed && [failed.detail, failed.remedy].filter(Boolean).join(': '),
    lostData,
  );
  // A host that is ahead would be sent passwords that are out of date.
  const withoutSecrets = firstOf(unreachable, reinstalled, keyFault, lostData);
  const labels = { ...report.host.labels, ...policy?.node?.labels };
  const cordoned = policy && (policy.cordoned || policy.node?.unschedulable === true);
  // The first release's agent reports no features.
  const { features = [] } = report.host;
  return {
    report: isOtherInstallation || isImpostor ? { ...report, generation: 0, machines: [] } : report,
    silent,
    silence,
    ahead,
    retired,
    isImpostor,
    withoutSecrets,
    host: { ...report.host, features, labels, cordoned, unavailable },
  };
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

/**
 * Returns the placement without the claims that the report shows to be unused, or undefined if
 * there are none.
 */
export function released(placement: Placement, report: Report): Placement | undefined {
  const restarted = report.machines
    .filter(({ pending }) => pending === false)
    .map(({ uuid }) => uuid);
  const gone = goneMachines(placement, report);
  const freed = release(placement, gone, {
    generation: report.generation,
    uuids: new Set(restarted),
  });
  return freed ?? withDisksMade(placement, report);
}

/** Records which disks could not be made, so that the user may still correct their image or folder. */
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

/** Assesses every host. A host's object stays the same for as long as its inputs do. */
export class HostTracker {
  /** It is replaced, and never changed, so that a snapshot can hold it. */
  hosts: ReadonlyMap<string, AssessedHost> = new Map();
  /** Changes only when a plan could. Heartbeats, phases and power do not change it. */
  capacityVersion = 0;

  /** The inputs from which each host was last assessed. */
  private inputs = new WeakMap<
    AssessedHost,
    { status: HostStatus; placement?: Placement; policy?: HostPolicy }
  >();
  private assessedVersions: string | undefined;

  constructor(public key: ClusterKey) {}

  /** The store must be at least as new as the reports, or a host would seem to be ahead of it. */
  update(reports: ReportReader, store: StateStore, key: ClusterKey): void {
    const versions = `${reports.version}/${store.version}/${key.version}`;
    if (this.assessedVersions === versions) return;
    if (key !== this.key) [this.key, this.inputs] = [key, new WeakMap()];
    const hosts = new Map<string, AssessedHost>();
    for (const [name, status] of reports.hosts) {
      hosts.set(name, this.assess(status, store.placements.get(name), store.policies.get(name)));
    }
    if (hosts.size !== this.hosts.size) this.capacityVersion++;
    this.hosts = hosts;
    this.assessedVersions = versions;
  }

  private assess(status: HostStatus, placement?: Placement, policy?: HostPolicy): AssessedHost {
    const before = this.hosts.get(status.report.host.name);
    const last = before && this.inputs.get(before);
    if (before && last?.status === status && last.placement === placement && last.policy === policy)
      return before;

    const now = assessHost(status.report, { ...status, key: this.key, placement, policy });
    now.freed = placement && released(placement, now.report);
    if (before && isDeepStrictEqual(before.host, now.host)) now.host = before.host;
    if (now.host !== before?.host || now.freed) this.capacityVersion++;
    this.inputs.set(now, { status, placement, policy });
    return now;
  }
}
