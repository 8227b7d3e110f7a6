import { once } from 'node:events';
import { existsSync, linkSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { eventually, softmetal } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { redfish, startCluster } from './cluster.fixture';

let cluster, host;
const ip = async (words) => (await host.run('ip', words.split(' '))).stdout;
const onWire = (...command) => host.run('ip', ['netns', 'exec', 'wire', ...command]);
const on = (network, more) =>
  smallSet({ interfaces: [{ name: 'eth0', network }], selfTest: 'none', ...more });

/** What the host's own configuration gives its NIC at each boot. */
async function configureNic() {
  await ip('link set ens4 up');
  await ip('address add 10.1.0.5/24 broadcast + dev ens4');
  await ip('address add 10.1.0.6/24 broadcast + dev ens4');
  await ip('address add fd00:1::5/64 nodad dev ens4');
  await ip('route add default via 10.1.0.1 dev ens4 metric 100');
  await ip('route add 10.7.0.0/16 via 10.1.0.1 dev ens4 table 7');
}

async function addressing(link) {
  const addresses = JSON.parse(await ip(`-j address show dev ${link} scope global`)).flatMap(
    ({ addr_info }) => addr_info,
  );
  const routes = JSON.parse(await ip(`-j route show table all dev ${link}`)).filter(
    ({ gateway }) => gateway,
  );
  return { addresses: addresses.flatMap(({ local }) => local ?? []), routes };
}

let configured;
beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
  // ens4 stands for a physical NIC, and the namespace "wire" for the switch and servers behind it.
  await ip('netns add wire');
  await ip('link add name ens4 type veth peer name port netns wire');
  await ip('-n wire address add 10.1.0.1/24 dev port');
  await ip('-n wire link set port up');
  await configureNic();
  configured = await addressing('ens4');
  expect(configured).toMatchObject({ addresses: { length: 3 }, routes: { length: 2 } });
});
afterAll(() => cluster?.stop());
afterEach(async () => {
  await cluster.deleteFleets();
  expect(await addressing('ens4')).toEqual(configured);
  expect(await ip('link')).not.toMatch(/br_pxe|master/);
});

const wire = { name: 'wire', mode: 'bridge', bridge: 'br_pxe', uplink: 'ens4' };

test('through an uplink, a guest reaches a DHCP server on the wire; the bridge returns after a reboot', async () => {
  const dnsmasq = host.spawn('ip', [
    ...[
      'netns',
      'exec',
      'wire',
      'dnsmasq',
      '--no-daemon',
      '--conf-file=/dev/null',
      '--port=0',
      '--no-ping',
    ],
    ...['--dhcp-range=10.1.0.100,10.1.0.110', '--leasefile-ro'],
  ]);
  await cluster.apply(
    fleet('lab', {
      networks: [wire],
      machineSets: [on('wire', { power: 'on', boot: ['network'] })],
    }),
    '--wait',
  );
  const [{ name, interfaces }] = await cluster.machines();

  expect(await addressing('br_pxe')).toEqual(configured);
  expect(await addressing('ens4')).toEqual({ addresses: [], routes: [] });
  expect((await cluster.get('hosts')).items[0].bridgeIp).toBe('10.1.0.5');
  await dnsmasq.waitForOutput(new RegExp(`DHCPACK.*${interfaces[0].mac}`));
  await dnsmasq.stop();

  await cluster.run('power', name, 'off');
  await host.agent.stop();
  await ip('link delete br_pxe');
  await configureNic();
  await cluster.nats.restart(async () => {
    host.agent = host.spawnAgent();
    await eventually(async () => expect(await addressing('br_pxe')).toEqual(configured));
  });
  await eventually(() => cluster.run('power', name, 'status'));
});

test('an address that the NIC had from DHCP is renewed on the bridge', async () => {
  const [{ address: mac }] = JSON.parse(await ip('-j link show dev ens4'));
  const dnsmasq = host.spawn('ip', [
    ...['netns', 'exec', 'wire', 'dnsmasq', '--no-daemon', '--port=0', '--conf-file=/dev/null'],
    ...['--leasefile-ro', '--dhcp-authoritative', '--dhcp-range=10.1.0.5,10.1.0.9'],
  ]);
  await dnsmasq.waitForOutput(/DHCP, IP range/);
  await ip('address change 10.1.0.6/24 dev ens4 valid_lft 3600 preferred_lft 3600');
  const acks = () => dnsmasq.output().match(/DHCPACK.*/g) ?? [];
  await cluster.apply(fleet('lab', { networks: [wire], machineSets: [on('wire')] }), '--wait');
  await eventually(() => expect(acks()).toEqual([expect.stringContaining(`10.1.0.6 ${mac}`)]));

  await host.agent.stop();
  await host.startAgent();
  await eventually(() => expect(acks()).toHaveLength(2));
  await dnsmasq.stop();
  expect(host.agent.output()).not.toContain('cannot renew');
});

