/** Chooses a host and a cell for each machine that is asked for and not yet placed. */
import { displayName, domainName, keyOf, type Host } from '@softmetal/contracts';
import { getOrCreate, ranked } from './collections';
import { hardestFirst, nameHolders } from './demand/batches';
import type { Batch, NameHolder, NewMachine, World } from './demand/batches';
import type { Demand } from './demand/demand';
import { AddressBook } from './fit/address-book';
import type { CellLedger } from './fit/cell-ledger';
import { HostLedger, type Grant } from './fit/host-ledger';
import { isMisfit } from './fit/misfit';
import type { Reach } from './fit/vfs';

export interface Admission extends NewMachine {
  host: string;
  grant: Grant;
}

export type Strategy = 'spread' | 'pack';

/** One attempt at placing the batches, on ledgers of its own. */
export class Assignment {
  readonly admitted = new Map<Batch, Admission[]>();
  /** Highest index first, so that the next machine to place is at the end. */
  readonly waiting = new Map<Batch, NewMachine[]>();
  readonly book: AddressBook;
  private readonly holders: Map<string, NameHolder>;
  private readonly ledgers = new Map<Host, HostLedger>();
  placedCount = 0;

  constructor(
    private readonly world: World,
    batches: Batch[],
    strategy: Strategy,
  ) {
    const placements = [...world.placements.values()];
    this.book = new AddressBook(world.fleets.values(), world.hosts, placements);
    this.holders = nameHolders(placements);
    for (const batch of hardestFirst(batches)) this.waiting.set(batch, batch.machines.toReversed());

    // Only a pass that places nothing shows that planning again would place nothing (invariant 2).
    for (let before = -1; before < this.placedCount;) {
      before = this.placedCount;
      for (const batch of this.waiting.keys()) this.place(batch, strategy);
    }
  }

  ledger(host: Host): HostLedger {
    const { placements, fleets } = this.world;
    return getOrCreate(
      this.ledgers,
      host,
      () => new HostLedger(host, placements.get(host.name), fleets),
    );
  }

  /** Says which machine has the name, if one has. */
  holderOf({ fleet: { namespace } }: Demand, name: string): string | undefined {
    const holder = this.holders.get(keyOf({ namespace, name }));
    if (!holder) return undefined;
    if (holder.isRemoving) return 'a machine that is still being removed';
    return `a machine of set ${holder.set} in fleet ${displayName(holder.fleet)}`;
  }

  private place(batch: Batch, strategy: Strategy): void {
    const { demand } = batch;
    if (demand.interfaces.length < demand.shape.interfaces.length) return;
    const machines = this.waiting.get(batch) ?? [];
    const blocked = machines.filter(({ name }) => this.holderOf(demand, name));
    const queue = machines.filter(({ name }) => !this.holderOf(demand, name));

    const prefersNear = demand.vfs.some(({ mustBeNear }) => !mustBeNear);
    for (const reach of prefersNear ? (['near', 'anywhere'] as const) : (['near'] as const)) {
      if (queue.length > 0) this[strategy](batch, queue, reach);
    }
    if (queue.length + blocked.length > 0) this.waiting.set(batch, [...queue, ...blocked]);
    else this.waiting.delete(batch);
  }

  /** Levels the set's count over the hosts, one machine per host and round. */
  private spread(batch: Batch, queue: NewMachine[], reach: Reach): void {
    const { demand } = batch;
    const slots = batch.hosts.map((host) => {
      const ledger = this.ledger(host);
      const cells = ranked(ledger.cells, (cell) => ledger.rank(cell, demand));
      return { ledger, cells, ...ledger.neighbours(demand) };
    });
    let open = ranked(slots, ({ ledger, cells: [best], inFleet }) => [
      inFleet,
      ...(best ? ledger.rank(best, demand) : []),
    ]);
    for (let level = 0; open.length > 0 && queue.length > 0; level++) {
      open = open.filter(
        ({ ledger, cells, inSet }) =>
          inSet > level || cells.some((cell) => this.admit(batch, queue, ledger, cell, reach)),
      );
    }
  }

  /** Fills the tightest cell first. A cell that takes a machine only gets tighter. */
  private pack(batch: Batch, queue: NewMachine[], reach: Reach): void {
    const slots = batch.hosts.flatMap((host) => {
      const ledger = this.ledger(host);
      return ledger.cells.map((cell) => ({ ledger, cell }));
    });
    for (const { ledger, cell } of ranked(slots, (s) => s.ledger.rank(s.cell, batch.demand))) {
      while (this.admit(batch, queue, ledger, cell, reach));
    }
  }

  /** Moves the next machine whose name is free on the host from the queue into the cell. */
  private admit(
    batch: Batch,
    queue: NewMachine[],
    ledger: HostLedger,
    cell: CellLedger,
    reach: Reach,
  ) {
    const { demand } = batch;
    const { namespace } = demand.fleet;
    const next = queue.findLastIndex(
      ({ name }) => !ledger.othersDomains.has(domainName({ namespace, name })),
    );
    const machine = queue[next];
    if (!machine) return false;
    const grant = ledger.fit(demand, cell, reach, this.book);
    if (isMisfit(grant)) return false;

    ledger.take(demand, grant, this.book);
    queue.splice(next, 1);
    const holder = { fleet: demand.fleet, set: demand.set.name, isRemoving: false };
    this.holders.set(keyOf({ namespace, name: machine.name }), holder);
    getOrCreate(this.admitted, batch, () => []).push({ ...machine, host: ledger.host.name, grant });
    this.placedCount += 1;
    return true;
  }
}
