import { MAX_PLACEMENT_BYTES } from '@softmetal/contracts';
import { checkInvariants, release } from '..';
import { dedicated, host, on, planned, record, set, vf } from '../world.fixture';

const networks = [
  { name: 'a', subnet: '10.0.0.0/24', macPrefix: '02:00:00:00:0a:00' },
  { name: 'b', subnet: '10.1.0.0/24', macPrefix: '02:00:00:00:0b:00' },
  { name: 'data', mode: 'sriov', physicalFunctions: ['pf'] },
];
const lab = (fields, spec = {}) => record('lab', [set('w', fields)], { networks, ...spec });
const pinned = (vcpus, spec = {}) => lab({ vcpus, cpuPolicy: 'dedicated' }, spec);
const hv1 = (fields = {}) =>
  host('hv1', { hugepages: { '1Gi': 4 }, vfs: [vf(0, 'pf', 0), vf(1, 'pf', 0)], ...fields });

function changed(...records) {
  const world = planned([hv1()]);
  for (const next of records) expect(world.apply(next).unchanged).toEqual([]);
  expect(checkInvariants(world.placements, world.hosts)).toEqual([]);
  expect(world.plan().placements).toEqual([]);
  return Object.assign(world, { w: world.placed('lab-w-0'), fleet: world.placements[0].fleets[0] });
}

test.each([
  ['growing', pinned(2), pinned(4), [0, 4, 1, 5], [0, 4]],
  ['growing into its own core', pinned(3), pinned(4), [0, 4, 1, 5], [0, 4, 1]],
  ['shrinking', pinned(6), pinned(2), [0, 4], [0, 4, 1, 5, 2, 6]],
  ['excluding a core', pinned(4), pinned(4, { cpuExclude: '0' }), [1, 5, 2, 6], [0, 4, 1, 5]],
  ['excluding an idle sibling', pinned(1), pinned(1, { cpuExclude: '4' }), [1], [0]],
  ['becoming dedicated', lab({}), pinned(2), [0, 4], undefined],
  ['becoming shared', pinned(2), lab({}), undefined, [0, 4]],
])('%s reuses what it can, and holds the former CPUs', (_, from, to, cpus, former) => {
  const { w } = changed(from, to);
  expect([w.cpus, w.held.map((claims) => [claims.cpus, claims.generation])]).toEqual([
    cpus,
    [[former, 2]],
  ]);
});

test.each([
  [{ boot: ['network'], vnc: true, tpm: true }],
  [{ disks: [{ size: '2Gi' }, { size: '1Gi' }] }],
  [{ selfTest: 'none', power: 'on', ignition: '{}', cloudInit: { userData: 'x' } }],
  [{ memory: '1024Mi' }],
])('%j only swaps the shape', (fields) => {
  const base = { cpuPolicy: 'dedicated', disks: [{ size: '1Gi' }], ...on('a') };
  const before = changed(lab(base)).w;
  const { w, fleet } = changed(lab(base), lab({ ...base, ...fields }));
  expect(w).toEqual({ ...before, shape: w.shape });
  expect(Object.values(fleet.shapes)).toMatchObject([fields]);
});

test('spreadBy is no part of a shape', () => {
  expect(changed(lab({})).apply(lab({ spreadBy: 'host' })).placements).toEqual([]);
});

test('a changed cpuExclude just changes the set of a shared machine', () => {
  const { w, fleet } = changed(lab({}), lab({}, { cpuExclude: '0-5' }));
  expect([w.held, fleet.sharedCpus]).toEqual([undefined, { 0: [6, 7] }]);
});

test.each([
  ['memory', { memory: '12Gi' }, { memory: '2Gi' }, set('x', { memory: '5Gi' })],
  ['hugepages', { memory: '4Gi', hugepages: '1Gi' }, {}, set('x', { hugepages: '1Gi' })],
  ['cores', { vcpus: 8, cpuPolicy: 'dedicated' }, { cpuPolicy: 'dedicated' }, dedicated('x', 2)],
  ['shared vCPUs', { vcpus: 64 }, { vcpus: 1 }, set('x')],
  ['VFs', on('data', 'data'), on('data'), set('x', on('data'))],
])('%s that a machine gives up are free only once it has restarted', (_, from, to, rival) => {
  const world = changed(lab(from), lab(to));
  expect(world.apply(record('other', [rival], { networks: [networks[2]] })).unplaced).toHaveLength(
    1,
  );
  world.restartAll();
  expect(world.apply().unplaced).toEqual([]);
});

