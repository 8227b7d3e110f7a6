import { parse } from 'yaml';
import { readManifests, readManifestValue } from './index';
import {
  after,
  errorsOf,
  FLEET,
  fleetOf,
  read,
  refusalOf,
  resource,
  warningsOf,
} from './manifests.fixture';

const network = (...lines) => after(FLEET, 'subnet', ...lines);
const set = (...lines) => after(FLEET, 'vcpus', ...lines);
const secondNetwork = (fields, text = FLEET) =>
  text.replace('  machineSets', `    - { ${fields} }\n  machineSets`);
const selector = (fields) =>
  after(FLEET, 'cpuExclude', `hostSelector: { matchExpressions: [{ key: a, ${fields} }] }`);
const [N, N1, S] = ['spec.networks[0]', 'spec.networks[1]', 'spec.machineSets[0]'];
const EXPRESSION = 'spec.hostSelector.matchExpressions[0]';

test.each(
  [
    [FLEET.replace('8Gi', '8192'), 19, `${S}.memory`, 'and a unit'],
    [FLEET.replace('8Gi', '32Mi'), 19, `${S}.memory`, 'at least 64Mi'],
    [set('hugepages: 1Gi').replace('8Gi', '8G'), 20, `${S}.memory`, 'multiple of 1Gi'],
    [FLEET.replace('vcpus: 4', 'vcpus:'), 18, `${S}.vcpus`, 'is required'],
    [FLEET.replace('vcpus: 4', 'vcpus: 1.5'), 18, `${S}.vcpus`, 'whole number'],
    [FLEET.replace('vcpus: 4', 'vcpus: 0'), 18, `${S}.vcpus`, 'at least 1'],
    [FLEET.replace('replicas', 'replica'), 17, `${S}.replica`, 'did you mean "replicas"'],
    [
      FLEET.replace('network: pxe', 'network: px'),
      21,
      `${S}.interfaces[0].network`,
      'not declared',
    ],
    [FLEET.replace('06:42', '07:42'), 14, `${N}.macPrefix`, 'multicast'],
    [FLEET.replace(/ +subnet.*\n/, ''), 12, `${N}.subnet`, 'is required in isolated mode'],
    [FLEET.replace('/24', '/33'), 13, `${N}.subnet`, 'is not a subnet'],
    [FLEET.replace('/24', '/31'), 13, `${N}.subnet`, 'no room'],
    [FLEET.replace('Fleet', 'fleet'), 2, 'kind', 'did you mean "Fleet"'],
    [FLEET.replace('/v1', '/v2'), 1, 'apiVersion', 'must be softmetal.dev/v1'],
    [FLEET.replace('lab', 'l'.repeat(190)), 16, `${S}.name`, '200 is the limit'],
    [`${FLEET}---\n${FLEET}`, 26, 'metadata.name', 'also at f.yaml:1:1'],
    [
      `${FLEET}    - { name: worker, vcpus: 1, memory: 1Gi }`,
      22,
      'spec.machineSets[1].name',
      'twice',
    ],
    [`${FLEET}        - { name: eth0, network: pxe }`, 22, `${S}.interfaces[1].name`, 'twice'],
    [set('perHost: 1'), 19, `${S}.perHost`, 'cannot go with replicas'],
    [set('firmware: efi'), 19, `${S}.firmware`, 'must be one of uefi, bios'],
    [set('disks: { size: 1Gi }'), 19, `${S}.disks`, 'must be a list'],
    [set('bootInterface: eth1'), 19, `${S}.bootInterface`, 'no interface "eth1"'],
    [set('labels: { a.b/c: "x y" }'), 19, `${S}.labels["a.b/c"]`, 'not a label value'],
    [set('labels: { -a: b }'), 19, `${S}.labels.-a`, 'not a label key'],
    [after(set('selfTest: dhcp'), 'subnet', 'dhcp: no'), 20, `${S}.selfTest`, 'serve no DHCP'],
    [set('selfTest: dhcp').replace('192.168.111.0/24', 'fd00::/64'), 19, `${S}.selfTest`, 'IPv6'],
    [network('gateway: 10.0.0.1'), 14, `${N}.gateway`, 'outside the subnet'],
    [
      network('range: { start: 192.168.111.9, end: 192.168.112.9 }'),
      14,
      `${N}.range.end`,
      'outside',
    ],
    [
      network('range: { start: 192.168.111.9, end: 192.168.111.2 }'),
      14,
      `${N}.range.end`,
      'before',
    ],
    [
      network('dhcpPool: { start: 192.168.111.8, end: 192.168.111.9, hostBits: 4 }'),
      14,
      `${N}.dhcpPool`,
      'takes 16',
    ],
    [network('routes: [{ to: 0.0.0.0/0, via: "fd00::1" }]'), 14, `${N}.routes[0].via`, 'IPv4'],
    [network('bootFile: a,b'), 14, `${N}.bootFile`, 'commas'],
    [network('bootFile: a', 'dhcp: false'), 14, `${N}.bootFile`, 'no effect'],
    [network('dhcp: true', 'mode: bridge', 'bridge: br0'), 14, `${N}.dhcp`, 'no DHCP server'],
    [network('mode: bridge'), 12, `${N}.bridge`, 'uplink'],
    [network('mode: sriov'), 12, `${N}.physicalFunctions`, 'is required'],
    [network('physicalFunctions: [a]'), 14, `${N}.physicalFunctions`, 'set mode to sriov'],
    [
      network('physicalFunctions: [a]', 'mode: sriov', 'bond: yes'),
      14,
      `${N}.physicalFunctions`,
      'two',
    ],
    [secondNetwork('name: pxe, subnet: 10.0.0.0/24'), 15, `${N1}.name`, 'twice'],
    [secondNetwork('name: b, subnet: 192.168.0.0/16'), 15, `${N1}.subnet`, 'overlaps'],
    [
      secondNetwork('name: b, subnet: 10.0.0.0/8, bridge: br0', network('bridge: br0')),
      16,
      `${N1}.bridge`,
      'also makes',
    ],
    [selector('operator: In'), 7, `${EXPRESSION}.values`, 'is required with In'],
    [selector('operator: Exists, values: [b]'), 7, `${EXPRESSION}.values`, 'does not apply'],
    [
      after(FLEET, 'password', 'secretRef: { name: s }'),
      11,
      'spec.bmc.credentials.secretRef',
      'either',
    ],
  ].map(([content, line, field, cause]) => ({ content, line, field, cause })),
)('$field: $cause', ({ content, line, field, cause }) => {
  expect(refusalOf(() => read(content)).problems).toMatchObject([
    { file: 'f.yaml', line, field, message: expect.stringContaining(cause) },
  ]);
});

