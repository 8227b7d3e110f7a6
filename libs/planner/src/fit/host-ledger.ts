import {
  formatMebibytes,
  HOST_REDFISH_PORTS,
  keyOf,
  MAX_PLACEMENT_BYTES,
  shapeOf,
  type Host,
  type PlacedFleet,
  type PlacedNetwork,
  type Placement,
  type VirtualFunction,
} from '@softmetal/contracts';
import { getOrCreate, sum } from '../collections';
import type { Demand, WantedFleet } from '../demand/demand';
import { footprintOf } from '../demand/shapes';
import { draw, type AddressBook, type AddressGrant, type Drawn } from './address-book';
import { CellLedger, type CellGrant } from './cell-ledger';
import { isMisfit, type Misfit } from './misfit';
import * as size from './placement-size';
import { RangeSet, spanAt } from './range-set';
import { fitVfs, type Reach, type VfGrant } from './vfs';

/** All that one machine gets. It is valid until the next grant is taken. */
export interface Grant extends CellGrant, AddressGrant {
  cell: CellLedger;
  vfs: VfGrant;
  bmcPort: Drawn;
  bytes: number;
}

/** What one fleet has on the host. */
interface Presence {
  networks: Map<string, PlacedNetwork>;
  shapes: Set<string>;
  machines: number;
  machinesBySet: Map<string, number>;
}

const LAST_PORT = 65535n;
/** Assumed for a fleet whose record is absent. */
const DEFAULT_OVERCOMMIT = 8;

/** What is left of one host. `fit` changes nothing; `take` books exactly what `fit` returned. */
export class HostLedger {
  readonly cells: CellLedger[];
  readonly othersDomains: ReadonlySet<string>;
  private readonly freeVfs: Set<VirtualFunction>;
  private readonly ports = new RangeSet();
  private readonly fleets = new Map<string, Presence>();
  private freeDiskMiB: number;
  private bytes: number;

  constructor(
    readonly host: Host,
    placement: Placement | undefined,
    wanted: ReadonlyMap<string, WantedFleet>,
  ) {
    const fleets = placement?.fleets ?? [];
    const machines = fleets.flatMap((fleet) => fleet.machines);
    const dedicated = new Set(machines.flatMap(({ cpus = [] }) => cpus));
    const ourVfs = machines.flatMap(({ interfaces }) => interfaces.flatMap(({ vfs = [] }) => vfs));
    const takenVfs = new Set([...host.others.vfs, ...ourVfs]);
    const vfs = new Map(host.vfs.map((vf) => [vf.address, vf]));

    this.cells = host.cells.map((cell) => new CellLedger(cell, host.others, dedicated));
    this.cells.sort((a, b) => a.id - b.id);
    this.othersDomains = new Set(host.others.domains);
    this.freeVfs = new Set(
      [...vfs.values()]
        .filter(({ address }) => !takenVfs.has(address))
        .sort((a, b) => (a.address < b.address ? -1 : 1)),
    );
    this.freeDiskMiB = (host.diskGiB ?? Infinity) * 1024;
    this.bytes = size.emptyPlacementBytes(host);
    for (const port of Object.values(HOST_REDFISH_PORTS)) this.ports.add(spanAt(BigInt(port)));
    for (const fleet of fleets) {
      this.holdFleet(fleet);
      this.holdSharedCpus(fleet, wanted.get(keyOf(fleet)));
    }
  }

  /** How many machines of the demand's set, and of its fleet, stay on the host. */
  neighbours({ fleet, set }: Demand): { inSet: number; inFleet: number } {
    const presence = this.fleets.get(fleet.key);
    return { inSet: presence?.machinesBySet.get(set.name) ?? 0, inFleet: presence?.machines ?? 0 };
  }

  /** Lower is better: leave VFs and hugepages to machines that need them, then fit tightly. */
  rank(cell: CellLedger, demand: Demand): number[] {
    const wastesVfs = demand.vfs.length === 0 && this.hasVfsIn(cell);
    const wastesPages = !demand.hugepages && cell.hasHugepages;
    return [Number(wastesVfs) + Number(wastesPages), ...cell.slack(demand)];
  }

  /** Undefined where the placement's present pool must stay. */
  sharedCpus(fleet: WantedFleet | undefined, cellId: number): number[] | undefined {
    const cpus = fleet && this.cell(cellId)?.sharedCpus(fleet);
    return cpus?.length ? cpus : undefined;
  }

  /** Why the host takes no machine of this kind, whatever is free on it. */
  refusal({ shape }: Demand): Misfit | undefined {
    const { cordoned, unavailable, firmware, cells } = this.host;
    const closed = (found: string): Misfit => ({
      reason: 'HostUnavailable',
      needs: 'a host',
      found,
    });
    if (unavailable !== undefined) return closed(`is unavailable (${unavailable.slice(0, 200)})`);
    if (cordoned) return closed('is cordoned');
    if (cells.length === 0) return closed('has no cells');
    if (firmware && !firmware.includes(shape.firmware)) {
      const found = `has ${firmware.join(' and ') || 'none'}`;
      return { reason: 'NoFirmware', needs: `${shape.firmware} firmware`, found };
    }
    return undefined;
  }

