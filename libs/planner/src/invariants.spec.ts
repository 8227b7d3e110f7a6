import { Placement } from '@softmetal/contracts';
import fc from 'fast-check';
import { checkInvariants, checkTransition, plan, refuseChange, release } from '.';
import { Agent } from './agent.fixture';
import { same } from './canonical';
import { between, cpuExclude, fleet, fleetName, hostsOf, resizing } from './random.fixture';
import { record, World } from './world.fixture';

const mask = fc.array(fc.boolean(), { minLength: 4, maxLength: 4 });
const mostly = fc.oneof(fc.constant([true, true, true, true]), mask);
const step = fc.record({
  action: fc.oneof(
    { weight: 2, arbitrary: fc.record({ apply: fleet }) },
    { weight: 5, arbitrary: fc.record({ edit: fleetName, fields: resizing }) },
    { weight: 2, arbitrary: fc.record({ edit: fleetName, spec: fc.record({ cpuExclude }) }) },
    fc.record({ edit: fleetName, count: between(0, 5) }),
    fc.record({ remove: fleetName }),
    fc.record({ forget: fleetName }),
  ),
  // The invariants may not depend on refuseChange: a restored store has not been through it.
  unchecked: fc.boolean(),
  reporting: mostly,
  cordoned: mostly.map((open) => open.map((isOpen) => !isOpen)),
  committed: mostly,
  delivered: mostly,
  restarted: mask,
  heard: mask,
});
const fleets = fc.uniqueArray(fleet, { minLength: 1, selector: (r) => r.fleet.metadata.name });

function edited({ fleet: { metadata, spec } }, { fields, count, ...action }) {
  const sets = spec.machineSets.map((set) => ({
    ...set,
    ...fields,
    ...(count !== undefined && { ['perHost' in set ? 'perHost' : 'replicas']: count }),
  }));
  return record(metadata.name, [], { ...spec, ...action.spec, machineSets: sets });
}

function act({ records, placements, hosts }: World, action, unchecked) {
  const current = records.get(action.edit ?? action.remove);
  const next = action.apply ?? (action.edit && current && edited(current, action));
  if (next) {
    const change = { next: next.fleet, fleets: [...records.values()], placements, hosts };
    if (unchecked || refuseChange(change).length === 0) records.set(next.fleet.metadata.name, next);
  } else if (action.remove && current) {
    records.set(action.remove, { ...current, state: 'deleting' });
  } else if (action.forget) {
    records.delete(action.forget);
  }
}

const heldCount = ({ placements }: World) =>
  placements.flatMap((p) => p.fleets.flatMap((f) => f.machines.filter(({ held }) => held))).length;

test('any history, with any part of each plan committed, holds invariants 1 to 4', () => {
  const seen = { placed: 0, held: 0, unchanged: 0 };
  fc.assert(
    fc.property(
      hostsOf,
      fleets,
      fc.array(step, { minLength: 4, maxLength: 12 }),
      (hosts, fleets, steps) => {
        const world = new World(hosts);
        for (const each of fleets) world.records.set(each.fleet.metadata.name, each);
        const agents = hosts.map(({ name }) => new Agent(name));
        const commit = (placement) => {
          const faults = checkTransition(world.placement(placement.host), placement);
          world.commit(placement);
          expect([
            ...faults,
            ...checkInvariants(world.placements, hosts),
            ...agents.flatMap((agent) => agent.unprotected(world.placement(agent.host))),
          ]).toEqual([]);
        };
        const hear = ({ host, report }: Agent) => {
          const placement = world.placement(host);
          const released = report && release(placement, report.gone, report.settled);
          if (released) commit(released);
        };

        for (const { action, unchecked, reporting, cordoned, ...some } of steps) {
          world.hosts = hosts
            .map((h, i) => ({ ...h, cordoned: cordoned[i] }))
            .filter((_, i) => reporting[i]);
          world
            .plan()
            .placements.filter((_, i) => some.committed[i])
            .forEach(commit);
          seen.held += heldCount(world);
          agents.forEach((agent, i) => {
            if (some.delivered[i]) agent.accept(world.placement(agent.host));
            agent.restart(some.restarted);
            if (some.heard[i]) hear(agent);
          });
          act(world, action, unchecked);
        }

        const { placements, ...waiting } = world.plan();
        placements.forEach(commit);
        expect(world.plan()).toEqual({ placements: [], ...waiting });
        expect(checkInvariants(world.placements, [])).toEqual([]);
        expect(world.placements.filter((each) => !same(Placement.parse(each), each))).toEqual([]);
        seen.placed += world.machines.length;
        seen.unchanged += waiting.unchanged.length;

        for (const agent of agents) {
          agent.accept(world.placement(agent.host));
          agent.restart([true]);
          hear(agent);
        }
        expect(heldCount(world)).toBe(0);
        expect(world.machines.filter(({ tombstone }) => tombstone)).toEqual([]);
      },
    ),
    { seed: 1, numRuns: 150 },
  );
  expect(seen.placed).toBeGreaterThan(500);
  expect(seen.held).toBeGreaterThan(150);
  expect(seen.unchanged).toBeGreaterThan(50);
});

test('a change that is admitted reaches every machine that stays, and one that is not would not', () => {
  const edit = fc.record({ fields: resizing });
  fc.assert(
    fc.property(hostsOf, fleet, edit, (hosts, first, action) => {
      const world = new World(hosts);
      world.apply(first);
      const next = edited(first, action);
      const { placements } = world;
      const refusals = refuseChange({ next: next.fleet, fleets: [first], placements, hosts });
      expect(world.apply(next).unchanged.length > 0).toBe(refusals.length > 0);
    }),
    { seed: 3, numRuns: 150 },
  );
});

test('each machine is placed or explained, whatever the order of hosts and fleets', () => {
  const input = { placements: [], newUuid: ({ name }) => name };
  fc.assert(
    fc.property(hostsOf, fleets, (hosts, fleets) => {
      const result = plan({ ...input, hosts, fleets });
      expect(plan({ ...input, hosts: hosts.toReversed(), fleets: fleets.toReversed() })).toEqual(
        result,
      );

      const sets = fleets.flatMap(({ fleet }) => fleet.spec.machineSets);
      const asked = sets.reduce((n, set) => n + (set.replicas ?? set.perHost * hosts.length), 0);
      const machines = result.placements.flatMap((p) => p.fleets.flatMap((f) => f.machines));
      expect(machines.length + result.unplaced.length).toBe(asked);
    }),
    { seed: 2, numRuns: 60 },
  );
});
