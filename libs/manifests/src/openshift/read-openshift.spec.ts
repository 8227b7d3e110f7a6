import { readFileSync } from 'node:fs';
import { readManifests, readManifestValue } from '../index';
import {
  CLUSTER,
  errorOf,
  fleetOf,
  IGNITION,
  installConfig,
  machine,
  machineSet,
  namesIn,
  read,
  secret,
  warningsOf,
} from './openshift.fixture';

test("an install-config gives the installer's machines", () => {
  const fleet = fleetOf(installConfig(), secret('master-user-data'));
  expect(fleet.metadata).toMatchObject({ name: 'c1', namespace: 'openshift-machine-api' });
  expect(fleet.spec.networks).toEqual([
    { name: 'c1', libvirtName: 'c1', mode: 'nat', subnet: '192.168.126.0/24' },
  ]);
  const [master, worker] = fleet.spec.machineSets;
  expect(master).toMatchObject({
    machineName: 'c1-master-0',
    vcpus: 2,
    memory: '4096Mi',
    firmware: 'bios',
    autostart: false,
    ignition: IGNITION,
    disks: [{ image: { volume: '/var/lib/libvirt/images/c1-base' } }],
    interfaces: [{ network: 'c1' }],
  });
  expect(worker.labels).toEqual({
    [CLUSTER]: 'c1',
    'machine.openshift.io/cluster-api-machine-role': 'worker',
    'machine.openshift.io/cluster-api-machine-type': 'worker',
  });
  expect(worker.ignition).toBeUndefined();
  expect(JSON.stringify(fleet)).not.toContain('hunter2');
  expect(readManifestValue(fleet, 'sent').fleets[0].fleet).toEqual(fleet);
});

test.each([
  [{ controlPlane: { replicas: 2 }, compute: [{ replicas: 0 }] }, ['master-0', 'master-1']],
  [
    {
      compute: [
        { name: 'a', platform: {} },
        { name: 'b', platform: { libvirt: {} } },
      ],
    },
    ['master-0', 'a-0', 'b-0'],
  ],
  [
    { machines: [{ name: 'master' }, { name: 'worker', replicas: 2 }] },
    ['master-0', 'worker-0', 'worker-1'],
  ],
  [{ platform: { libvirt: null }, compute: [] }, ['master-0', 'worker-0']],
])('the pools of %j', (fields, names) => {
  expect(namesIn(fleetOf(installConfig(fields)))).toEqual(names.map((name) => `c1-${name}`));
});

test.each([
  [{ machineCIDR: '10.1.0.0/16' }, '10.1.0.0/16'],
  [{ machineNetwork: [{ cidr: '10.2.0.0/24' }], networkType: 'OVNKubernetes' }, '10.2.0.0/24'],
])('the machine network of %j', (networking, subnet) => {
  expect(fleetOf(installConfig({ networking })).spec.networks[0].subnet).toBe(subnet);
});

test.each([
  ['qemu:///system', undefined],
  ['qemu+tcp://192.168.122.1/system', undefined],
  ['qemu+tcp://localhost:16509/system', undefined],
  ['qemu+ssh://root@HV2.example.test:22/system?no_verify=1', 'hv2.example.test'],
  ['qemu+tls://[fd00::2]/system', 'fd00::2'],
])('%s names the host %s', (uri, host) => {
  expect(fleetOf(machine('m', { uri })).spec.machineSets[0].host).toBe(host);
});

test.each([
  [
    { volume: { poolName: 'p', baseVolumeID: 'b', volumeSize: 2 ** 31 } },
    { disks: [{ size: '2048Mi', image: { volume: 'b', pool: 'p' } }] },
  ],
  [{ ignKey: '/images/w.ign', ignition: null }, { ignitionVolume: '/images/w.ign' }],
  [
    { ignKey: '', uri: '', networkInterfaceName: '' },
    { interfaces: [], disks: [] },
  ],
  [{ cloudInit: { userDataSecret: 's' } }, { cloudInit: { userData: IGNITION } }],
  [
    { firmware: '/usr/share/OVMF/OVMF_CODE.fd', autostart: true },
    { firmware: 'uefi', autostart: true },
  ],
])('the provider config %j', (config, set) => {
  expect(fleetOf(machine('m', config), secret('s')).spec.machineSets).toMatchObject([set]);
});

test('a Machine keeps its name, and stands for the replica of that name', () => {
  const long = `${'a'.repeat(60)}.example.test`;
  const items = [machine('c1-master-0', { domainVcpu: 7 }), machine(long)];
  const fleet = fleetOf(installConfig(), { kind: 'MachineList', items }, machineSet('s', 2));
  expect(namesIn(fleet)).toEqual(['c1-master-0', 'c1-worker-0', long, 's-0', 's-1']);
  expect(fleet.spec.machineSets[0].vcpus).toBe(7);
});