test('if a step fails, the NIC gets back all that it had', async () => {
  // A new bridge then takes the IPv4 addresses, and refuses the IPv6 one.
  const disableIpv6 = (value) =>
    host.run('sysctl', [`net.ipv6.conf.default.disable_ipv6=${value}`]);
  await disableIpv6(1);
  await expect(
    cluster.apply(fleet('lab', { networks: [wire], machineSets: [on('wire')] }), '--wait'),
  ).rejects.toThrow(/cannot put ens4 in br_pxe: .*fd00:1::5/);
  await host.agent.stop();
  expect(await addressing('ens4')).toEqual(configured);
  expect(await ip('link')).not.toContain('br_pxe');
  await disableIpv6(0);
  await host.startAgent();
});

test("somebody else's bridge is not given an uplink", async () => {
  await ip('link add name br_pxe type bridge');
  await expect(
    cluster.apply(fleet('lab', { networks: [wire], machineSets: [on('wire')] }), '--wait'),
  ).rejects.toThrow(/that bridge is not ours/);
  await cluster.deleteFleets();
  await ip('link delete br_pxe');
});

test('with bmc.network, each BMC answers the wire at its own address, on 623 and 443', async () => {
  const login = { username: 'admin', password: 'secret' };
  const network = {
    ...wire,
    subnet: '10.1.0.0/24',
    range: { start: '10.1.0.20', end: '10.1.0.29' },
  };
  const spec = (replicas) => ({
    bmc: { network: 'wire', credentials: login },
    networks: [network],
    machineSets: [on('wire', { replicas, selfTest: 'power' })],
  });
  await cluster.apply(fleet('lab', spec(2)), '--wait');

  const machines = await cluster.machines();
  expect(
    new Set(machines.flatMap(({ bmc, interfaces }) => [bmc.ipmi.host, interfaces[0].ip])).size,
  ).toBe(4);
  for (const machine of machines) {
    const { host: address, port } = machine.bmc.ipmi;
    expect([port, machine.bmc.redfish]).toEqual([
      623,
      `https://${address}/redfish/v1/Systems/${machine.uuid}`,
    ]);
    const status = await onWire(
      'ipmitool',
      '-I',
      'lanplus',
      '-H',
      address,
      '-U',
      'admin',
      '-P',
      'secret',
      'power',
      'status',
    );
    expect(status.stdout).toBe('Chassis Power is off');
    expect(await redfish(host, machine, login)).toMatchObject({ UUID: machine.uuid });
  }

  await cluster.apply(fleet('lab', spec(1)), '--wait');
  expect((await addressing('br_pxe')).addresses).toContain(machines[0].bmc.ipmi.host);
  expect((await addressing('br_pxe')).addresses).not.toContain(machines[1].bmc.ipmi.host);
});

test('routed with an uplink, IPv6, MTU, DNS, routes and a DHCP block', async () => {
  const routed = {
    ...{
      name: 'routed',
      mode: 'routed',
      bridge: 'br_pxe',
      uplink: 'ens4',
      subnet: '10.3.0.0/22',
      mtu: 1400,
    },
    range: { start: '10.3.0.10', end: '10.3.0.20' },
    dhcpPool: { start: '10.3.1.0', end: '10.3.1.255', hostBits: 4 },
    dns: ['10.3.0.53'],
    routes: [{ to: '10.8.0.0/16' }],
  };
  const six = { name: 'six', subnet: 'fd00:6::/64', dns: ['fd00:6::53'] };
  const interfaces = [
    { name: 'eth0', network: 'routed' },
    { name: 'eth1', network: 'six' },
  ];
  const lab = (replicas, change) =>
    fleet('lab', {
      networks: [{ ...routed, ...change }, six],
      machineSets: [on('', { interfaces, replicas })],
    });
  const served = (network) =>
    readFileSync(host.path(`/var/lib/libvirt/dnsmasq/default_lab_${network}.conf`), 'utf8');
  await cluster.apply(lab(1), '--wait');

  expect(served('routed')).toMatch(/dhcp-range=10\.3\.1\.0,10\.3\.1\.15/);
  expect(served('routed')).toContain('option:dns-server,10.3.0.53');
  expect(served('routed')).toContain('option:classless-static-route,10.8.0.0/16,10.3.0.20');
  expect(served('six')).toContain('option6:dns-server,[fd00:6::53]');
  expect(await ip('link show ens4')).toMatch(/mtu 1400 .*master br_pxe/);
  expect((await addressing('br_pxe')).addresses).toEqual(
    expect.arrayContaining(['10.3.0.20', '10.1.0.5']),
  );

  await cluster.run('power', 'lab-node-0', 'on');
  await cluster.apply(lab(2, { dns: ['10.3.0.54'] }), '--wait');
  expect(
    (await host.run('cat', ['/var/lib/libvirt/dnsmasq/default_lab_six.softmetal'])).stdout,
  ).toContain('[fd00:6::3]');
  expect((await cluster.machines())[0]).toMatchObject({
    power: 'On',
    reason: 'NetworkChangePending',
  });
  await cluster.run('power', 'lab-node-0', 'off');
  await eventually(() => expect(served('routed')).toContain('10.3.0.54'));
  await eventually(async () =>
    expect((await addressing('br_pxe')).routes).toEqual(configured.routes),
  );
});

