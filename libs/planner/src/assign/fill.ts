/** The orders in which cells are offered to the machines of one set. */
import { groupBy, ranked, sum } from '../collections';
import type { Demand } from '../demand/demand';
import { labelOf } from '../demand/selector';
import type { CellLedger } from '../fit/cell-ledger';
import type { HostLedger } from '../fit/host-ledger';
import type { Reach } from '../fit/vfs';

export interface Slot {
  ledger: HostLedger;
  cell: CellLedger;
}

/** Each step places one machine. It ends when there is no room for another. */
type Steps = Generator<void, void>;

/** `admit` places a machine in the slot, if one fits. */
export type Fill = (
  demand: Demand,
  hosts: HostLedger[],
  admit: (slot: Slot, reach: Reach) => boolean,
) => Steps;

type Choice = (demand: Demand, slots: Slot[], admit: (slot: Slot) => boolean) => Steps;

function* inTurn(slots: Slot[], admit: (slot: Slot) => boolean): Steps {
  for (const slot of slots) while (admit(slot)) yield;
}

/** A cell that takes a machine only gets tighter, so one sort is enough. */
const byTightness = (demand: Demand, slots: Slot[]): Slot[] =>
  ranked(slots, ({ cell }) => cell.slack(demand));

/** One machine per group and round, starting with the groups that have the fewest. */
function* levelled(groups: { count: number; steps: Steps }[]): Steps {
  for (let level = 0; groups.length > 0; level++) {
    const open = [];
    for (const group of groups) {
      if (group.count <= level) {
        if (group.steps.next().done) continue;
        yield;
      }
      open.push(group);
    }
    groups = open;
  }
}

export const slotsOf = (hosts: HostLedger[]): Slot[] =>
  hosts.flatMap((ledger) => ledger.cells.map((cell) => ({ ledger, cell })));

/** Far VFs come last. Before that, cells with VFs or hugepages that the set has no use for. */
const sparing = (choose: Choice): Fill =>
  function* (demand, hosts, admit) {
    const byWaste = groupBy(slotsOf(hosts), ({ ledger, cell }) => ledger.waste(cell, demand));
    const mayGoFar = demand.vfs.some(({ mustBeNear }) => !mustBeNear);
    for (const reach of mayGoFar ? (['near', 'anywhere'] as const) : (['near'] as const)) {
      for (const [, slots] of ranked([...byWaste], ([waste]) => [waste])) {
        yield* choose(demand, slots, (slot) => admit(slot, reach));
      }
    }
  };

/** Levels the set's count over the hosts. */
export const overHosts = sparing((demand, slots, admit) => {
  const hosts = [...groupBy(byTightness(demand, slots), ({ ledger }) => ledger)];
  return levelled(
    ranked(hosts, ([{ roster }]) => [roster.of(demand.fleet)?.machines ?? 0]).map(
      ([{ roster }, cells]) => ({ count: roster.inSet(demand), steps: inTurn(cells, admit) }),
    ),
  );
});

export const tightestFirst = sparing((demand, slots, admit) =>
  inTurn(byTightness(demand, slots), admit),
);

export const firstThatFits: Fill = (_demand, hosts, admit) =>
  inTurn(slotsOf(hosts), (slot) => admit(slot, 'anywhere'));

/** Offers each slot to one machine. */
export const oneInEach = (slots: Slot[]): Fill =>
  function* (_demand, _hosts, admit) {
    for (const slot of slots) if (admit(slot, 'near')) yield;
  };

/** Levels the set over the values of its `spreadBy`. Hosts without the label take what is left. */
export const spreading = (fill: Fill): Fill =>
  function* (demand, hosts, admit) {
    const { spreadBy } = demand.set;
    const byValue = groupBy(hosts, ({ host }) =>
      spreadBy === 'host' ? host.name : spreadBy && labelOf(host, spreadBy),
    );
    const inFleet = (group: HostLedger[]) =>
      sum(group, ({ roster }) => roster.of(demand.fleet)?.machines ?? 0);
    const groups = [...byValue].flatMap(([value, group]) => (value === undefined ? [] : [group]));
    yield* levelled(
      ranked(groups, (group) => [inFleet(group)]).map((group) => ({
        count: sum(group, ({ roster }) => roster.inSet(demand)),
        steps: fill(demand, group, admit),
      })),
    );
    yield* fill(demand, byValue.get(undefined) ?? [], admit);
  };
