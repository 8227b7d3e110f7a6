import { refuseChange } from '..';
import { host, on, planned, record, set } from '../world.fixture';

const hosts = [host('hv1'), host('hv2.lab.test', { others: { ips: ['10.0.0.2'] } })];
const lab = (fields, spec = {}) =>
  record('lab', [set('s', { machineName: 'one', ...fields })], spec);
const refused = (world, { fleet }) =>
  refuseChange({
    next: fleet,
    fleets: [...world.records.values()],
    placements: world.placements,
    hosts,
  }).map(({ path }) => path.slice(1).join('.'));

test.each([
  ['hv1', ['hv1']],
  ['hv1.lab.test', ['hv1']],
  ['hv2', ['hv2.lab.test']],
  ['10.0.0.2', ['hv2.lab.test']],
  ['10.9.9.9', [expect.any(String)]],
  ['hv2.other.test', []],
  ['hv3', []],
])('host: %s puts the machine on %j', (wanted, found) => {
  const { machines } = planned(hosts, lab({ host: wanted }));
  expect(machines).toMatchObject(found.map((name) => ({ name: 'one', host: name })));
});

const image = { volume: 'base' };
const first = { host: 'hv1', disks: [{ image }] };

test.each([
  [{ host: 'hv1.lab.test', autostart: true }, []],
  [{ host: undefined }, []],
  [{ host: '10.0.0.2' }, ['machineSets.0.host']],
  [{ machineName: 'two' }, ['machineSets.0.machineName']],
  [{ machineName: undefined }, ['machineSets.0.machineName']],
  [{ disks: [{ image, size: '9Gi' }] }, []],
])('the change %j is refused at %j', (fields, paths) => {
  expect(refused(planned(hosts, lab(first)), lab({ ...first, ...fields }))).toEqual(paths);
});

test.each([
  [undefined, []],
  ['10.5.0.0/24', ['networks.0.libvirtName']],
])('a second fleet joins a libvirt network, with the subnet %s', (subnet, paths) => {
  const networks = [{ name: 'n', libvirtName: 'lan' }];
  const world = planned(hosts, lab(on('n'), { networks }));
  const other = record('other', [set('s', on('n'))], { networks: [{ ...networks[0], subnet }] });
  expect(refused(world, other)).toEqual(paths);
});