test('malformed fields and broken rules are reported together, in reading order', () => {
  const content = set('colour: red').replace('8Gi', '8').replace('network: pxe', 'network: x');
  const error = refusalOf(() => read(content.replace('06:42', '07:42')));
  expect(error.code).toBe('Invalid');
  expect(error.message.split('\n').map((line) => line.split(': ')[0])).toEqual([
    'f.yaml:14:7',
    'f.yaml:19:7',
    'f.yaml:20:7',
    'f.yaml:22:25',
  ]);
});

test('a part of the fleet is located in its file', () => {
  expect(read(FLEET).fleets[0].locate(['spec', 'machineSets', 0, 'memory'])).toEqual({
    file: 'f.yaml',
    line: 19,
    column: 7,
    field: `${S}.memory`,
  });
});

test('a value has fields but no lines, and a string is YAML', () => {
  const value = { items: [parse(FLEET.replace('vcpus: 4', ''))] };
  expect(() => readManifestValue(value, 'request')).toThrow(
    `request: items[0].${S}.vcpus: is required`,
  );
  expect(readManifestValue(FLEET, 'request').fleets[0].fleet).toEqual(fleetOf(FLEET));
});

test('what is skipped is said', () => {
  expect(warningsOf(FLEET.replace('hunter2', '#x') + resource('Namespace', { name: 'a' }))).toEqual(
    [
      expect.stringMatching(/^f.yaml:10:7: .*password: is empty/),
      expect.stringMatching(/^f.yaml:24:1: kind: "Namespace" .* skipped/),
    ],
  );
});

test('a label without a value still selects', () => {
  const { spec } = fleetOf(after(FLEET, 'cpuExclude', 'hostSelector: { matchLabels: { gpu: } }'));
  expect(spec.hostSelector).toEqual({ matchLabels: { gpu: '' } });
});

test('a namespace given beside the files fills in, and never overrides', () => {
  const inLab = (content) => readManifests([{ name: 'f.yaml', content }], { namespace: 'lab' });
  const named = (namespace) => FLEET.replace('name: lab', `name: lab\n  namespace: ${namespace}`);
  expect(inLab(FLEET).fleets[0].fleet.metadata.namespace).toBe('lab');
  expect(inLab(named('lab')).fleets[0].fleet).toEqual(inLab(FLEET).fleets[0].fleet);
  expect(() => inLab(named('other'))).toThrow(
    'f.yaml:5:3: metadata.namespace: is "other", but --namespace is "lab"',
  );
});

describe('secretRef', () => {
  const fleet = FLEET.replace(/username.*\n.*/, 'secretRef: { name: bmc }');
  const secret = (body, namespace) => resource('Secret', { name: 'bmc', namespace }, body);

  test.each([
    { stringData: { username: 'admin', password: 'hunter2' } },
    { data: { username: btoa('admin'), password: btoa('hunter2\n') } },
    {
      data: { username: btoa('admin'), password: btoa('old') },
      stringData: { password: 'hunter2' },
    },
  ])('is resolved from another file: %j', (body) => {
    const sources = [fleet, secret(body)].map((content) => ({ name: 'f', content }));
    expect(readManifests(sources).fleets[0].fleet).toEqual(fleetOf(FLEET));
  });

  test.each([
    [secret({}, 'other'), /:9:7: .*secretRef: Secret default\/bmc is not in the files/],
    [secret({ stringData: { username: 'a' } }), /needs the key "password"/],
    [secret({ data: { username: btoa('a'), password: 'hunter2' } }), /data.password: .*base64/],
    [secret({ stringData: { username: 'a', password: 'x'.repeat(21) } }), /password: .*20 bytes/],
  ])('is refused (%#)', (content, expected) => {
    expect(errorsOf(fleet + content)).toEqual([expect.stringMatching(expected)]);
  });
});