const subnet = (networkInterfaceAddress) => ({ networkInterfaceAddress });

test.each([
  [
    [installConfig({ platform: { aws: { region: 'x' } } })],
    /^f.yaml:6:3: platform.aws: the platform "aws" is not/,
  ],
  [[installConfig({ platform: { none: {} } })], /"none" is not supported/],
  [[installConfig({ platform: {} })], /platform: names no platform/],
  [
    [installConfig({ controlPlane: { platform: { gcp: {} } } })],
    /controlPlane.platform.gcp: .*"gcp"/,
  ],
  [
    [installConfig({ compute: [{ platform: { azure: null } }] })],
    /compute\[0\].platform.azure: .*"azure"/,
  ],
  [[installConfig({ compute: [{ architecture: 's390x' }] })], /architecture: "s390x" is not/],
  [[installConfig({ compute: [{ replicas: -1 }] })], /compute\[0\].replicas/],
  [
    [installConfig({ compute: [{ name: 'master' }] })],
    /compute\[0\].name: pool "master" appears twice/,
  ],
  [
    [installConfig({ networking: { machineCIDR: '10.0.0.0/31' } })],
    /networking.machineCIDR: .*no room/,
  ],
  [[installConfig(), installConfig()], /pool master is also at f.yaml:1:1/],
  [
    [machine('m', { kind: 'AWSMachineProviderConfig' })],
    /value.kind: .*"AWSMachineProviderConfig" is not/,
  ],
  [[{ ...machine('m'), spec: {} }], /spec.providerSpec.value: is required/],
  [[machine('m', { domainMemory: 4 })], /value.domainMemory: 4Mi is too little/],
  [[machine('m', { uri: 'qemu+ssh://root:hunter2@hv1/system' })], /uri: must not hold a password/],
  [[machine('m', { uri: 'hv1' })], /uri: must be a libvirt URI/],
  [[machine('m', subnet('lan'))], /networkInterfaceAddress: "lan" is not a CIDR/],
  [[{ ...machineSet('s', 1), kind: 'machineset' }], /^f.yaml:2:1: kind: must be Machine or/],
  [[machine('m'), machine('m')], /machine m is also at f.yaml:4:3/],
  [
    [machine('a', subnet('10.0.0.0/24')), machine('b', subnet('10.0.1.0/24'))],
    /give it one subnet/,
  ],
  [[installConfig(), secret('master-user-data', 'hunter2')], /must be JSON with ignition.version/],
])('bad input %#', (documents, message) => {
  expect(errorOf(documents)).toMatch(message);
  expect(errorOf(documents)).not.toContain('hunter2');
});

test('an install-config needs a cluster ID that can name machines', () => {
  expect(errorOf([installConfig()], {})).toMatch(/^f.yaml:1:1: .* needs --cluster-id/);
  expect(errorOf([installConfig()], { clusterId: 'My_ID' })).toMatch(/"My_ID" cannot name/);
});

test('what has no effect is warned of', () => {
  const config = { domainMemroy: 1, networkUUID: 'x', ignition: { userDataSecret: 'gone' } };
  expect(warningsOf(machine('m', config))).toEqual([
    expect.stringContaining('did you mean "domainMemory"'),
    expect.stringContaining('networkUUID: has no effect'),
    expect.stringContaining('Secret openshift-machine-api/gone is not in the files given'),
  ]);
});

test('--namespace takes an install-config and its Secrets along', () => {
  const options = { clusterId: 'c1', namespace: 'default' };
  const { fleet } = read([installConfig(), secret('master-user-data')], options).fleets[0];
  expect([fleet.metadata.namespace, fleet.spec.machineSets[0].ignition]).toEqual([
    'default',
    IGNITION,
  ]);
});

const data = process.env.SOFTMETAL_REFERENCE_DATA;

(data ? test : test.skip)("the provider's own sample is taken without a warning", () => {
  const content = readFileSync(`${data}/openshift/machine-set.yaml`);
  const { fleets, warnings } = readManifests([{ name: 'sample', content }]);
  expect(warnings).toEqual([]);
  const sets = [0, 1].map((index) => ({
    machineName: `worker-example-machine-set-${index}`,
    host: '10.80.94.1',
    memory: '2048Mi',
    ignitionVolume: '/var/lib/libvirt/images/worker.ign',
    disks: [{ image: { volume: 'coreos_base', pool: 'default' } }],
  }));
  expect(fleets[0].fleet).toMatchObject({
    metadata: { name: 'tb-asg-35', namespace: 'test' },
    spec: {
      networks: [
        { libvirtName: 'tectonic', subnet: '192.168.124.0/24', range: { start: '192.168.124.12' } },
      ],
      machineSets: sets,
    },
  });
});
