import { describeCells, diffPlacements } from '..';
import { dedicated, host, on, planned, record, set, vf } from '../world.fixture';

const networks = [
  { name: 'pxe', subnet: '10.0.0.0/24' },
  { name: 'data', mode: 'sriov', physicalFunctions: ['a'] },
];

test('describeCells names what has each core and VF', () => {
  const hv1 = host('hv1', {
    cores: 5,
    hugepages: { '1Gi': 4 },
    vfs: [vf(0, 'a', 0), vf(1, 'a', 0), vf(2, 'a', 0), vf(3, 'a')],
    others: { cpus: [6], vfs: ['0000:3b:02.2'], cells: [{ id: 0, memoryMiB: 512 }] },
  });
  const lab = (worker) => record('lab', [worker, set('s')], { networks, cpuExclude: '0,5' });
  const world = planned([hv1], lab(dedicated('w', 4, { memory: '2Gi', ...on('data', 'data') })));
  world.apply(lab(dedicated('w', 2, { hugepages: '1Gi', ...on('data') })));

  const machine = 'lab-w-0';
  expect(describeCells(hv1, world.placement('hv1'), world.state.fleets)).toEqual([
    {
      id: 0,
      cores: [
        { threads: [0, 5], use: 'excluded' },
        { threads: [1, 6], use: 'others' },
        { threads: [2, 7], use: 'dedicated', machine },
        { threads: [3, 8], use: 'held', machine },
        { threads: [4, 9], use: 'shared' },
      ],
      memoryMiB: { total: 16384, ours: 3072, others: 512 },
      hugepages: { '1Gi': { total: 4, ours: 1, others: 0 } },
      vfs: [
        { address: '0000:3b:02.0', pf: 'a', use: 'dedicated', machine },
        { address: '0000:3b:02.1', pf: 'a', use: 'held', machine },
        { address: '0000:3b:02.2', pf: 'a', use: 'others' },
        { address: '0000:3b:02.3', pf: 'a', use: 'free' },
      ],
    },
  ]);
});

test('a core that some fleet may use is free', () => {
  const uses = (...fleets) =>
    describeCells(host('hv1', { cores: 1 }), undefined, fleets)[0].cores[0].use;
  const strict = record('a', [], { cpuExclude: '0' });
  expect([uses(), uses(strict), uses(strict, record('b', []))]).toEqual([
    'free',
    'excluded',
    'free',
  ]);
});

describe('diffPlacements', () => {
  const diff = (from, to) => {
    const world = planned([host('hv1'), host('hv2')], record('lab', from, { networks }));
    const before = world.placements;
    const { placements } = world.apply(record('lab', to, { networks }));
    expect(diffPlacements(before, world.placements)).toEqual(diffPlacements(before, placements));
    return diffPlacements(before, placements);
  };

  test('a tombstone counts as a removal', () => {
    expect(diff([set('a', { replicas: 2 })], [set('a'), set('b')])).toEqual({
      added: [{ name: 'lab-b-0', namespace: 'default', host: 'hv2' }],
      changed: [],
      removed: [{ name: 'lab-a-1', namespace: 'default', host: 'hv2' }],
    });
  });

  test.each([
    [{ memory: '4Gi' }, ['memory 1Gi -> 4Gi'], true],
    [{ vcpus: 4 }, ['vcpus 2 -> 4', 'cpus 0,4 -> 0-1,4-5'], true],
    [on('pxe'), ['interface eth0 none -> pxe'], true],
    [{ disks: [{ size: '1Gi' }], vnc: true }, ['vnc off -> on', 'disk 0 none -> 1Gi'], true],
    [{ ignition: 'secret' }, ['ignition (acts only on new machines)'], false],
  ])('%j reads %j', (fields, changes, needsRestart) => {
    expect(diff([dedicated('w', 2)], [dedicated('w', 2, fields)]).changed).toMatchObject([
      { name: 'lab-w-0', changes, needsRestart },
    ]);
  });

  test('the same size in other units is no change', () => {
    expect(diff([set('w')], [set('w', { memory: '1024Mi', vnc: false })]).changed).toEqual([]);
  });
});