test('a fleet grows and shrinks under a running guest, and no link or firewall rule is made again', async () => {
  const lab = (...more) =>
    fleet('lab', {
      networks: [{ name: 'boot', mode: 'nat', subnet: '192.168.77.0/24' }],
      machineSets: [on('boot', { power: 'on' }), ...more],
    });
  const script = 'grep . /sys/class/net/*/carrier_changes; pgrep dnsmasq; nft -as list ruleset';
  const wiring = async () => (await host.run('bash', ['-c', script])).stdout;
  const leaseFile = host.path('/var/lib/libvirt/dnsmasq/default_lab_boot.softmetal');
  await cluster.apply(lab(), '--wait');
  // A second name for the file shows that it is changed in place, and so is never missing.
  linkSync(leaseFile, `${leaseFile}.link`);
  const before = await wiring();
  expect(before).toMatch(/vnet[^]*192\.168\.77\.0.*handle/);

  // The self-test passes only if dnsmasq has given the new machine its address.
  await cluster.apply(lab(on('boot', { name: 'new', selfTest: 'dhcp' })), '--wait');
  await cluster.apply(lab(), '--wait');
  expect(await wiring()).toBe(before);
  expect(readFileSync(leaseFile, 'utf8')).toMatch(/^[\da-f:]+,192\.168\.77\.2,5m\n+$/);
  expect(statSync(leaseFile).nlink).toBe(2);

  const leases = readFileSync(leaseFile, 'utf8').trim();
  await host.run('rm', ['/var/lib/libvirt/dnsmasq/default_lab_boot.softmetal']);
  await host.virsh('net-destroy', 'default_lab_boot');
  await eventually(() => expect(readFileSync(leaseFile, 'utf8').trim()).toBe(leases));
  await cluster.deleteFleets();
  expect(existsSync(leaseFile)).toBe(false);
});

test("the host's own addresses are given to no machine and no BMC", async () => {
  const network = { ...wire, subnet: '10.1.0.0/24', range: { start: '10.1.0.4', end: '10.1.0.7' } };
  await cluster
    .apply(
      fleet('lab', {
        bmc: { network: 'wire' },
        networks: [network],
        machineSets: [on('wire', { replicas: 2 })],
      }),
      '--wait',
    )
    .catch(() => undefined);
  const { items, unplaced } = await cluster.get('machines');
  expect(items.flatMap(({ interfaces, bmc }) => [interfaces[0].ip, bmc.ipmi.host])).toEqual([
    '10.1.0.4',
    '10.1.0.7',
  ]);
  expect(unplaced).toMatchObject([{ reason: 'NoFreeAddress' }]);
});

test("a subnet within the host's own is not started", async () => {
  const lab = fleet('lab', {
    networks: [{ name: 'n', subnet: '10.1.0.0/25' }],
    machineSets: [on('n')],
  });
  await expect(cluster.apply(lab, '--wait')).rejects.toThrow(
    '10.1.0.0/25 overlaps 10.1.0.5/24 of ens4',
  );
});

test('a network that cannot start again leaves the host its addresses', async () => {
  const lab = (dns) =>
    fleet('lab', {
      networks: [{ ...wire, mode: 'routed', subnet: '10.3.0.0/24', dns }],
      machineSets: [on('wire')],
    });
  await cluster.apply(lab(['10.3.0.53']), '--wait');
  await ip('address add 10.3.0.200/32 dev lo');
  await expect(cluster.apply(lab(['10.3.0.54']), '--wait')).rejects.toThrow('overlaps');
  expect(await addressing('ens4')).toEqual(configured);
  await ip('address delete 10.3.0.200/32 dev lo');
});

test('what was added to the bridge goes to the NIC with the rest', async () => {
  await cluster.apply(fleet('lab', { networks: [wire], machineSets: [on('wire')] }), '--wait');
  await ip('address add 10.5.0.77/24 dev br_pxe');
  await cluster.deleteFleets();
  expect((await addressing('ens4')).addresses).toContain('10.5.0.77');
  await ip('address delete 10.5.0.77/24 dev ens4');
});

