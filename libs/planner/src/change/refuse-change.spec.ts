import { refuseChange } from '..';
import { dedicated, host, on, planned, record, set } from '../world.fixture';

const pxe = { name: 'pxe', subnet: '10.0.0.0/24', bridge: 'br-pxe' };
const lab = ({ worker = {}, network = {}, ...spec } = {}) =>
  record('lab', [dedicated('w', 1, { ...on('pxe'), ...worker }), set('s')], {
    networks: [{ ...pxe, ...network }],
    ...spec,
  });

const world = planned([host('hv1', { labels: { rack: 'r1' } })], lab());
const refused = ({ fleet }, overrides = {}) =>
  refuseChange({
    next: fleet,
    fleets: [...world.records.values()],
    placements: world.placements,
    hosts: world.hosts,
    ...overrides,
  }).map(({ path }) => path.slice(1).join('.'));

test.each([
  [{}, []],
  [{ worker: { replicas: 9, labels: { a: 'b' }, selfTest: 'none', power: 'on' } }, []],
  [{ worker: { memory: '1024Mi', vnc: false, bootInterface: 'eth0' } }, []],
  [{ worker: { vcpus: 2, memory: '2Gi' } }, ['machineSets.0.vcpus', 'machineSets.0.memory']],
  [{ worker: { hugepages: '2Mi' } }, ['machineSets.0.hugepages']],
  [{ worker: { perHost: 1 } }, ['machineSets.0.perHost']],
  [{ worker: { replicas: 0, vcpus: 2 }, network: { subnet: '10.9.0.0/24' } }, []],
  [
    {
      network: {
        gateway: '10.0.0.1',
        bootFile: 'x',
        dns: ['1.1.1.1'],
        routes: [{ to: '10.1.0.0/16' }],
      },
    },
    [],
  ],
  [{ network: { mode: 'nat' } }, ['networks.0.mode']],
  [{ network: { subnet: '10.9.0.0/24' } }, ['networks.0.subnet']],
  [{ network: { gateway: '10.0.0.254' } }, ['networks.0.gateway']],
  [{ network: { bridge: undefined } }, ['networks.0.bridge']],
  [{ network: { range: { start: '10.0.0.2', end: '10.0.0.2' } } }, []],
  [{ network: { range: { start: '10.0.0.3', end: '10.0.0.9' } } }, ['networks.0.range']],
  [{ network: { dns: Array(60_000).fill('1.1.1.1') } }, ['networks']],
  [{ cpuExclude: '1-3' }, []],
  [{ cpuExclude: '4' }, ['cpuExclude']],
  [{ cpuExclude: '1-3,5-7' }, ['cpuExclude']],
  [{ hostSelector: { matchLabels: { rack: 'r1' } } }, []],
  [{ hostSelector: { matchLabels: { rack: 'r2' } } }, ['hostSelector']],
])('change %# to a placed fleet', (change, paths) => {
  expect(refused(lab(change))).toEqual(paths);
});

test.each([
  [{ 'kubernetes.io/hostname': 'hv1' }, []],
  [{ rack: 'r1' }, ['hostSelector']],
])('selecting %j while the host is unknown is refused at %j', (matchLabels, paths) => {
  expect(refused(lab({ hostSelector: { matchLabels } }), { hosts: [] })).toEqual(paths);
});

test.each([
  [{ subnet: '10.1.0.0/24' }, []],
  [{ subnet: '10.0.0.0/16' }, ['networks.0.subnet']],
  [{ subnet: '10.1.0.0/24', bridge: 'br-pxe' }, ['networks.0.bridge']],
  [{ subnet: '10.0.0.0/24', mode: 'bridge', bridge: 'br0' }, ['networks.0.subnet']],
  [{ subnet: '10.0.0.0/24', mode: 'bridge', bridge: 'br-pxe' }, []],
])("another fleet's network %j is refused at %j", (network, paths) => {
  const other = record('other', [], { networks: [{ name: 'n', ...network }] });
  expect(refused(other, { placements: [] })).toEqual(paths);
  expect(refused(other, { fleets: [] })).toEqual(paths);
});
