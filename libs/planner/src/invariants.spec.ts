import { Placement } from '@softmetal/contracts';
import fc from 'fast-check';
import { checkInvariants, checkTransition, plan, refuseChange, release } from '.';
import { host, on, record, World } from './world.fixture';

const between = (min, max) => fc.integer({ min, max });
const maybe = (arbitrary) => fc.oneof(fc.constant(undefined), arbitrary);

const topology = fc.record({
  cells: between(1, 2),
  cores: between(1, 6),
  threads: fc.constantFrom(1, 2, 4),
  memoryGiB: between(2, 16),
  hugepages: maybe(fc.record({ '1Gi': between(0, 6) })),
  diskGiB: maybe(between(0, 60)),
  vfs: fc
    .array(fc.record({ pf: fc.constantFrom('a', 'b'), cell: maybe(between(0, 1)) }), {
      maxLength: 7,
    })
    .map((vfs) => vfs.map((vf, i) => ({ ...vf, address: `0000:3b:02.${i}` }))),
  others: fc.record({
    cpus: fc.subarray([0, 3, 5]),
    cells: fc.subarray([{ id: 0, memoryMiB: 1024, hugepages: { '1Gi': 1 } }]),
    vfs: fc.subarray(['0000:3b:02.1']),
    // On every host: a MAC that only a silent host knows of cannot be avoided.
    macs: fc.constant(['02:00:00:00:00:01']),
    domains: fc.subarray(['a-x-1']),
  }),
});

/** Few subnets, prefixes and ports, so that fleets contend for them. */
const network = (name) =>
  fc
    .tuple(
      fc.constantFrom(
        { subnet: '10.0.0.0/27' },
        { subnet: '10.0.0.0/27', gateway: '10.0.0.3' },
        {
          subnet: '10.0.0.0/26',
          uplink: 'eth0',
          dhcpPool: { start: '10.0.0.8', end: '10.0.0.19', hostBits: 2 },
        },
        { subnet: '10.0.0.0/28', mode: 'bridge', bridge: 'br0' },
        { subnet: 'fd00::/124', mode: 'nat' },
        { mode: 'sriov', physicalFunctions: ['a', 'b'] },
        { mode: 'sriov', physicalFunctions: ['a', 'b'], bond: true },
      ),
      maybe(fc.constant('02:00:00:00:00:00')),
    )
    .map(([fields, macPrefix]) => ({ name, ...fields, macPrefix }));

const machineSet = (name) =>
  fc
    .tuple(
      fc.oneof(fc.record({ replicas: between(0, 6) }), fc.record({ perHost: between(0, 2) })),
      fc.record({
        vcpus: between(1, 4),
        memory: fc.constantFrom('512Mi', '1Gi', '3Gi'),
        cpuPolicy: fc.constantFrom('shared', 'dedicated'),
        hugepages: fc.constantFrom(undefined, undefined, '1Gi'),
        disks: fc.subarray([{ size: '5Gi' }]),
      }),
      fc.array(fc.constantFrom('n', 'm'), { maxLength: 2 }),
    )
    .map(([count, shape, networks]) => ({ name, ...count, ...shape, ...on(...networks) }));

const fleetName = fc.constantFrom('a', 'b', 'c');
const fleet = fc
  .tuple(
    fleetName,
    fc.tuple(machineSet('x'), machineSet('y')),
    fc.record({
      networks: fc.tuple(network('n'), network('m')),
      cpuExclude: maybe(fc.constantFrom('0', '0-2', '1,4')),
      cpuOvercommit: fc.constantFrom(1, 1.5, 3, 8),
      bmc: fc.record({ firstPort: fc.constantFrom(7998, 7999, 8442) }),
    }),
  )
  .map((args) => record(...args));

const mask = fc.array(fc.boolean(), { minLength: 4, maxLength: 4 });
const step = fc.record({
  action: fc.oneof(
    { weight: 3, arbitrary: fc.record({ apply: fleet, unchecked: fc.boolean() }) },
    fc.record({ scale: fleetName, count: between(0, 5) }),
    fc.record({ remove: fleetName }),
    fc.record({ forget: fleetName }),
    { weight: 2, arbitrary: fc.record({ gone: mask }) },
  ),
  reporting: fc.oneof(fc.constant([true, true, true, true]), mask),
  committed: mask,
});

const hostsOf = fc
  .array(topology, { minLength: 1, maxLength: 4 })
  .map((all) => all.map((fields, i) => host(`hv${i}`, fields)));

function act(world: World, action, commit) {
  const { records, placements, hosts } = world;
  const current = records.get(action.scale ?? action.remove);
  if (action.apply) {
    const next = action.apply.fleet;
    // The invariants may not depend on refuseChange: a restored store has not been through it.
    const refusals = refuseChange({ next, fleets: [...records.values()], placements, hosts });
    if (action.unchecked || refusals.length === 0) records.set(next.metadata.name, action.apply);
  } else if (action.scale && current) {
    const { spec } = current.fleet;
    const sets = spec.machineSets.map((set) => ({
      ...set,
      ['perHost' in set ? 'perHost' : 'replicas']: action.count,
    }));
    records.set(action.scale, record(action.scale, [], { ...spec, machineSets: sets }));
  } else if (action.remove && current) {
    records.set(action.remove, { ...current, state: 'deleting' });
  } else if (action.forget) {
    records.delete(action.forget);
  } else if (action.gone) {
    const gone = new Set(
      world.machines.filter((_, i) => action.gone[i % 4]).map(({ uuid }) => uuid),
    );
    placements.flatMap((placement) => release(placement, gone) ?? []).forEach(commit);
  }
}

test('any history, with any part of each plan committed, holds invariants 1 to 3', () => {
  let placed = 0;
  fc.assert(
    fc.property(hostsOf, fc.array(step, { minLength: 4, maxLength: 14 }), (hosts, steps) => {
      const world = new World(hosts);
      const commit = (placement) => {
        expect(Placement.parse(placement)).toEqual(placement);
        expect(checkTransition(world.placement(placement.host), placement)).toEqual([]);
        world.commit(placement);
        expect(checkInvariants(world.placements, hosts)).toEqual([]);
        expect(checkInvariants(world.placements, [])).toEqual([]);
      };
      for (const { action, reporting, committed } of steps) {
        world.hosts = hosts.filter((_, i) => reporting[i]);
        act(world, action, commit);
        world
          .plan()
          .placements.filter((_, i) => committed[i])
          .forEach(commit);
      }
      const { placements, unplaced, unchanged } = world.plan();
      placements.forEach(commit);
      expect(world.plan()).toEqual({ placements: [], unplaced, unchanged });
      placed += world.machines.length;
    }),
    { seed: 1, numRuns: 300 },
  );
  expect(placed).toBeGreaterThan(1000);
});

test('each machine is placed or explained, whatever the order of hosts and fleets', () => {
  const fleets = fc.uniqueArray(fleet, { selector: (r) => r.fleet.metadata.name });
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
    { seed: 2, numRuns: 200 },
  );
});
