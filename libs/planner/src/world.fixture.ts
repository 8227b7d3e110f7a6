import { Fleet, Host, type FleetRecord, type Placement } from '@softmetal/contracts';
import { describeMachines, plan, release } from '.';

/** Numbered as Linux does on x86: all first threads, then all second ones. */
export function host(
  name,
  { cells = 1, cores = 4, threads = 2, memoryGiB = 16, hugepages = undefined, ...rest } = {},
) {
  const range = (length) => Array.from({ length }, (_, i) => i);
  return Host.parse({
    name,
    cells: range(cells).map((id) => ({
      id,
      cores: range(cores).map((core) => range(threads).map((t) => (t * cells + id) * cores + core)),
      memoryMiB: memoryGiB * 1024,
      hugepages,
    })),
    ...rest,
  });
}

export const set = (name, fields = {}) => ({ name, vcpus: 1, memory: '1Gi', ...fields });
export const dedicated = (name, vcpus, fields = {}) =>
  set(name, { vcpus, cpuPolicy: 'dedicated', ...fields });
export const vf = (n, pf, cell) => ({ address: `0000:3b:02.${n}`, pf, cell });
export const on = (...networks) => ({
  interfaces: networks.map((network, i) => ({ name: `eth${i}`, network })),
});

export function record(name, machineSets, spec = {}, state = 'active'): FleetRecord {
  const fleet = Fleet.parse({
    apiVersion: 'softmetal.dev/v1',
    kind: 'Fleet',
    metadata: { name },
    spec: { machineSets, ...spec },
  });
  return { format: 1, generation: 1, state, fleet, credentials: { username: 'admin' } };
}

function frozen(value) {
  if (value && typeof value === 'object' && !Object.isFrozen(value)) {
    Object.values(Object.freeze(value)).forEach(frozen);
  }
  return value;
}

/** A scheduler's state. What it hands to the planner is frozen and has been through JSON. */
export class World {
  readonly records = new Map<string, FleetRecord>();
  private readonly byHost = new Map<string, Placement>();
  private uuids = 0;

  constructor(public hosts: Host[]) {}

  get placements() {
    return [...this.byHost.values()];
  }

  get machines() {
    return this.placements.flatMap(describeMachines);
  }

  machine(name) {
    return this.machines.find((machine) => machine.name === name);
  }

  placement(hostName) {
    return this.byHost.get(hostName);
  }

  plan() {
    return plan({
      ...frozen({
        fleets: [...this.records.values()],
        hosts: [...this.hosts],
        placements: this.placements,
      }),
      newUuid: () => `00000000-0000-4000-8000-${String(++this.uuids).padStart(12, '0')}`,
    });
  }

  commit(placement) {
    this.byHost.set(placement.host, frozen(JSON.parse(JSON.stringify(placement))));
  }

  apply(...records) {
    for (const next of records) this.records.set(next.fleet.metadata.name, next);
    const result = this.plan();
    for (const placement of result.placements) this.commit(placement);
    return result;
  }

  /** The machine as its placement stores it. */
  placed(name) {
    const machines = this.placements.flatMap((p) => p.fleets.flatMap((fleet) => fleet.machines));
    return machines.find((machine) => machine.name === name);
  }

  get state() {
    return { fleets: [...this.records.values()], hosts: this.hosts, placements: this.placements };
  }

  restartAll() {
    const uuids = new Set(this.machines.map(({ uuid }) => uuid));
    for (const placement of this.placements) {
      const { generation } = placement;
      this.commit(release(placement, new Set(), { generation, uuids }) ?? placement);
    }
  }

  releaseAll() {
    const all = new Set(this.machines.map(({ uuid }) => uuid));
    for (const placement of this.placements) this.commit(release(placement, all) ?? placement);
  }
}

export function planned(hosts, ...records) {
  const world = new World(hosts);
  return Object.assign(world, { unplaced: world.apply(...records).unplaced });
}
