import { Injectable, Logger } from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus } from '@softmetal/bus';
import {
  type ApiReply,
  Fleet,
  FLEET_API_VERSION,
  type FleetRecord,
  keyOf,
  type MachineSet,
  type PlacedFleet,
  Placement,
  RequestError,
  shapeOf,
  splitNetwork,
  subjects,
} from '@softmetal/contracts';
import { Scheduler } from '../schedule/scheduler';
import { canonical } from '../secrets/host-secrets';
import { ClusterStore } from '../state/cluster-store';
import { aheadOf } from '../state/snapshot';

@Injectable()
export class Recovery {
  private readonly logger = new Logger('recovery');

  constructor(
    private readonly scheduler: Scheduler,
    private readonly store: ClusterStore,
    private readonly bus: Bus,
  ) {}

  /** Takes the placements of the hosts that are ahead of the store. If cut short, it can be run again. */
  async recover(): Promise<ApiReply<'store.recover'>> {
    await this.store.read();
    return this.scheduler.transact(
      async ({ fleets, policies, hosts, placements, hold }, writer) => {
        const ahead = aheadOf(hosts, policies);
        if (ahead.length === 0) {
          if (hold !== undefined) throw new RequestError('Unavailable', hold);
          return { hosts: 0, fleets: 0 };
        }
        const held = await pLimit(16).map(ahead, (name) => this.placementOf(name));

        // The fleets are written first, because planning resumes as soon as the last placement is
        // stored.
        const all = new Map([
          ...placements,
          ...held.map((placement) => [placement.host, placement] as const),
        ]);
        const addresses = [...hosts].map(
          ([name, { report }]) => [name, report.bmc.address] as const,
        );
        refuseDoubleClaims([...all.values()], addresses);
        const records = recoveredRecords(fleets, [...all.values()]);
        for (const record of records) await writer.putFleet(record);
        for (const placement of held) {
          const generation =
            Math.max(placement.generation, placements.get(placement.host)?.generation ?? 0) + 1;
          await writer.putPlacement({ ...placement, generation });
        }
        this.logger.log(`took the placements of ${held.length} hosts`);
        return { hosts: held.length, fleets: records.length };
      },
    );
  }

  private async placementOf(host: string): Promise<Placement> {
    const who = `the agent of ${host}, which must be started or retired first,`;
    const to = { subject: subjects.hostPlacement(host), name: 'placement', who, timeoutMs: 10_000 };
    const placement = await this.bus.request(to, {}, Placement);
    if (placement.host === host) return placement;
    throw new RequestError(
      'Refused',
      `the agent of ${host} sent the placement of ${placement.host}`,
    );
  }
}

/**
 * Refuses placements that claim another host's machine or BMC address, because a host is sent the
 * secrets of whatever its placement names.
 */
export function refuseDoubleClaims(
  placements: Placement[],
  addresses: (readonly [host: string, address: string])[],
): void {
  const owners = new Map(addresses.map(([host, address]) => [canonical(address), host]));
  for (const { host, fleets } of placements) {
    for (const { uuid, bmcAddress } of fleets.flatMap(({ machines }) => machines)) {
      for (const claim of [uuid, bmcAddress ?? uuid].map(canonical)) {
        const other = owners.get(claim) ?? host;
        owners.set(claim, host);
        if (other === host) continue;
        const remedy = 'stop and retire the one that is wrong';
        throw new RequestError('Refused', `${host} and ${other} both claim ${claim}: ${remedy}`);
      }
    }
  }
}

type Part = PlacedFleet & { host: string };

/**
 * Rebuilds the fleets' records after the store has lost data. The scheduler does not act on them,
 * because an old record may ask for fewer machines than exist, and one that is made from placements
 * lacks fields such as the selector.
 */
export function recoveredRecords(
  stored: ReadonlyMap<string, FleetRecord>,
  placements: Placement[],
): FleetRecord[] {
  const parts = new Map<string, [Part, ...Part[]]>();
  for (const fleet of placements.flatMap(({ host, fleets }) =>
    fleets.map((each) => ({ ...each, host })),
  )) {
    parts.set(keyOf(fleet), [fleet, ...(parts.get(keyOf(fleet)) ?? [])]);
  }
  const withMachines = [...parts].map(([key, fleets]): FleetRecord => {
    const old = stored.get(key);
    const generation = (old?.generation ?? 0) + 1;
    const { credentials } = fleets[0];
    return {
      format: 1,
      generation,
      state: 'recovered',
      fleet: fleetFrom(fleets),
      credentials,
      owner: old?.owner,
      snapshots: snapshotsIn(fleets),
    };
  });
  // Such a fleet may have been deleted since the backup, so it is not placed again until it is
  // applied.
  const without = [...stored]
    .filter(([key, { state }]) => state === 'active' && !parts.has(key))
    .map(([, record]): FleetRecord => ({
      ...record,
      generation: record.generation + 1,
      state: 'recovered',
    }));
  return [...withMachines, ...without];
}

/** A snapshot that any host lists is kept. */
function snapshotsIn(parts: Part[]): FleetRecord['snapshots'] {
  const all = parts.flatMap(({ snapshots = [] }) => snapshots);
  return all.length > 0 ? [...new Map(all.map((each) => [each.id, each])).values()] : undefined;
}

/** Rebuilds as much of a fleet as its placements show. */
function fleetFrom(parts: [Part, ...Part[]]): Fleet {
  const [{ namespace, name, vmBridge, bmcNetwork }] = parts;
  const networks = new Map(
    parts.flatMap((part) =>
      part.networks.map((network) => [network.name, splitNetwork(network).spec]),
    ),
  );
  const sets = new Map<string, MachineSet>();
  for (const part of parts) {
    for (const machine of part.machines.filter(({ tombstone }) => tombstone === undefined)) {
      const tail = `${machine.set}-${machine.index}`;
      const counted = machine.name === `${name}-${part.host}-${tail}` ? 'perHost' : 'replicas';
      const hasOwnName = counted === 'replicas' && machine.name !== `${name}-${tail}`;
      const count = Math.max(sets.get(machine.set)?.[counted] ?? 0, machine.index + 1);
      sets.set(machine.set, {
        name: machine.set,
        [counted]: count,
        machineName: hasOwnName ? machine.name : undefined,
        ...shapeOf(part, machine),
        labels: {},
      });
    }
  }
  return Fleet.parse({
    apiVersion: FLEET_API_VERSION,
    kind: 'Fleet',
    metadata: { namespace, name },
    spec: {
      vmBridge,
      bmc: { network: bmcNetwork },
      networks: [...networks.values()],
      machineSets: [...sets.values()],
    },
  });
}
