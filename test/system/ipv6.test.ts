/** A host whose NATS, BMCs and image server have only IPv6 addresses, with networks of both families. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { softmetal, startHost } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { redfish } from './cluster.fixture';

const ADDRESS = 'fd00:99::1';
const LOGIN = { username: 'admin', password: 'for-this-test' };
const SERVE = `require('http').createServer(({ socket, headers }, response) => {
  console.log('asked by', socket.remoteAddress, headers['user-agent']);
  response.setHeader('content-length', require('fs').statSync('/usr/lib/ipxe/ipxe.efi').size);
  response.end(require('fs').readFileSync('/usr/lib/ipxe/ipxe.efi'));
}).listen(8080, '::', () => console.log('listening'))`;
const URL = `http://[${ADDRESS}]:8080/ipxe.efi`;

const on = (network, more = {}) =>
  smallSet({ name: network, selfTest: 'none', interfaces: [{ name: 'eth0', network }], ...more });
const lab = (replicas = 1) =>
  fleet('lab', {
    bmc: { credentials: LOGIN },
    networks: [
      { name: 'only', mode: 'nat', subnet: 'fd00:6::/64', bootFile: URL },
      { name: 'dual', mode: 'overlay', subnet: '172.22.0.0/24', ipv6: { subnet: 'fd00:22::/64' } },
    ],
    machineSets: [on('only', { firmware: 'uefi' }), on('dual', { replicas })],
  });

let host, server, env;
const run = async (...args) => (await host.run(softmetal, args, { env })).stdout;
const get = async (...args) => JSON.parse(await run('get', ...args, '-o', 'json'));
const machine = (name) => get('machine', `lab-${name}`);
function write(manifest) {
  const file = join(host.dir, 'lab.json');
  writeFileSync(file, JSON.stringify(manifest));
  return file;
}

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  env = { SOFTMETAL_STATE_DIR: join(host.dir, 'state') };
  await host.run('ip', ['address', 'add', `${ADDRESS}/64`, 'nodad', 'dev', 'eth0']);
  server = host.spawn('node', ['-e', SERVE]);
  await server.waitForOutput(/listening/);
  await run('up', '--detach', '--accel', 'tcg', '--bind', ADDRESS);
  await run('apply', '-f', write(lab()), '--wait');
});
afterAll(() => host?.stop());

test('NATS, Redfish, IPMI, virtual media and the exports take an IPv6 address', async () => {
  expect(readFileSync(join(env.SOFTMETAL_STATE_DIR, 'nats.url'), 'utf8')).toContain(
    `@[${ADDRESS}]:`,
  );
  const dual = await machine('dual-0');
  const cd = { path: '/VirtualMedia/Cd' };
  await redfish(host, dual, LOGIN, { ...cd, method: 'PATCH', body: { Image: URL } });
  expect(await redfish(host, dual, LOGIN, cd)).toMatchObject({ Image: URL, Inserted: true });

  const { port } = dual.bmc.ipmi;
  const ipmi = `-I lanplus -H ${ADDRESS} -p ${port} -U admin -P ${LOGIN.password} power status`;
  expect((await host.run('ipmitool', ipmi.split(' '))).stdout).toBe('Chassis Power is off');
  expect(await run('power', 'lab-dual-0', 'status')).toMatch(/off/i);

  expect(await run('export', 'ironic')).toContain(`https://[${ADDRESS}]:${port}`);
  expect(await run('export', 'ironic', '--driver', 'ipmi')).toMatch(/ipmi_address: "?fd00:99::1/);
  expect(await run('export', 'bmh')).toContain(`://[${ADDRESS}]:${port}`);
});

test('an interface has an address of each family, in its network data and in DHCP', async () => {
  await run('apply', '-f', write(lab(2)), '--wait');
  const [{ mac, ...addresses }] = (await machine('dual-1')).interfaces;
  expect(addresses).toMatchObject({ ip: '172.22.0.3', ipv6: 'fd00:22::3' });
  const leases = readFileSync(
    host.path('/var/lib/libvirt/dnsmasq/default_lab_dual.softmetal'),
    'utf8',
  );
  expect(leases).toMatch(new RegExp(`${mac},172.22.0.3[^]*${mac},\\[fd00:22::3\\]`));

  const { items } = parse(await run('export', 'bmh'));
  const secret = items.find(({ metadata }) => metadata.name === 'lab-dual-1-network-data');
  const data = JSON.parse(secret.stringData?.networkData ?? atob(secret.data.networkData));
  expect(data.links).toMatchObject([{ id: 'eth0', mtu: 1430 }]);
  expect(data.networks).toMatchObject([
    { link: 'eth0', type: 'ipv4_dhcp' },
    { link: 'eth0', type: 'ipv6', ip_address: 'fd00:22::3', routes: [{ gateway: 'fd00:22::1' }] },
  ]);
});

test('UEFI boots from a network that has only IPv6, with its reserved address', async () => {
  const { name, interfaces } = await machine('only-0');
  await run('power', name, 'on');
  await server.waitForOutput(new RegExp(`asked by ${interfaces[0].ip} iPXE`), {
    timeoutMs: 200_000,
  });
  expect(interfaces[0].ip).toBe('fd00:6::2');
});