test('a machine holds the larger of its sizes, not their sum', () => {
  expect(
    changed(lab({ memory: '12Gi', vcpus: 60 }), lab({ memory: '16Gi', vcpus: 64 })).w.held,
  ).toHaveLength(1);
});

test('an interface keeps its MAC, IP and VFs unless it moves to another network', () => {
  const [eth0, eth1, eth2] = changed(lab(on('a', 'data', 'a'))).w.interfaces;
  const { w } = changed(lab(on('a', 'data', 'a')), lab(on('a', 'data', 'b', 'a', 'data')));
  expect(w.interfaces).toMatchObject([
    eth0,
    eth1,
    { network: 'b', ip: '10.1.0.2', mac: '02:00:00:00:0b:00' },
    { network: 'a', ip: '10.0.0.4', mac: '02:00:00:00:0a:02' },
    { vfs: ['0000:3b:02.1'] },
  ]);
  expect(w.held[0].interfaces).toEqual([eth0, eth1, eth2]);
});

test('a network, a shape and a pool that only held claims use stay until the restart', () => {
  const world = changed(lab(on('a')), lab({ cpuPolicy: 'dedicated' }, { networks: [] }));
  const parts = ([
    {
      fleets: [f],
    },
  ]) => [f.networks, Object.keys(f.shapes), Object.keys(f.sharedCpus)].map((l) => l.length);
  expect(parts(world.placements)).toEqual([1, 2, 1]);
  world.restartAll();
  expect(parts(world.placements)).toEqual([0, 1, 0]);
});

test('changing back and forth takes nothing new, and does not grow the placement', () => {
  const [big, small] = [{ vcpus: 8, ...on('a') }, { vcpus: 2 }].map((fields) =>
    lab({ cpuPolicy: 'dedicated', ...fields }),
  );
  const { w } = changed(big, small, big, small, big);
  expect(w).toEqual({ ...changed(big).w, held: [expect.anything(), expect.anything()] });
});

test('a report frees only the claims that were given up by its generation', () => {
  const world = changed(pinned(2), pinned(4), pinned(6));
  const heldAfter = (generation, uuid = world.w.uuid) =>
    release(world.placements[0], new Set(), { generation, uuids: new Set([uuid]) })?.fleets[0]
      .machines[0];
  expect(heldAfter(1)).toBeUndefined();
  expect(heldAfter(3, 'another')).toBeUndefined();
  expect(heldAfter(2).held).toMatchObject([{ generation: 3, cpus: [0, 4, 1, 5] }]);
  expect(heldAfter(3)).not.toHaveProperty('held');
});

test.each([
  ['InsufficientMemory', { memory: '17Gi' }, [hv1(), host('hv2', { memoryGiB: 64 })]],
  ['InsufficientCpu', { vcpus: 65 }, [hv1()]],
  ['InsufficientHugepages', { hugepages: '2Mi' }, [hv1()]],
  ['InsufficientVfs', on('data', 'data', 'data'), [hv1()]],
  ['InsufficientDisk', { disks: [{ size: '2Gi' }] }, [hv1({ diskGiB: 1 })]],
  ['PlacementFull', { ignition: 'x'.repeat(MAX_PLACEMENT_BYTES) }, [hv1()]],
  ['UnknownNetwork', on('nowhere'), [hv1()]],
  ['ChangeRefused', { firmware: 'bios' }, [hv1()]],
  ['HostUnavailable', { memory: '2Gi' }, []],
])('a machine keeps its shape and place, and the plan says %s', (reason, fields, hosts) => {
  const world = changed(lab({}));
  world.hosts = hosts;
  expect(world.apply(lab(fields))).toMatchObject({
    placements: [],
    unplaced: [],
    unchanged: [{ name: 'lab-w-0', namespace: 'default', fleet: 'lab', set: 'w', reason }],
  });
});

test('placed machines are resized before new ones take the room', () => {
  const world = changed(lab({ memory: '4Gi' }));
  expect(
    world.apply(record('a', [set('new', { memory: '12Gi' })]), lab({ memory: '8Gi' })),
  ).toMatchObject({
    unplaced: [{ name: 'a-new-0' }],
    unchanged: [],
  });
});

test('a cordon does not stop a resize', () => {
  const world = changed(lab({}));
  world.hosts = [hv1({ cordoned: true })];
  world.apply(lab({ memory: '2Gi' }));
  expect(world.machines).toMatchObject([{ memoryMiB: 2048 }]);
});
