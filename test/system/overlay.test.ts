/** One overlay across three hosts. The tests run in order, each on what the last one left. */
import { existsSync, readFileSync } from 'node:fs';
import { eventually, softmetal } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { startCluster } from './cluster.fixture';
import { plug } from './overlay.fixture';

const GATEWAY = '172.22.0.1';
const SCRIPT = '#!ipxe\necho booted ${net0/ip} via ${net0/gateway} with ${net0/mtu}.\nshell\n';
let cluster, hv1, hv2, hv3, first, second;

const on = (host, network = 'pxe', more = {}) =>
  smallSet({ name: `${network}-${host}`, host, interfaces: [{ name: 'eth0', network }], ...more });
const lab = (machineSets, pxe = {}) =>
  fleet('lab', {
    networks: [
      {
        name: 'pxe',
        mode: 'overlay',
        subnet: '172.22.0.0/24',
        attachedHosts: ['hv1'],
        bootFile: `http://${GATEWAY}:8080/boot.ipxe`,
        ...pxe,
      },
      {
        name: 'own',
        mode: 'overlay',
        subnet: '172.23.0.0/24',
        dhcp: false,
        vni: 4200,
        attachedHosts: ['hv1'],
      },
    ],
    machineSets,
  });
const BOTH = [on('hv3'), on('hv3', 'own')];

const ip = async (host, words) => (await host.run('ip', words.split(' '))).stdout;
const network = (name) => cluster.get('network', `lab/${name}`);
const bridgeOf = async (name) => (await network(name)).hosts[0].bridge;
const booted = (name, pattern) =>
  eventually(
    () => {
      const log = hv3.path(`/var/log/libvirt/${name}-serial.log`);
      expect(existsSync(log) ? readFileSync(log, 'latin1') : '').toMatch(pattern);
    },
    { timeoutMs: 120_000 },
  );
const nft = (host, input) => host.run('nft', ['-f', '-'], { input });

async function doctor(host) {
  const args = ['doctor', '--accel', 'tcg', '--state-dir', host.stateDir, '-o', 'json'];
  const { stdout } = await host.run(softmetal, args, { reject: false });
  return JSON.parse(stdout).checks.filter(({ name }) => name === 'overlay');
}

/** Pings from the first host's port to the third's for as long as `work` takes, and expects no loss. */
async function withoutLoss(work) {
  const ping = first.spawn('ping -i 0.05 172.22.0.202');
  await ping.waitForOutput(/bytes from/, { timeoutMs: 20_000 });
  await work();
  const answered = () =>
    [...ping.output().matchAll(/bytes from .*icmp_seq=(\d+)/g)].map(([, n]) => +n);
  const before = answered().length;
  await eventually(() => expect(answered().length).toBeGreaterThan(before));
  await ping.stop();
  expect(answered()).toEqual(answered().map((_, index) => index + 1));
}

beforeAll(async () => {
  cluster = await startCluster();
  const args = ['--overlay-address', '198.18.0.0/24'];
  [hv1, hv2, hv3] = await Promise.all([
    cluster.addHost('hv1'),
    cluster.addHost('hv2', { args }),
    cluster.addHost('hv3'),
  ]);
  const serve = `require('http').createServer((_, r) => r.end(${JSON.stringify(SCRIPT)})).listen(8080)`;
  hv1.spawn('node', ['-e', serve]);
  await cluster.apply(lab(BOTH), '--wait');
});
afterAll(() => cluster?.stop());

test('a host with no machine is attached, and the gateway exists once', async () => {
  const pxe = await network('pxe');
  expect(pxe).toMatchObject({ mtu: 1450, gateway: GATEWAY, gatewayHost: 'hv1' });
  expect(pxe.hosts.map(({ host }) => host)).toEqual(['hv1', 'hv3']);
  expect(await cluster.run('get', 'networks')).toMatch(/lab\/pxe +overlay +172.22.0.0\/24 +sm-/);
  const addresses = await Promise.all([hv1, hv2, hv3].map((host) => ip(host, 'address')));
  expect(addresses.map((text) => text.includes(`inet ${GATEWAY}/`))).toEqual([true, false, false]);
  expect(addresses[1]).not.toContain('smvx');
});

test('a guest on the third host boots from a server on the first, with one DHCP answer', async () => {
  await cluster.apply(lab([...BOTH, on('hv1')]), '--wait');
  await nft(
    hv3,
    `table bridge test { chain in { type filter hook prerouting priority 0;
       iifname "smvx*" udp sport 67 counter; }; }`,
  );
  const { interfaces } = (await cluster.machines()).find(({ name }) => name === 'lab-pxe-hv3-0');
  await cluster.run('power', 'lab-pxe-hv3-0', 'on');
  await booted('lab-pxe-hv3-0', `booted ${interfaces[0].ip} via ${GATEWAY} with 1450.`);
  expect((await hv3.run('nft', ['list', 'table', 'bridge', 'test'])).stdout).toContain(
    'packets 0 ',
  );
  await cluster.run('power', 'lab-pxe-hv3-0', 'off');
  await cluster.apply(lab(BOTH), '--wait');
});

test("with dhcp: false, the user's own server on the first host answers", async () => {
  const dnsmasq = hv1.spawn('dnsmasq', [
    ...['--no-daemon', '--port=0', '--conf-file=/dev/null', '--leasefile-ro', '--no-ping'],
    ...['--bind-interfaces', `--interface=${await bridgeOf('own')}`],
    ...['--dhcp-range=172.23.0.99,172.23.0.99', '--dhcp-option=option:router,172.23.0.1'],
    '--dhcp-boot=http://172.23.0.1:8080/boot.ipxe',
  ]);
  await dnsmasq.waitForOutput(/DHCP, IP range/);
  await cluster.run('power', 'lab-own-hv3-0', 'on');
  await booted('lab-own-hv3-0', 'booted 172.23.0.99 ');
  await Promise.all([dnsmasq.stop(), cluster.run('power', 'lab-own-hv3-0', 'off')]);
});

