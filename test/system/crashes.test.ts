import { createHash } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { fleet, smallSet } from './cli.fixture';
import { machineFiles, names, startCluster } from './cluster.fixture';

/** The procedures of libvirt's remote_protocol.x by which the agent changes anything. */
const WRITES = {
  12: 'destroy domain',
  39: 'start network',
  41: 'define network',
  42: 'stop network',
  48: 'autostart network',
  49: 'undefine network',
  77: 'define pool',
  78: 'start pool',
  79: 'build pool',
  80: 'stop pool',
  82: 'undefine pool',
  90: 'autostart pool',
  93: 'create volume',
  94: 'delete volume',
  208: 'upload volume',
  231: 'undefine domain',
  251: 'grow disk',
  291: 'update network',
  350: 'define domain',
};

/** Calls `take` with each whole message of libvirt's protocol. */
function onMessages(socket, take) {
  let pending = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 4 && pending.length >= pending.readUInt32BE(0)) {
      const bytes = pending.subarray(0, pending.readUInt32BE(0));
      pending = pending.subarray(bytes.length);
      const [procedure, type, serial] = [12, 16, 20].map((offset) => bytes.readUInt32BE(offset));
      take({ bytes, procedure, serial, isCall: type === 0, isReply: type === 1 });
    }
  });
}

let cluster, host, relay, socketPath;
let agent;
let killedAfter = [];

/** Stands between the agent and the real libvirtd. Once a new write has been done, the agent dies. */
beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
  await host.agent.stop();
  const seen = new Set();
  relay = createServer((client) => {
    const daemon = connect(new URL(host.libvirtUri).searchParams.get('socket'));
    const fatal = new Map();
    onMessages(client, ({ bytes, procedure, serial, isCall }) => {
      const write = createHash('sha256')
        .update(`${procedure}`)
        .update(bytes.subarray(28))
        .digest('hex');
      if (isCall && WRITES[procedure] && !seen.has(write)) fatal.set(serial, write);
      daemon.write(bytes);
    });
    onMessages(daemon, ({ bytes, procedure, serial, isReply }) => {
      if (!isReply || !fatal.has(serial)) return void client.write(bytes);
      seen.add(fatal.get(serial));
      killedAfter.push(WRITES[procedure]);
      agent.kill('SIGKILL');
    });
    for (const [from, to] of [
      [client, daemon],
      [daemon, client],
    ])
      from.on('error', () => undefined).on('close', () => to.destroy());
  });
  socketPath = join(host.dir, 'relay.sock');
  await new Promise((resolve) => relay.listen(socketPath, resolve));
});
afterAll(async () => {
  await cluster?.stop();
  relay?.close();
});

/** Starts the agent again each time that it dies, until `command` has ended. Returns the steps. */
async function throughCrashes(command) {
  killedAfter = [];
  let finished = false;
  const result = command().finally(() => (finished = true));
  while (!finished) {
    agent = host.spawnAgent('--libvirt-uri', `qemu+unix:///system?socket=${socketPath}`);
    await Promise.race([agent.exited, result]);
  }
  await agent.stop();
  await result;
  return killedAfter;
}

const lab = (overrides) =>
  fleet('lab', {
    networks: [{ name: 'pxe', subnet: '10.1.0.0/24' }],
    machineSets: [
      smallSet({
        firmware: 'uefi',
        disks: [{ size: '64Mi' }, { size: '64Mi', folder: '/var/lib/libvirt/images/fast' }],
        interfaces: [{ name: 'eth0', network: 'pxe' }],
        ignition: '{"ignition":{"version":"3.4.0"}}',
        power: 'on',
        ...overrides,
      }),
    ],
  });

test('killed after each step of a create, the agent ends with one domain and one set of volumes', async () => {
  const steps = await throughCrashes(() => cluster.apply(lab(), '--wait'));
  expect(steps).toEqual(
    expect.arrayContaining([
      'define network',
      'start network',
      'define pool',
      'create volume',
      'upload volume',
      'define domain',
    ]),
  );
  expect(await names(host)).toEqual(['lab-node-0']);
  const files = await machineFiles(host);
  expect(files).toHaveLength(4);
  expect((await host.run('cat', [files.find((file) => file.endsWith('.json'))])).stdout).toContain(
    '3.4.0',
  );
  expect(await cluster.machines()).toMatchObject([{ phase: 'Ready', power: 'On' }]);
  await host.virsh('suspend', 'lab-node-0');
});

test('killed after each step of a change, it leaves the guest running', async () => {
  const id = await host.virsh('domid', 'lab-node-0');
  const disks = [{ size: '128Mi' }, { size: '64Mi', folder: '/var/lib/libvirt/images/fast' }];
  const change = lab({ memory: '320Mi', disks, replicas: 2, selfTest: 'none', power: 'off' });
  const steps = await throughCrashes(() => cluster.apply(change, '--wait'));
  expect(steps).toEqual(expect.arrayContaining(['update network', 'grow disk', 'define domain']));
  expect(await cluster.machines()).toMatchObject([
    { phase: 'Ready', pending: true },
    { phase: 'Ready' },
  ]);
  expect(await host.virsh('domblkinfo', 'lab-node-0', 'vda')).toMatch(/Capacity: +134217728/);
  expect(await host.virsh('domid', 'lab-node-0')).toBe(id);
  expect(await machineFiles(host)).toHaveLength(7);
});

test('killed after each step of a delete, it leaves nothing', async () => {
  const steps = await throughCrashes(() => cluster.run('delete', 'fleet', 'lab', '--wait'));
  expect(steps).toEqual(
    expect.arrayContaining([
      'destroy domain',
      'undefine domain',
      'delete volume',
      'stop pool',
      'stop network',
      'undefine network',
    ]),
  );
  expect([await names(host), await names(host, 'net-list'), await machineFiles(host)]).toEqual([
    [],
    [],
    [],
  ]);
  // The default pool, and the gateway's.
  expect(await names(host, 'pool-list')).toEqual([expect.any(String), 'softmetal-boot']);
});
