import { Shape } from '@softmetal/contracts';
import { recoveredRecords, refuseDoubleClaims } from './recovery';

test.each([
  ['lab-s-0', { replicas: 1 }],
  ['lab-hv1-s-0', { perHost: 1 }],
  ['master', { replicas: 1, machineName: 'master' }],
])('a recovered set still asks for %s', (name, expected) => {
  const fleet = {
    namespace: 'default',
    name: 'lab',
    networks: [],
    shapes: { a: Shape.parse({ vcpus: 1, memory: '1Gi' }) },
    machines: [{ name, set: 's', index: 0, shape: 'a' }],
  };
  const [record] = recoveredRecords(new Map(), [{ host: 'hv1', fleets: [fleet] }]);
  const [{ replicas, perHost, machineName }] = record.fleet.spec.machineSets;
  expect({ replicas, perHost, machineName }).toEqual(expected);
});

test.each([
  ["another host's machine", { uuid: 'one' }],
  ["the address of another host's machine", { uuid: 'two', bmcAddress: '10.9.0.1' }],
  ["another host's own address", { uuid: 'two', bmcAddress: '10.0.0.1' }],
])('a placement that claims %s is not recovered', (_, machine) => {
  const on = (host, ...machines) => ({ host, fleets: [{ machines }] });
  const check = (other) => () =>
    refuseDoubleClaims(
      [on('hv1', { uuid: 'one', bmcAddress: '10.9.0.1' }), on('hv2', other)],
      [['hv1', '10.0.0.1']],
    );
  expect(check({ uuid: 'two', bmcAddress: '10.9.0.2' })).not.toThrow();
  expect(check(machine)).toThrow('hv2 and hv1 both claim');
});
