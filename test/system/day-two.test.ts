import { readdirSync, readFileSync, renameSync } from 'node:fs';
import { execa } from 'execa';
import { eventually, softmetal } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { machineFiles, names, startCluster } from './cluster.fixture';

const eth0 = { name: 'eth0', network: 'pxe' };
const networks = [
  { name: 'pxe', subnet: '10.1.0.0/24', bridge: 'br-pxe' },
  { name: 'data', subnet: '10.2.0.0/24' },
];
const lab = (node = {}, ...sets) =>
  fleet('lab', {
    bmc: { credentials: { username: 'admin', password: 'secret' } },
    networks,
    machineSets: [
      smallSet({ firmware: 'uefi', interfaces: [eth0], selfTest: 'none', power: 'on', ...node }),
      ...sets,
    ],
  });
const NAME = 'lab-node-0';

let cluster, host, theirs;

/** Somebody else's running domain, network and pool, as their owner would see them. */
const othersObjects = () =>
  Promise.all([
    ...['dumpxml', 'domid'].map((command) => host.virsh(command, 'theirs')),
    ...['net-dumpxml', 'net-info'].map((command) => host.virsh(command, 'theirs')),
    ...['qemu/theirs.xml', 'qemu/networks/theirs.xml', 'storage/theirs.xml'].map((file) =>
      readFileSync(host.path(`/etc/libvirt/${file}`), 'utf8'),
    ),
    host.virsh('vol-list', 'theirs'),
  ]);

beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1', {
    async before(host) {
      const define = (command, xml) => host.virsh(command, cluster.write('theirs.xml', xml));
      await define(
        'net-define',
        `<network><name>theirs</name><ip address='10.9.0.1' prefix='24'/></network>`,
      );
      await host.virsh('net-start', 'theirs');
      await host.virsh('pool-define-as', 'theirs', 'dir', '--target', `${host.dir}/theirs`);
      await host.virsh('pool-start', 'theirs', '--build');
      await host.virsh('vol-create-as', 'theirs', 'data.img', '1M');
      await define(
        'define',
        `<domain type='qemu'><name>theirs</name><memory unit='MiB'>128</memory><os><type>hvm</type></os>
           <devices><interface type='network'><source network='theirs'/></interface></devices></domain>`,
      );
      await host.virsh('start', 'theirs', '--paused');
    },
  });
  theirs = await othersObjects();
  await cluster.apply(lab(), '--wait');
  await pause();
});
afterAll(() => cluster?.stop());

/** A paused guest is On, and leaves the cores to the other tests. */
const pause = () => host.virsh('suspend', NAME);
const machine = async () => (await cluster.machines()).find(({ name }) => name === NAME);
const domid = () => host.virsh('domid', NAME);
const diskPath = async () =>
  (await machineFiles(host)).find((path) => /lab-node-0.*0\.qcow2/.test(path));

/** The CPUs that the kernel allows QEMU's main thread and its vCPUs. Its others need cgroups. */
function affinities(name) {
  const pid = readFileSync(host.path(`/run/libvirt/qemu/${name}.pid`), 'utf8').trim();
  const tasks = host.path(`/proc/${pid}/task`);
  const statuses = readdirSync(tasks)
    .map((task) => [task, readFileSync(`${tasks}/${task}/status`, 'utf8')])
    .filter(([task, status]) => task === pid || /^Name:.*TCG/.test(status));
  expect(statuses).toHaveLength(2);
  return [...new Set(statuses.map(([, status]) => /Cpus_allowed_list:\s*(\S+)/.exec(status)[1]))];
}

test("others' domains are counted", async () => {
  const [{ others }] = (await cluster.get('hosts')).items;
  expect(others).toMatchObject({ domains: ['theirs'], cells: [{ memoryMiB: 128 }] });
});

test('a new dedicated machine is pinned as planned, and the shared one moves off its core, live', async () => {
  const id = await domid();
  const bridge = async () =>
    JSON.parse((await host.run('ip', ['-j', 'link', 'show', 'br-pxe'])).stdout)[0].ifindex;
  const [bridgeBefore, everywhere] = [await bridge(), await host.virsh('vcpupin', NAME, '--live')];
  const pinned = smallSet({
    name: 'pinned',
    cpuPolicy: 'dedicated',
    interfaces: [eth0],
    selfTest: 'none',
    power: 'on',
  });
  await cluster.apply(lab({}, pinned), '--wait');

  const [shared, dedicated] = await cluster.machines();
  expect(affinities(dedicated.name)).toEqual([`${dedicated.cpus[0]}`]);
  expect(shared.cpus).not.toContain(dedicated.cpus[0]);
  expect(await host.virsh('vcpupin', NAME, '--live')).not.toBe(everywhere);
  expect(affinities(NAME)).toEqual([
    (await host.virsh('vcpupin', NAME, '--live')).split(/\s+/).at(-1),
  ]);
  expect(shared).toMatchObject({ pending: false });
  expect(await cluster.run('describe', 'host', 'hv1')).toMatch(
    new RegExp(`\\[#+\\][^]*# lab-pinned-0 +${dedicated.cpus[0]}`),
  );
  expect(
    (await host.run('cat', ['/var/lib/libvirt/dnsmasq/default_lab_pxe.softmetal'])).stdout,
  ).toContain(dedicated.interfaces[0].ip);

  await cluster.apply(lab(), '--wait');
  await eventually(async () =>
    expect(await host.virsh('vcpupin', NAME, '--live')).toBe(everywhere),
  );
  expect([await domid(), await bridge()]).toEqual([id, bridgeBefore]);
});

