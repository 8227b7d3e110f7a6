import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { execa } from 'execa';
import { eventually, scratchDir } from '@softmetal/rig';
import { fleet, smallSet } from '../system/cli.fixture';
import { startCluster } from '../system/cluster.fixture';
import { startIronic } from './ironic.fixture';

const dir = scratchDir();
const httpRoot = join(dir, 'http');
let cluster, host, images, httpUrl, ironic, byRedfish, byIpmi;

/** Under BIOS it writes "#ISO#" to the serial port, and under UEFI it starts iPXE. */
async function makeIso(path) {
  const tree = join(dir, 'iso');
  mkdirSync(tree);
  const selectSerialPort = [0xba, 0xf8, 0x03];
  const print = [...Buffer.from('#ISO#')].flatMap((byte) => [0xb0, byte, 0xee]);
  const halt = [0xfa, 0xf4];
  const sector = Buffer.alloc(2048);
  sector.set([...selectSerialPort, ...print, ...halt]);
  writeFileSync(join(tree, 'bios.img'), sector);
  await execa`osirrox -indev /usr/lib/ipxe/ipxe.iso -extract /efi.img ${tree}/efi.img`;
  await execa`xorrisofs -o ${path} -b bios.img -no-emul-boot -eltorito-alt-boot -e efi.img -no-emul-boot ${tree}`;
}

function serialLog({ name }) {
  const path = host.path(`/var/log/libvirt/${name}-serial.log`);
  return existsSync(path) ? readFileSync(path, 'latin1') : '';
}

beforeAll(async () => {
  mkdirSync(httpRoot);
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
  images = createServer(({ url }, response) => {
    const path = join(httpRoot, new URL(url, httpUrl).pathname);
    if (!existsSync(path)) return response.writeHead(404).end();
    const image = readFileSync(path);
    response.writeHead(200, { 'content-length': image.length }).end(image);
  });
  await once(images.listen(0, host.testAddress), 'listening');
  httpUrl = `http://${host.testAddress}:${images.address().port}`;

  const lab = fleet('lab', {
    networks: [{ name: 'pxe', subnet: '192.168.111.0/24' }],
    machineSets: ['ipmi', 'redfish'].map((name) =>
      smallSet({
        name,
        labels: { bmc: name },
        // sushy cuts memory down to whole GiB, and Ironic's inspection fails on zero.
        memory: '1Gi',
        disks: [{ size: '8Gi' }],
        interfaces: [{ name: 'eth0', network: 'pxe' }],
      }),
    ),
  });
  await Promise.all([
    startIronic({ dir, httpRoot, httpUrl }).then((started) => (ironic = started)),
    cluster.apply(lab, '--wait'),
    makeIso(join(httpRoot, 'boot.iso')),
  ]);
  [byIpmi, byRedfish] = (await cluster.get('machines')).items;
});

afterAll(async () => {
  // First, since it would power its nodes on again.
  ironic?.process.kill('SIGKILL');
  await ironic?.process.exited;
  images?.close().closeAllConnections();
  await cluster?.stop();
  rmSync(dir, { recursive: true, force: true });
});

/** Enrols a machine as a user would: with `export ironic` and `baremetal create`. */
async function enrolAndCycle({ name, set, uuid, interfaces }, ...flags) {
  const nodes = await cluster.run('export', 'ironic', '-l', `bmc=${set}`, ...flags);
  await ironic.baremetal('create', cluster.write('nodes.yaml', nodes));
  expect(await ironic.call('GET', `/nodes/${name}`)).toMatchObject({
    uuid,
    properties: { cpus: 1, memory_mb: 1024, local_gb: 8, capabilities: 'boot_mode:bios' },
  });
  expect((await ironic.call('GET', `/ports/detail?node=${name}`)).ports).toMatchObject([
    { address: interfaces[0].mac, pxe_enabled: true },
  ]);
  expect(await ironic.provision(name, 'manage')).toMatchObject({
    provision_state: 'manageable',
    power_state: 'power off',
  });

  expect((await ironic.power(name, 'power on')).power_state).toBe('power on');
  const firstRun = await host.virsh('domid', name);
  expect(firstRun).toMatch(/^\d+$/);
  expect((await ironic.power(name, 'rebooting')).power_state).toBe('power on');
  expect(Number(await host.virsh('domid', name))).toBeGreaterThan(Number(firstRun));
  expect((await ironic.power(name, 'power off')).power_state).toBe('power off');
  expect(await host.virsh('domstate', name)).toBe('shut off');

  const bootDevice = `/nodes/${name}/management/boot_device`;
  await ironic.call('PUT', bootDevice, { boot_device: 'pxe', persistent: false });
  expect(await ironic.call('GET', bootDevice)).toEqual({ boot_device: 'pxe', persistent: false });
}

test('Ironic enrols, manages and power-cycles a machine by IPMI', async () => {
  await enrolAndCycle(byIpmi, '--driver', 'ipmi');
});

test('and one by Redfish, verifying its certificate with the CA of `get ca`', async () => {
  const ca = cluster.write('ca.pem', await cluster.run('get', 'ca'));
  await enrolAndCycle(byRedfish, '--verify-ca', ca, '--boot-interface', 'redfish-virtual-media');
});

test('it inspects that machine', async () => {
  const { name, interfaces } = byRedfish;
  // Inspection has to find again what the export said.
  await ironic.call('PATCH', `/nodes/${name}`, [{ op: 'add', path: '/properties', value: {} }]);
  const [exported] = (await ironic.call('GET', `/ports?node=${name}`)).ports;
  await ironic.call('DELETE', `/ports/${exported.uuid}`);
  const { provision_state, properties } = await ironic.provision(name, 'inspect');
  expect(provision_state).toBe('manageable');
  expect(properties).toMatchObject({
    cpus: 1,
    cpu_arch: 'x86_64',
    local_gb: '7',
    memory_mb: '1024',
  });
  const { ports } = await ironic.call('GET', `/ports/detail?node=${name}`);
  expect(ports.map(({ address }) => address)).toEqual([interfaces[0].mac]);
  expect((await ironic.provision(name, 'provide')).provision_state).toBe('available');
});

test.each([
  ['bios', /#ISO#/],
  ['uefi', /BdsDxe: starting Boot.*-ROM[^]*iPXE initialising/],
])('it deploys an ISO to it over virtual media, under %s', async (mode, proof) => {
  const { name } = byRedfish;
  await ironic.call('PATCH', `/nodes/${name}`, [
    { op: 'add', path: '/properties/capabilities', value: `boot_mode:${mode}` },
    { op: 'add', path: '/instance_info/boot_iso', value: `${httpUrl}/boot.iso` },
  ]);
  const before = serialLog(byRedfish).length;
  expect((await ironic.provision(name, 'active')).provision_state).toBe('active');
  await eventually(() => expect(serialLog(byRedfish).slice(before)).toMatch(proof), {
    timeoutMs: 120_000,
  });

  expect(await ironic.provision(name, 'deleted')).toMatchObject({
    provision_state: 'available',
    power_state: 'power off',
  });
});
