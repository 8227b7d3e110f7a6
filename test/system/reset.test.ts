/** Wipes, snapshots, faults and cables, through the command line, on two hosts. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { eventually } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { machineFiles, redfish, startCluster } from './cluster.fixture';

const login = { username: 'admin', password: 'secret' };
const lab = (more = {}) =>
  fleet('lab', {
    bmc: { credentials: login },
    networks: [{ name: 'pxe', subnet: '10.1.0.0/24' }],
    machineSets: [
      smallSet({
        perHost: 1,
        firmware: 'uefi',
        tpm: true,
        labels: { role: 'worker' },
        disks: [{ size: '64Mi' }, { size: '64Mi' }],
        interfaces: [{ name: 'eth0', network: 'pxe' }],
        bmc: { vendor: 'dell', powerOnDelay: '1h' },
        ...more,
      }),
    ],
  });

let cluster, hosts, machines;

const hostOf = ({ host }) => hosts.find(({ name }) => name === host);
const bmc = (machine, method, path, body) =>
  redfish(hostOf(machine), machine, login, { method, path, body });
const fileOf = async (machine, pattern) =>
  (await machineFiles(hostOf(machine))).find(
    (path) => path.includes(machine.name) && pattern.test(path),
  );
const DISK = /_0\.qcow2$/;
const io = async (machine, command, pattern = DISK) =>
  (await hostOf(machine).run('qemu-io', ['-c', command, await fileOf(machine, pattern)])).stdout;
const write = (byte) =>
  Promise.all(machines.map((machine) => io(machine, `write -P ${byte} 0 1M`)));
const firstByte = async (machine, pattern) =>
  parseInt(/:\s+(\w\w)/.exec(await io(machine, 'read -v 0 1', pattern))[1], 16);
const bytes = () => Promise.all(machines.map((machine) => firstByte(machine)));
const sh = async (machine, script) => (await hostOf(machine).run('sh', ['-c', script])).stdout;
const stateFiles = ({ name, uuid }) =>
  `/var/lib/libvirt/qemu/nvram/${name}_VARS.fd /var/lib/libvirt/swtpm/${uuid}/tpm2/tpm2-00.permall`;
const digests = (machine) => sh(machine, `sha256sum ${stateFiles(machine)} 2>/dev/null || true`);
const snapshot = (verb, name, ...more) =>
  cluster.run('snapshot', verb, name, '--fleet', 'lab', ...more);

beforeAll(async () => {
  cluster = await startCluster();
  hosts = await Promise.all(['hv1', 'hv2'].map((name) => cluster.addHost(name)));
  // The self-test is not held up by the delay.
  await cluster.apply(lab(), '--wait');
  machines = await cluster.machines();
});
afterAll(() => cluster?.stop());

test("a vendor shows in the guest's SMBIOS, the address and the BareMetalHost", async () => {
  const [first] = machines;
  expect(first.bmc.redfish).toMatch(/Systems\/System\.Embedded\.1$/);
  expect(await hosts[0].virsh('dumpxml', first.name)).toContain('>Dell Inc.<');
  expect(await cluster.run('export', 'bmh', '--bmc-scheme', 'redfish-virtualmedia')).toContain(
    first.bmc.redfish.replace('https', 'idrac-virtualmedia'),
  );
});

test('a fault shows at once wherever its machine does, until it is cleared', async () => {
  expect(
    await cluster.run('fault', 'add', '-l', 'role=worker', '--on', 'read', '--status', '500'),
  ).toMatch(/added to 2 machines/);
  expect((await cluster.run('get', 'machines')).match(/500 on read/g)).toHaveLength(2);
  expect(await cluster.run('describe', 'machine', machines[1].name)).toContain('500 on read');
  await expect(bmc(machines[0])).rejects.toThrow('500');
  expect(await cluster.run('power', machines[0].name, 'status')).toBe('Off');
  expect(await cluster.run('fault', 'clear', machines[0].name)).toBe('1 fault cleared');
  expect(JSON.parse(await cluster.run('fault', 'list', '-o', 'json')).items).toMatchObject([
    { machine: machines[1].name, status: 500 },
  ]);
  expect(await cluster.run('fault', 'clear')).toBe('1 fault cleared');
  expect(await cluster.run('trace', machines[0].name)).toMatch(
    /admin +500 .*\[fault: 500 on read\]/,
  );
});

test.each([
  ['--on power --status 200', 'from 400 to 599'],
  ['--on fans --drop', 'power, boot, media'],
  ['--on power', 'exactly one of --status'],
  ['--on power --drop --ignore', 'exactly one of --status'],
  ['--on read --ignore', 'only a change'],
  ['--on power --delay soon', 'such as 500ms'],
  ['--on power --drop --rate 20', '--rate'],
])('the rule %s is refused', async (rule, message) => {
  const { exitCode, stderr } = await cluster.attempt(
    'fault',
    'add',
    machines[0].name,
    ...rule.split(' '),
  );
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test('an unknown quirk is refused with the choices', async () => {
  const { exitCode, stderr } = await cluster.attempt(
    'apply',
    '-f',
    cluster.write('bad.yaml', lab({ bmc: { quirks: ['slow'] } })),
  );
  expect([exitCode, stderr]).toEqual([2, expect.stringMatching(/bmc\.quirks\[0\].*etag-required/)]);
});

test('a pulled cable shows in Redfish and in the running guest, and stays out at the next start', async () => {
  const [first] = machines;
  const linkOf = async () => [
    (await bmc(first, 'GET', '/EthernetInterfaces/NIC0')).LinkStatus,
    (await hosts[0].virsh('domif-getlink', first.name, first.interfaces[0].mac)).split(' ').at(-1),
  ];
  await cluster.run('power', first.name, 'on');
  await cluster.run('link', first.name, 'eth0', 'down');
  expect(await linkOf()).toEqual(['LinkDown', 'down']);
  expect(await cluster.run('get', 'machines')).toContain('eth0 down');
  await cluster.run('power', first.name, 'cycle');
  expect(await linkOf()).toEqual(['LinkDown', 'down']);
  await cluster.run('link', first.name, 'eth0', 'up');
  expect(await linkOf()).toEqual(['LinkUp', 'up']);
  expect((await cluster.attempt('link', first.name, 'eth9', 'up')).stderr).toContain('it has eth0');
});

test('a running machine is refused, and nothing changes on any host', async () => {
  const before = await Promise.all(hosts.map(machineFiles));
  for (const command of ['wipe --fleet lab', 'snapshot create a --fleet lab']) {
    const { stderr } = await cluster.attempt(...command.split(' '));
    expect(stderr).toContain(
      `${machines[0].name} is running: power off first, or give --power-off`,
    );
  }
  expect(await Promise.all(hosts.map(machineFiles))).toEqual(before);
  await cluster.run('power', machines[0].name, 'off');
});

describe('a snapshot', () => {
  let saved, Image;
  const RAID = /_1\.qcow2\.raid/;
  const settingsOf = async (machine) => ({
    boot: (await bmc(machine)).Boot.BootSourceOverrideTarget,
    image: (await bmc(machine, 'GET', '/VirtualMedia/CD')).Image,
    volumes: (await bmc(machine, 'GET', '/Storage/1/Volumes')).Members,
    files: await digests(machine),
  });

  test('brings back disks, RAID volumes, UEFI variables, the TPM and the BMC, again and again', async () => {
    const [first] = machines;
    const images = createServer((_, response) => response.end(Buffer.alloc(65536)));
    await once(images.listen(0, hosts[0].testAddress), 'listening');
    Image = `http://${hosts[0].testAddress}:${images.address().port}/a.iso`;
    await bmc(first, 'POST', '/VirtualMedia/CD/Actions/VirtualMedia.InsertMedia', {
      Image,
    }).finally(() => images.close());
    await bmc(first, 'PATCH', '', { Boot: { BootSourceOverrideTarget: 'Cd' } });
    const Drives = [{ '@odata.id': `${new URL(first.bmc.redfish).pathname}/Storage/1/Drives/vdb` }];
    await bmc(first, 'POST', '/Storage/1/Volumes', { RAIDType: 'RAID0', Links: { Drives } });
    await Promise.all([write(1), io(first, 'write -P 9 0 1M', RAID)]);
    saved = await settingsOf(first);
    expect(saved.files.split('\n')).toHaveLength(2);
    expect(await snapshot('create', 'one')).toBe('snapshot one holds 2 machines');

    for (const byte of [2, 3]) {
      await Promise.all([write(byte), io(first, `write -P ${byte} 0 1M`, RAID)]);
      await sh(first, `for file in ${stateFiles(first)}; do echo changed > $file; done`);
      await bmc(first, 'POST', '/VirtualMedia/CD/Actions/VirtualMedia.EjectMedia', {});
      await bmc(first, 'PATCH', '', { Boot: { BootSourceOverrideTarget: 'Pxe' } });
      await snapshot('restore', 'one');
      expect([await bytes(), await firstByte(first, RAID), await settingsOf(first)]).toEqual([
        [1, 1],
        9,
        saved,
      ]);
    }
    expect(await cluster.run('power', first.name, 'on')).toBe('On');
    expect(await hosts[0].virsh('domblklist', first.name)).toMatch(/-cd-\w+\.img/);
  });

  test('can be made of a restored fleet, and outlasts the one that it came from', async () => {
    expect(await snapshot('create', 'two', '--power-off')).toContain('2 machines');
    await snapshot('delete', 'one');
    expect(await bytes()).toEqual([1, 1]);
    await write(4);
    await snapshot('restore', 'two');
    expect(await bytes()).toEqual([1, 1]);
    const ids = async (host) =>
      new Set((await machineFiles(host)).join().match(/snapshot-\w+/g)).size;
    await eventually(async () => expect(await Promise.all(hosts.map(ids))).toEqual([1, 1]));
    const { items } = JSON.parse(await cluster.run('snapshot', 'list', '-o', 'json'));
    expect(items).toMatchObject([{ name: 'two', phase: 'Ready', machines: 2 }]);
    expect(items[0].bytes).toBeGreaterThan(2 ** 21);
  });

  test('is restored by the next pass if every service dies, and only once', async () => {
    await write(5);
    const kill = (service) => (service.kill('SIGKILL'), service.exited);
    // Without its gateway, the second host cannot begin.
    await kill(hosts[1].gateway);
    expect(
      (await cluster.attempt('snapshot', 'restore', 'two', '--fleet', 'lab', '--timeout', '2s'))
        .stderr,
    ).toContain('timed out');
    await Promise.all([cluster.scheduler, hosts[1].agent].map(kill));
    // This is what an agent leaves that dies between two steps.
    await sh(machines[1], `rm ${await fileOf(machines[1], DISK)}`);
    await hosts[1].virsh(
      'pool-refresh',
      (await hosts[1].virsh('pool-list', '--name')).match(/softmetal-\w{8}\b/)[0],
    );
    await Promise.all([hosts[1].startGateway(), hosts[1].startAgent()]);
    await eventually(async () => expect(await bytes()).toEqual([1, 1]));

    // No scheduler has heard that it is done, so the placement still asks for it.
    await eventually(() => expect(hosts[1].agent.output()).toContain('restore of'));
    await write(6);
    await kill(hosts[1].agent);
    await hosts[1].startAgent();
    cluster.scheduler = await cluster.startService('scheduler');
    await cluster.apply(lab(), '--wait');
    expect(await bytes()).toEqual([6, 6]);
  });

  test('that has lost a file changes nothing of that machine', async () => {
    await sh(machines[1], `rm ${await fileOf(machines[1], /snapshot-\w+-1\.qcow2$/)}`);
    await hosts[1].virsh(
      'pool-refresh',
      (await hosts[1].virsh('pool-list', '--name')).match(/softmetal-\w{8}\b/)[0],
    );
    const { exitCode, stderr } = await cluster.attempt(
      'snapshot',
      'restore',
      'two',
      '--fleet',
      'lab',
    );
    expect([exitCode, stderr]).toEqual([
      1,
      expect.stringMatching(/1 of 2 machines.* 3 of the 4 files/),
    ]);
    expect(await bytes()).toEqual([1, 6]);
  });
});

test('a wipe makes one machine new, and keeps its identity', async () => {
  const [first] = machines;
  await cluster.run('power', first.name, 'on');
  await bmc(first, 'PATCH', `/../../AccountService/Accounts/${first.uuid}`, {
    Password: 'changed',
  });
  expect(await cluster.run('wipe', first.name, '--power-off')).toBe('1 machine wiped');
  expect([await bytes(), await digests(first)]).toEqual([[0, 6], '']);
  expect(await bmc(first)).toMatchObject({
    PowerState: 'Off',
    Boot: { BootSourceOverrideTarget: 'None' },
  });
  expect(await bmc(first, 'GET', '/VirtualMedia/CD')).toMatchObject({ Inserted: false });
  expect(await fileOf(first, /_1\.qcow2\.raid/)).toBeUndefined();
  expect((await cluster.machines())[0]).toEqual(first);
  expect(await cluster.run('power', first.name, 'on')).toBe('On');
});

test('snapshots go with their fleet', async () => {
  await cluster.deleteFleets();
  await eventually(async () =>
    expect(await Promise.all(hosts.map(machineFiles))).toEqual([[], []]),
  );
  expect(JSON.parse(await cluster.run('snapshot', 'list', '-o', 'json')).items).toEqual([]);
});

test('a snapshot takes room from new machines, and none from the disks that exist', async () => {
  const pool = '/var/lib/libvirt/images/small';
  const host = await cluster.addHost('hv3', {
    args: ['--pool-dir', pool],
    before: (it) =>
      it.run('sh', [
        '-c',
        `mkdir -p ${pool} && mount --no-mtab -t tmpfs -o size=2100M pool ${pool}`,
      ]),
  });
  const set = smallSet({ host: 'hv3', selfTest: 'none', disks: [{ size: '1Gi' }] });
  await cluster.apply(fleet('lab', { machineSets: [set] }), '--wait');
  const room = async () => (await cluster.get('hosts', 'hv3')).diskGiB;
  await host.run('sh', ['-c', `qemu-io -c 'write -P 1 0 100M' ${pool}/*_0.qcow2`]);
  expect(await room()).toBe(2);
  await snapshot('create', 'fits');
  await eventually(async () => expect(await room()).toBe(1));
  const { stderr } = await cluster.attempt('snapshot', 'create', 'more', '--fleet', 'lab');
  expect(stderr).toContain('that no disk has been promised');
  expect(await cluster.run('snapshot', 'list')).not.toContain('more');
  await snapshot('delete', 'fits');
  await eventually(async () => expect(await room()).toBe(2));
});