  fit(demand: Demand, cell: CellLedger, reach: Reach, book: AddressBook): Grant | Misfit {
    const refusal = this.refusal(demand);
    if (refusal) return refusal;

    const inCell = cell.fit(demand);
    if (isMisfit(inCell)) return inCell;

    const vfs = fitVfs(demand.vfs, this.freeVfs, cell.id, reach);
    if (isMisfit(vfs)) return vfs;

    const freeDiskMiB = Math.max(0, this.freeDiskMiB);
    if (demand.diskMiB > freeDiskMiB) {
      const needs = `${formatMebibytes(demand.diskMiB)} of disk`;
      return {
        reason: 'InsufficientDisk',
        needs,
        found: `has ${formatMebibytes(freeDiskMiB)} free`,
      };
    }

    const { firstPort } = demand.fleet.spec.bmc;
    const bmcPort = draw(this.ports, { first: BigInt(firstPort), last: LAST_PORT });
    if (!bmcPort) {
      const needs = `a BMC port from ${firstPort} to ${LAST_PORT}`;
      return { reason: 'NoFreePort', needs, found: 'has none free' };
    }

    const bytes = this.growthBytes(demand);
    if (this.bytes + bytes > MAX_PLACEMENT_BYTES) {
      const found = `has ${Math.max(0, MAX_PLACEMENT_BYTES - this.bytes)} free, and it takes ${bytes}`;
      const needs = `room in a placement of at most ${MAX_PLACEMENT_BYTES} bytes`;
      return { reason: 'PlacementFull', needs, found };
    }

    const addresses = book.fit(demand, this.fleets.get(demand.fleet.key)?.networks);
    if (isMisfit(addresses)) return addresses;
    const { interfaces, networks } = addresses;
    return { cell, cores: inCell.cores, vfs, bmcPort, bytes, interfaces, networks };
  }

  take(demand: Demand, grant: Grant, book: AddressBook): void {
    grant.cell.take(demand, grant);
    book.take(grant);
    for (const { vf } of grant.vfs) this.freeVfs.delete(vf);
    this.freeDiskMiB -= demand.diskMiB;
    this.ports.add(spanAt(grant.bmcPort.value));
    this.bytes += grant.bytes;

    const presence = this.presence(demand.fleet.key);
    presence.shapes.add(demand.shapeKey);
    for (const network of grant.networks) presence.networks.set(network.name, network);
    count(presence, demand.set.name);
  }

  private growthBytes({ fleet, set, shape, shapeKey, interfaces, vfs }: Demand): number {
    const presence = this.fleets.get(fleet.key);
    const names = { fleet: fleet.name, host: this.host.name, set: set.name };
    const networks = new Set(interfaces.map(({ network }) => network.spec));
    return (
      size.machineBytes(names, shape, vfs.length) +
      (presence ? 0 : size.fleetBytes(fleet, this.host)) +
      (presence?.shapes.has(shapeKey) ? 0 : size.shapeBytes(shape)) +
      sum(networks, (spec) => (presence?.networks.has(spec.name) ? 0 : size.networkBytes(spec)))
    );
  }

  /** Tombstoned machines hold their claims like any other (invariant 4). */
  private holdFleet(fleet: PlacedFleet): void {
    const presence = this.presence(keyOf(fleet));
    for (const network of fleet.networks) presence.networks.set(network.name, network);
    for (const key of Object.keys(fleet.shapes)) presence.shapes.add(key);
    this.bytes +=
      size.fleetBytes(fleet, this.host) +
      sum(fleet.networks, size.networkBytes) +
      sum(Object.values(fleet.shapes), size.shapeBytes);

    for (const machine of fleet.machines) {
      const shape = shapeOf(fleet, machine);
      const footprint = footprintOf(shape);
      const names = { fleet: fleet.name, host: this.host.name, set: machine.set };
      const vfCount = sum(machine.interfaces, ({ vfs = [] }) => vfs.length);
      this.cell(machine.cell)?.holdMemory(footprint);
      this.freeDiskMiB -= footprint.diskMiB;
      this.ports.add(spanAt(BigInt(machine.bmcPort)));
      this.bytes += size.machineBytes(names, shape, vfCount);
      if (machine.tombstone === undefined) count(presence, machine.set);
    }
  }

  private holdSharedCpus(fleet: PlacedFleet, wanted: WantedFleet | undefined): void {
    for (const [key, cpus] of Object.entries(fleet.sharedCpus)) {
      const id = Number(key);
      const shared = fleet.machines.filter((machine) => machine.cell === id && !machine.cpus);
      const vcpus = sum(shared, (machine) => shapeOf(fleet, machine).vcpus);
      if (wanted && this.sharedCpus(wanted, id)) {
        this.cell(id)?.holdShared(wanted, vcpus);
        continue;
      }
      // Every cell is told, since CPUs can have moved between cells.
      const load = vcpus / (wanted?.spec.cpuOvercommit ?? DEFAULT_OVERCOMMIT);
      for (const cell of this.cells) {
        cell.holdFixedPool(keyOf(fleet), { cpus: new Set(cpus), load: cell.id === id ? load : 0 });
      }
    }
  }

  private cell(id: number): CellLedger | undefined {
    return this.cells.find((cell) => cell.id === id);
  }

  private hasVfsIn({ id }: CellLedger): boolean {
    for (const vf of this.freeVfs) if (vf.cell === id) return true;
    return false;
  }

  private presence(fleetKey: string): Presence {
    return getOrCreate(this.fleets, fleetKey, () => ({
      networks: new Map(),
      shapes: new Set(),
      machines: 0,
      machinesBySet: new Map(),
    }));
  }
}

function count(presence: Presence, set: string): void {
  presence.machines += 1;
  presence.machinesBySet.set(set, (presence.machinesBySet.get(set) ?? 0) + 1);
}