test('a nat network translates IPv6, and doctor tests the way from its guests to the host', async () => {
  const networks = [
    { name: 'four', mode: 'nat', subnet: '10.9.0.0/24', bridge: 'four' },
    { name: 'six', mode: 'nat', subnet: 'fd00:9::/64', bridge: 'six' },
  ];
  const interfaces = networks.map(({ name }) => ({ name, network: name }));
  await cluster.apply(
    fleet('lab', { networks, machineSets: [on('six', { interfaces })] }),
    '--wait',
  );

  // The namespace "guest" stands for a machine. The wire has no route back to its address.
  const script = `
    ip -n wire address add fd00:1::1/64 nodad dev port
    ip netns add guest
    ip link add name tap master six up type veth peer name eth0 netns guest
    ip -n guest address add fd00:9::99/64 nodad dev eth0
    ip -n guest link set eth0 up
    ip -n guest route add default via fd00:9::1`;
  await host.run('sh', ['-ec', script]);
  const echo =
    "http.createServer((q, a) => a.end(q.socket.remoteAddress)).listen(80, () => console.log('up'))";
  const server = host.spawn('ip', ['netns', 'exec', 'wire', process.execPath, '-e', echo]);
  await server.waitForOutput(/up/);
  const curl = 'netns exec guest curl -sS --noproxy * --max-time 5 http://[fd00:1::1]';
  expect(await eventually(() => ip(curl))).toBe('fd00:1::5');
  await server.stop();
  await ip('link delete tap');

  const firewall = async () => {
    const { checks } = JSON.parse((await host.run(softmetal, ['doctor', '-o', 'json'])).stdout);
    return checks.flatMap(({ name, detail }) => (name === 'firewall' ? detail : [])).sort();
  };
  const links = await ip('-brief link show type veth');
  expect(await firewall()).toEqual([
    'guests on network four of the fleet lab reach the host at 10.9.0.1',
    'guests on network six of the fleet lab reach the host at fd00:9::1',
  ]);
  // As with firewalld, a guest's connection is then refused just as if the port were closed.
  await host.run('iptables', '-A INPUT -i four -j REJECT'.split(' '));
  await host.run('ip6tables', '-A INPUT -i six -p tcp -j DROP'.split(' '));
  expect(await firewall()).toEqual([
    'guests on network four of the fleet lab cannot reach the host at 10.9.0.1, on TCP 8443',
    'guests on network six of the fleet lab cannot reach the host at fd00:9::1, on TCP 8443',
  ]);
  expect(await ip('-brief link show type veth')).toBe(links);
});

test("UEFI boots the URL that DHCP names, and the machine's BMC knows its plain name", async () => {
  const agents = [];
  const server = createServer(({ headers }, response) => {
    agents.push(headers['user-agent']);
    const program = readFileSync('/usr/lib/ipxe/ipxe.efi');
    response.writeHead(200, { 'content-length': program.length }).end(program);
  });
  await once(server.listen(0, host.testAddress), 'listening');
  const bootFile = `http://${host.testAddress}:${server.address().port}/ipxe.efi`;
  const login = { username: 'admin', password: 'for-this-test' };
  const lab = fleet('lab', {
    bmc: { credentials: login },
    networks: [{ name: 'boot', mode: 'nat', subnet: '192.168.77.0/24', bootFile }],
    machineSets: [on('boot', { firmware: 'uefi' })],
  });
  try {
    await cluster.apply({ ...lab, metadata: { name: 'lab', namespace: 'metal3' } }, '--wait');
    const [{ bmc }] = (await cluster.get('machines', '--namespace', 'metal3')).items;
    const byName = { bmc: { redfish: bmc.redfish.replace(/[^/]+$/, 'lab-node-0') } };
    const Boot = { BootSourceOverrideTarget: 'UefiHttp', BootSourceOverrideEnabled: 'Once' };
    await redfish(host, byName, login, { method: 'PATCH', body: { Boot } });
    await cluster.run('power', 'lab-node-0', 'on', '--namespace', 'metal3');
    const log = host.path('/var/log/libvirt/metal3_lab-node-0-serial.log');
    await eventually(() => expect(readFileSync(log, 'latin1')).toContain('iPXE initialising'), {
      timeoutMs: 120_000,
    });
    expect(readFileSync(log, 'latin1')).not.toContain('PXEv4');
    expect(agents[0]).toMatch(/^UefiHttpBoot/);
  } finally {
    server.close();
    await cluster.run('delete', 'fleet', 'lab', '--namespace', 'metal3', '--wait');
  }
});