test("two overlays never see each other's frames", async () => {
  first = await plug(hv1, await bridgeOf('pxe'), 'first', '172.22.0.201/24');
  second = await plug(hv3, await bridgeOf('pxe'), 'second', '172.22.0.202/24');
  await plug(hv3, await bridgeOf('own'), 'stranger', '172.22.0.203/24');
  expect([await first.reaches('172.22.0.202'), await first.reaches('172.22.0.203')]).toEqual([
    true,
    false,
  ]);
});

test("a host joins, changes its address and leaves, and the others' traffic goes on", async () => {
  await withoutLoss(async () => {
    await cluster.apply(lab([...BOTH, on('hv2')]), '--wait');
    const third = await plug(hv2, await bridgeOf('pxe'), 'third', '172.22.0.204/24');
    expect(await second.reaches('172.22.0.204')).toBe(true);

    // The agent finds the new address in its subnet, and keeps the old one out of it for NATS.
    await ip(hv2, 'address add 198.19.0.2/24 dev eth0');
    for (const host of [hv1, hv3]) await ip(host, 'route add 198.19.0.0/24 dev eth0');
    await hv2.agent.stop();
    await hv2.startAgent('--overlay-address', '198.19.0.0/24');
    const peers = async () => (await hv3.run('bridge', ['fdb'])).stdout;
    await eventually(async () => {
      expect(await peers()).toContain('dst 198.19.0.2 ');
      expect(await peers()).not.toContain(`dst ${hv2.address} `);
      expect(await third.reaches('172.22.0.202')).toBe(true);
    });

    await cluster.apply(lab(BOTH), '--wait');
    expect(await ip(hv2, 'link')).not.toContain('smvx');
    await eventually(async () => expect(await peers()).not.toContain('dst 198.19.0.2 '));
  });
});

test("a change of the network keeps a provisioner's port and address on the bridge", async () => {
  const bridge = await bridgeOf('pxe');
  await ip(hv1, `address add 172.22.0.210/24 dev ${bridge}`);
  await cluster.apply(lab(BOTH, { dns: [GATEWAY] }), '--wait');
  expect(await hv1.virsh('net-dumpxml', 'default_lab_pxe')).toContain('dns-server');
  for (const address of [GATEWAY, '172.22.0.202', '172.22.0.210'])
    await eventually(async () => expect(await first.reaches(address)).toBe(true));
  await cluster.apply(lab(BOTH), '--wait');
  await eventually(async () => expect(await second.reaches('172.22.0.210')).toBe(true));
});

test('doctor and the self-test name both hosts of a blocked port or a small MTU', async () => {
  expect(await doctor(hv3)).toMatchObject([{ result: 'ok' }, { result: 'ok' }]);
  const drop = (rule) =>
    nft(
      hv1,
      `flush ruleset netdev; table netdev test { chain in { type filter hook ingress device eth0 priority 0; ${rule} drop; }; }`,
    );
  const both = /hv3 \(198.18.0.\d+\) and hv1 \(198.18.0.\d+\)/.source;

  await drop('udp dport 4789 ip length > 1400');
  expect((await doctor(hv3))[0]).toMatchObject({
    result: 'failed',
    detail: expect.stringMatching(`the MTU between ${both} is less than the 1500 bytes`),
  });

  await drop('udp dport 4789');
  const blocked = new RegExp(`${both} reach each other, but not on UDP port 4789`);
  const grown = lab([on('hv3', 'pxe', { replicas: 2 }), on('hv3', 'own')]);
  const [checks] = await Promise.all([
    doctor(hv3),
    expect(cluster.apply(grown, '--wait')).rejects.toThrow(blocked),
  ]);
  expect(checks[0].detail).toMatch(blocked);
  await nft(hv1, 'flush ruleset netdev');
  await cluster.apply(lab(BOTH), '--wait');
});

test('traffic goes on with every service down, and a host that reboots needs no other to come back', async () => {
  await withoutLoss(() =>
    Promise.all([cluster.scheduler, hv1.agent, hv3.agent, hv3.gateway].map((each) => each.stop())),
  );

  // A reboot takes every link, and libvirt then starts its networks again.
  const tunnels = [...(await ip(hv1, 'link')).matchAll(/smvx\w+/g)].map(([name]) => name);
  for (const tunnel of tunnels) await ip(hv1, `link delete dev ${tunnel}`);
  for (const action of ['net-destroy', 'net-start']) await hv1.virsh(action, 'default_lab_pxe');
  expect(await second.reaches(GATEWAY)).toBe(false);
  await hv1.startAgent();
  await eventually(async () => expect(await second.reaches(GATEWAY)).toBe(true));
  cluster.scheduler = await cluster.startService('scheduler');
  await Promise.all([hv3.startAgent(), hv3.startGateway()]);
});

test('a listed host that cannot be attached is named', async () => {
  await expect(
    cluster.apply(lab(BOTH, { attachedHosts: ['hv1', 'hv9'] }), '--wait'),
  ).rejects.toThrow('hv9 is not attached to network pxe: there is no such host');
});

test('a deleted fleet leaves no link on any host', async () => {
  await cluster.deleteFleets();
  for (const host of [hv1, hv2, hv3])
    await eventually(async () => expect(await ip(host, 'link')).not.toMatch(/smvx|sm-/));
});