const grown = {
  vcpus: 2,
  memory: '320Mi',
  disks: [{ size: '128Mi' }],
  interfaces: [eth0, { name: 'eth1', network: 'data' }],
};

test('--dry-run shows what would be added, changed and removed, and writes nothing', async () => {
  const { last_seq } = await cluster.streamState();
  expect(await cluster.apply(lab({ ...grown, replicas: 2 }), '--dry-run')).toMatch(
    /^\+ lab-node-1 on hv1\n~ lab-node-0 on hv1: .*256Mi -> 320Mi.*next stop and start\)\n1 machine would be added, 1 changed and 0 removed$/,
  );
  expect(await cluster.apply(lab({ replicas: 0 }), '--dry-run')).toMatch(/^- lab-node-0 on hv1/);
  expect(await cluster.streamState()).toMatchObject({ last_seq });
});

test('a change is defined at once, is pending, and applies at the next start, with NVRAM kept', async () => {
  const [id, before] = [await domid(), await machine()];
  const nvram = host.path((await machineFiles(host)).find((path) => path.includes('nvram')));
  const inode = async () => (await execa('stat', ['--format=%i %w', nvram])).stdout;
  const diskAddress = async () =>
    /<disk[^]*?(<address .*)/.exec(await host.virsh('dumpxml', NAME))[1];
  const [nvramBefore, addressBefore] = [await inode(), await diskAddress()];
  await cluster.apply(lab(grown), '--wait');

  expect(await machine()).toMatchObject({
    phase: 'Ready',
    pending: true,
    uuid: before.uuid,
    memoryMiB: 320,
  });
  expect(await host.virsh('dumpxml', NAME, '--inactive')).toContain('>327680</memory>');
  expect(await host.virsh('dumpxml', NAME)).toContain('>262144</memory>');
  expect(await host.virsh('domblkinfo', NAME, 'vda')).toMatch(/Capacity: +134217728/);
  expect(await domid()).toBe(id);

  await cluster.run('power', NAME, 'cycle');
  await pause();
  await eventually(async () => expect(await machine()).toMatchObject({ pending: false }));
  expect(await host.virsh('dominfo', NAME)).toMatch(/CPU\(s\): +2\n[^]*Max memory: +327680/);
  expect((await machine()).interfaces).toEqual([
    before.interfaces[0],
    expect.objectContaining({ ip: '10.2.0.2' }),
  ]);
  expect(await inode()).toBe(nvramBefore);
  expect(await diskAddress()).toBe(addressBefore);
});

test('what a running guest still uses is freed only once it has stopped', async () => {
  const memoryInUse = async () =>
    JSON.parse(await cluster.run('describe', 'host', 'hv1', '-o', 'json')).cells[0].memoryMiB.ours;
  await cluster.apply(lab({ disks: grown.disks }), '--wait');
  // An emulated QEMU is booked with 320Mi, 2Mi for each vCPU, and 1/256 of the guest's memory.
  expect(await memoryInUse()).toBe(320 + 320 + 2 * 2 + 2);
  expect(await names(host, 'net-list')).toContain('default_lab_data');

  await cluster.run('power', NAME, 'off');
  await eventually(async () => expect(await memoryInUse()).toBe(256 + 320 + 2 + 1));
  await eventually(async () =>
    expect(await names(host, 'net-list')).not.toContain('default_lab_data'),
  );
});

const current = { disks: [{ size: '192Mi' }] };

test('a disk grows while its machine is off; a change that would lose data is refused', async () => {
  await cluster.apply(lab(current), '--wait');
  expect(await host.virsh('domblkinfo', NAME, 'vda')).toMatch(/Capacity: +201326592/);
  for (const [change, message] of [
    [{ disks: [{ size: '64Mi' }] }, /fleet\.yaml:\d+:\d+: spec\.machineSets\[0\]\.disks/],
    [{ ...current, firmware: 'bios' }, /spec\.machineSets\[0\]\.firmware/],
    [{ ...current, memory: '4Ti' }, /lab-node-0.*\d+/],
  ]) {
    const result = await cluster.attempt('apply', '-f', cluster.write('fleet.yaml', lab(change)));
    expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(message) });
  }
});

