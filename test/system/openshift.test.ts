import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parse } from 'yaml';
import { repositoryRoot } from '@softmetal/rig';
import { machineFiles, names, startCluster } from './cluster.fixture';

const IMAGES = '/var/lib/libvirt/images';
const NAMESPACE = 'openshift-machine-api';
const IGNITION = '{"ignition":{"version":"3.2.0"}}';
const example = (name) => join(repositoryRoot, 'examples/openshift', name);
const domain = (name) => `${NAMESPACE}_${name}`;

let cluster, host;
const uuids = async () =>
  Object.fromEntries((await cluster.machines()).map(({ name, uuid }) => [name, uuid]));
const autostarts = async (name) =>
  /Autostart:\s+enable/.test(await host.virsh('dominfo', domain(name)));

async function ignitionOf(name) {
  const xml = await host.virsh('dumpxml', domain(name));
  const [, file] = /<entry name='opt\/com.coreos\/config' file='([^']+)'/.exec(xml);
  return readFileSync(host.path(file), 'utf8');
}

function machineSet(replicas, config = {}) {
  const set = parse(readFileSync(example('machine-set.yaml'), 'utf8'));
  set.spec.replicas = replicas;
  Object.assign(set.spec.template.spec.providerSpec.value, { domainMemory: 128 }, config);
  return set;
}

beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
  await host.virsh('pool-define-as', 'default', 'dir', '--target', IMAGES);
  await host.virsh('pool-start', 'default', '--build');
  await host.virsh('vol-create-as', 'default', 'demo-base', '96M', '--format', 'qcow2');
});
afterEach(async () => {
  await cluster.run('delete', 'fleet', `${NAMESPACE}/demo`, '--wait', '--ignore-not-found');
});
afterAll(() => cluster?.stop());

test('a cluster is made, exported, scaled and deleted file by file', async () => {
  const before = await machineFiles(host);
  const config = ['-f', example('install-config.yaml'), '--cluster-id', 'demo'];
  await cluster.run('apply', ...config, '-f', example('user-data.yaml'), '--wait');
  const first = await uuids();
  expect(Object.keys(first)).toEqual(['demo-master-0', 'demo-worker-0']);

  const xml = await host.virsh('dumpxml', domain('demo-master-0'));
  expect(xml).toContain(`<memory unit='KiB'>${4096 * 1024}<`);
  expect(xml).toMatch(/<vcpu[^>]*>2</);
  expect(xml).toContain("<source network='demo'/>");
  const disk = await host.virsh('vol-dumpxml', /<source file='([^']+)'/.exec(xml)[1]);
  expect(disk).toMatch(new RegExp(`<backingStore>\\s*<path>${IMAGES}/demo-base<`));
  expect(disk).toContain(`<capacity unit='bytes'>${96 * 2 ** 20}<`);
  expect(await host.virsh('net-dumpxml', 'demo')).toMatch(/mode='nat'[^]*192\.168\.126\.1'/);
  expect(await ignitionOf('demo-master-0')).toBe(IGNITION);
  expect(await autostarts('demo-master-0')).toBe(false);
  expect(await cluster.run('get', 'fleets', '-o', 'yaml')).not.toContain('auths');

  // A file of its own, without the Secret.
  await cluster.apply(machineSet(2), '--wait');
  expect(await ignitionOf('demo-infra-1')).toBe(IGNITION);
  expect(await autostarts('demo-infra-1')).toBe(true);
  expect((await cluster.attempt('power', 'demo-infra-0', 'on')).stderr).toContain(
    `did you mean ${NAMESPACE}/demo-infra-0?`,
  );
  await cluster.run('power', `${NAMESPACE}/demo-infra-0`, 'on');
  expect(await host.virsh('domstate', domain('demo-infra-0'))).toContain('running');

  const signals = [];
  const heat = createServer(async (request, response) => {
    signals.push(await json(request));
    response.end();
  });
  await once(heat.listen(0, '127.0.0.1'), 'listening');
  await cluster
    .apply(machineSet(2), '--wait', '--notify', `http://127.0.0.1:${heat.address().port}/`)
    .finally(() => heat.close());
  expect(signals).toMatchObject([{ status: 'SUCCESS', data: { vnodes: [{}, {}] } }]);

  const exported = await cluster.run('export', 'machines');
  expect(parse(exported).items).toHaveLength(4);
  expect(await cluster.apply(exported)).toContain('unchanged');
  expect(await cluster.run('apply', ...config)).toContain('unchanged');

  const moved = cluster.write('moved.yaml', machineSet(2, { uri: 'qemu+ssh://hv2/system' }));
  expect((await cluster.attempt('apply', '-f', moved)).stderr).toMatch(
    /moved\.yaml:\d+:\d+: .*value\.uri: demo-infra-0 is on hv1/,
  );

  await cluster.apply(machineSet(1, { autostart: false }), '--wait');
  expect(await uuids()).toEqual({ ...first, 'demo-infra-0': expect.any(String) });
  expect(await autostarts('demo-infra-0')).toBe(false);

  await cluster.run('delete', '-f', example('machine-set.yaml'), '--wait');
  expect(await uuids()).toEqual(first);
  expect((await cluster.attempt('delete', '-f', example('machine-set.yaml'))).stderr).toContain(
    'has none of the machines',
  );

  await cluster.run('delete', ...config, '--wait');
  expect(await names(host)).toEqual([]);
  expect(await names(host, 'net-list')).not.toContain('demo');
  expect(await machineFiles(host)).toEqual(before);
});

test("somebody's network and Ignition file are used, and left as they are", async () => {
  const definition = join(host.dir, 'network.xml');
  writeFileSync(
    definition,
    "<network><name>tectonic</name><ip address='192.168.124.1' prefix='24'/></network>",
  );
  await host.virsh('net-define', definition);
  await host.virsh('net-start', 'tectonic');
  const state = () =>
    Promise.all(['net-dumpxml', 'net-info'].map((verb) => host.virsh(verb, 'tectonic')));
  const before = await state();
  writeFileSync(host.path(`${IMAGES}/worker.ign`), IGNITION);
  const config = {
    ignition: undefined,
    ignKey: `${IMAGES}/worker.ign`,
    networkInterfaceName: 'tectonic',
    networkInterfaceAddress: '192.168.124.12',
    uri: `qemu+tcp://${host.address}/system`,
  };

  await cluster.apply(machineSet(1, config), '--wait');
  expect(await host.virsh('dumpxml', domain('demo-infra-0'))).toContain("network='tectonic'");
  expect(await ignitionOf('demo-infra-0')).toBe(IGNITION);
  // Its own DHCP server decides, so no address is claimed.
  expect((await cluster.machines())[0].interfaces).toEqual([
    { name: 'eth0', network: 'tectonic', mac: expect.any(String) },
  ]);

  expect((await cluster.get('hosts')).items[0].networks).toEqual([
    { namespace: NAMESPACE, fleet: 'demo', name: 'tectonic' },
  ]);

  await expect(
    cluster.apply(machineSet(2, { ...config, ignKey: `${IMAGES}/demo-base` }), '--wait'),
  ).rejects.toThrow(/Ignition volume .*demo-base is not JSON/);

  await cluster.run('delete', 'fleet', `${NAMESPACE}/demo`, '--wait');
  expect(await state()).toEqual(before);
  expect(readFileSync(host.path(`${IMAGES}/worker.ign`), 'utf8')).toBe(IGNITION);
});
