import { X509Certificate } from 'node:crypto';
import { ClusterKey } from '@softmetal/credentials';
import { wantedSecrets } from './host-secrets';

const key = new ClusterKey('k'.repeat(44));

const host = (name, address, names = []) => ({
  host: { name },
  report: {
    host: { name },
    bmc: { address },
    keys: { publicKey: `key of ${name}`, names: [address, ...names] },
  },
});

const fleet = (uuid, bmcAddress) => ({
  credentials: { username: 'admin' },
  bmcNetwork: 'bmc',
  machines: [{ uuid, bmcAddress }],
});

const placements = new Map([
  ['hv1', { generation: 1, fleets: [fleet('one', '10.9.0.1')] }],
  ['hv2', { generation: 1, fleets: [fleet('two', '10.9.0.2')] }],
]);

const policies = new Map([['hv1', { address: '10.0.0.1' }]]);

function secretsOf(wanted, ...others) {
  const hosts = new Map([wanted, ...others].map((each) => [each.host.name, each]));
  return wantedSecrets(wanted, { key, hosts, placements, policies, retired: new Map() }).make(
    60_000,
  );
}

const namesIn = ({ tls }) =>
  new X509Certificate(tls.cert).subjectAltName.split(', ').map((name) => name.split(':')[1]);

test('a host gets the passwords and the addresses of its own machines only', async () => {
  const secrets = await secretsOf(host('hv2', '10.0.0.2'), host('hv1', '10.0.0.1'));
  expect(Object.keys(secrets.machines)).toEqual(['two']);
  expect(namesIn(secrets)).toEqual(['localhost', '10.0.0.2', '10.9.0.2']);
});

test.each([
  ["another host's address", '10.0.0.1'],
  ['that address, written as IPv6', '::ffff:10.0.0.1'],
  ["another host's name", 'HV1'],
  ['that name with a final dot', 'hv1.'],
  ["the address of another host's machine", '10.9.0.1'],
  ['an address with a zone', '2001:db8::5%x'],
  ['one that a parser chokes on', 'fe80::1%br-lan'],
  ['a wildcard', '*.example.com'],
  ["the name of our own clients' connections", 'BMC.softmetal.invalid'],
])('a host that asks for %s does not get it', async (_, name) => {
  const secrets = await secretsOf(host('hv2', '10.0.0.2', [name]), host('hv1', '10.0.0.1'));
  expect(namesIn(secrets)).toEqual(['localhost', '10.0.0.2', '10.9.0.2']);
});

test('of two hosts that publish one address, the first keeps it', async () => {
  const [first, second] = ['hv1', 'hv2'].map((name) => host(name, '10.0.0.1'));
  expect(namesIn(await secretsOf(first, second))).toContain('10.0.0.1');
  expect(await secretsOf(second, first)).toMatchObject({ withheld: ['10.0.0.1'] });
  expect(await secretsOf(second, { ...first, retired: true })).toMatchObject({ withheld: [] });
});

test("one host's unusable address keeps no other from its secrets", async () => {
  const secrets = await secretsOf(host('hv2', '10.0.0.2'), host('hv1', 'fe80::1%eth0.5'));
  expect(namesIn(secrets)).toContain('10.0.0.2');
});