test('first-boot data that is added later does not reach a machine in use', async () => {
  const definition = await host.virsh('dumpxml', NAME);
  await cluster.apply(lab({ ...current, cloudInit: '#cloud-config' }), '--wait');
  expect(await host.virsh('dumpxml', NAME)).toBe(definition);
});

test('what get fleets prints can be applied, and changes nothing', async () => {
  expect(await cluster.apply(await cluster.run('get', 'fleets', '-o', 'yaml'))).toBe(
    'fleet lab unchanged',
  );
});

test('drift is repaired: an edit, an undefine under a running guest, a stopped network', async () => {
  const definition = await host.virsh('dumpxml', NAME, '--inactive');
  await cluster.run('power', NAME, 'on');
  await pause();
  const id = await domid();
  const isRestored = async () => {
    expect(await host.virsh('dominfo', NAME)).toMatch(/Persistent: +yes/);
    expect(await host.virsh('dumpxml', NAME, '--inactive')).toBe(definition);
  };

  await host.virsh('setmaxmem', NAME, '1G', '--config');
  await eventually(isRestored);
  await host.virsh('undefine', NAME, '--keep-nvram');
  await eventually(isRestored);
  await host.virsh('net-undefine', 'default_lab_pxe');
  await eventually(async () =>
    expect(await host.virsh('net-info', 'default_lab_pxe')).toMatch(/Persistent: +yes/),
  );
  await host.virsh('net-destroy', 'default_lab_pxe');
  await eventually(async () =>
    expect((await host.run('ip', ['link', 'show', 'master', 'br-pxe'])).stdout).toContain('vnet'),
  );
  expect(await domid()).toBe(id);
  await eventually(() => cluster.run('power', NAME, 'off'));
  await host.virsh('domrename', NAME, 'renamed');
  await eventually(isRestored);
});

test('an external snapshot is reported, and not undone', async () => {
  const base = await diskPath();
  await host.virsh('snapshot-create-as', NAME, 'snap', '--disk-only', '--no-metadata');
  await eventually(async () => expect(await machine()).toMatchObject({ reason: 'DiskReplaced' }));
  const xml = await host.virsh('dumpxml', NAME);
  expect(xml).toMatch(/<source file='[^']*\.snap'/);

  const merged = xml.replace(
    /<source file='[^']*\.snap'\/>\s*(<backingStore[^]*<\/backingStore>)?/,
    `<source file='${base}'/>`,
  );
  await host.virsh('define', cluster.write('merged.xml', merged));
  await eventually(async () => expect(await machine()).toMatchObject({ phase: 'Ready' }));
});

test('a disk that has vanished is reported, and not replaced', async () => {
  const path = await diskPath();
  renameSync(host.path(path), host.path('/var/lib/libvirt/aside'));
  await eventually(
    async () => expect(await machine()).toMatchObject({ phase: 'Failed', reason: 'DiskMissing' }),
    { timeoutMs: 60_000 },
  );
  expect(await diskPath()).toBeUndefined();

  renameSync(host.path('/var/lib/libvirt/aside'), host.path(path));
  await eventually(async () => expect(await machine()).toMatchObject({ phase: 'Ready' }), {
    timeoutMs: 60_000,
  });
});

test('a cordoned host gets no new machine until it is uncordoned, and describe says why', async () => {
  expect(await cluster.run('host', 'cordon', 'hv1')).toBe('host hv1 cordoned');
  const two = lab({ ...current, replicas: 2, power: 'off' });
  expect(await cluster.attempt('apply', '-f', cluster.write('two.yaml', two))).toMatchObject({
    exitCode: 1,
  });
  expect(await cluster.run('describe', 'machine', 'lab-node-1')).toMatch(
    /Not placed[^]*hv1 .*cordoned/,
  );

  await cluster.run('host', 'uncordon', 'hv1');
  await eventually(async () => expect(await names(host)).toContain('lab-node-1'));
  expect(await cluster.attempt('host', 'cordon', 'nowhere')).toMatchObject({ exitCode: 1 });
});

test('on a terminal, removing machines asks first', async () => {
  const onTerminal = (answer) =>
    execa(
      'script',
      ['--quiet', '--return', '--command', '"$CLI" delete fleet lab --wait', '/dev/null'],
      {
        env: { ...cluster.env, CLI: softmetal },
        input: `${answer}\n`,
        reject: false,
      },
    );
  expect(await onTerminal('n')).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/removes 2 machines.*lab-node-0, lab-node-1[^]*cancelled/),
  });
  expect(await names(host)).toHaveLength(3);
  expect(await onTerminal('y')).toMatchObject({ exitCode: 0 });
});

test("afterwards, others' domain, network and pool are as they were, and nothing of ours is left", async () => {
  expect(await othersObjects()).toEqual(theirs);
  expect([await names(host), await names(host, 'net-list'), await machineFiles(host)]).toEqual([
    ['theirs'],
    ['theirs'],
    [],
  ]);
});
