import { dedicated, host, planned, record, set, vf } from '../world.fixture';

const inRack = (name, rack, fields = {}) => host(name, { labels: rack ? { rack } : {}, ...fields });
const workers = (replicas, spreadBy = 'rack') =>
  record('lab', [dedicated('w', 2, { replicas, spreadBy })]);
const counts = (world) =>
  world.hosts.map(({ name }) => world.machines.filter(({ host }) => host === name).length);

test.each([
  [4, [0, 1, 1, 2]],
  [8, [0, 2, 2, 4]],
  [11, [0, 4, 3, 4]],
  [13, [1, 4, 4, 4]],
])('%i replicas over a bare host, a rack of two and a rack of one go %j', (replicas, expected) => {
  const hosts = () => [
    inRack('hv0'),
    inRack('hv1', 'r1'),
    inRack('hv2', 'r1'),
    inRack('hv3', 'r2'),
  ];
  expect(counts(planned(hosts(), workers(replicas)))).toEqual(expected);

  const grown = planned(hosts());
  for (let count = 1; count <= replicas; count++) grown.apply(workers(count));
  expect(counts(grown)).toEqual(expected);
});

test('a rack that joins moves nothing, and gets the next machines', () => {
  const world = planned([inRack('hv1', 'r1')], workers(2));
  world.hosts.push(inRack('hv2', 'r2'));
  expect(world.apply().placements).toEqual([]);
  world.apply(workers(4));
  expect(counts(world)).toEqual([2, 2]);
});

test.each(['host', 'kubernetes.io/hostname'])(
  'spreadBy %s outweighs sparing a host with VFs',
  (by) => {
    const hosts = [host('hv1', { vfs: [vf(0, 'a', 0)] }), host('hv2')];
    expect(counts(planned(hosts, workers(4, by)))).toEqual([2, 2]);
  },
);

test('an even spread is given up to fit a whole fleet, and for no less', () => {
  const beside = (replicas) =>
    planned(
      [host('hv1'), host('hv2')],
      record('lab', [
        dedicated('w', 2, { replicas: 2, spreadBy: 'host' }),
        set('big', { memory: '16Gi', replicas }),
      ]),
    );
  const hostsOfW = (world) => ['lab-w-0', 'lab-w-1'].map((name) => world.machine(name)?.host);
  expect(beside(1).unplaced).toEqual([]);
  expect(hostsOfW(beside(3))).toEqual(['hv1', 'hv2']);
});
