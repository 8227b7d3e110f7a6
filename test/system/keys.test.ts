import { X509Certificate } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { ClusterKey } from '@softmetal/credentials';
import { eventually } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { redfish, startCluster } from './cluster.fixture';

const schedulerArgs = ['--certificate-lifetime', '16s', '--pin-host-keys'];
const given = { username: 'operator', password: 'from-the-file' };
const quiet = { selfTest: 'none', perHost: 1 };

let cluster, hv1, hv2, keyFile, machines;
const logins = {};

function kill(service) {
  service.kill('SIGKILL');
  return service.exited;
}

const versions = async () => (await cluster.get('hosts')).items.map((host) => host.keyVersion);

/** The certificate that a machine's port shows. Rejects unless `ca` verifies it. */
const certificateOf = ({ bmc }, ca) =>
  new Promise((resolve, reject) => {
    const { hostname: host, port } = new URL(bmc.redfish);
    const socket = connect({ host, port, ca }, () => {
      resolve(socket.getPeerX509Certificate());
      socket.destroy();
    }).on('error', reject);
  });

const expectLoginsToWork = () =>
  Promise.all(machines.map((machine) => redfish(hv1, machine, logins[machine.name])));

beforeAll(async () => {
  cluster = await startCluster({ schedulerArgs });
  keyFile = cluster.env.SOFTMETAL_CLUSTER_KEY_FILE;
  [hv1, hv2] = await Promise.all([cluster.addHost('hv1'), cluster.addHost('hv2')]);
  const items = [
    fleet('given', { bmc: { credentials: given }, machineSets: [smallSet(quiet)] }),
    fleet('lab', { machineSets: [smallSet(quiet)] }),
  ];
  await cluster.apply({ items }, '--wait');
  machines = await cluster.machines();
  for (const { name } of machines) logins[name] = await cluster.get('credentials', name);
});
afterAll(() => cluster?.stop());

test('a certificate is renewed before it expires, on a port that stays open', async () => {
  const ca = await cluster.run('get', 'ca');
  const first = await certificateOf(machines[0], ca);
  const next = await eventually(async () => {
    const now = await certificateOf(machines[0], ca);
    expect(now.serialNumber).not.toBe(first.serialNumber);
    return now;
  });
  expect(Date.parse(next.validTo)).toBeGreaterThan(Date.parse(first.validTo));
  expect(next.subjectAltName).toContain(hv1.address);
  expect(next.subjectAltName).not.toContain(hv2.address);
});

test('a rotation that every service dies in is finished by the next ones, and by a host that was away', async () => {
  const oldCa = await cluster.run('get', 'ca');
  const oldKey = new ClusterKey(readFileSync(keyFile, 'utf8'));
  await hv2.agent.stop();
  // The scheduler dies just after its one write, and before it has used the key.
  await kill(cluster.scheduler);
  appendFileSync(keyFile, `\nrotated: ${'x'.repeat(44)}\n`);
  // The gateway is down while its agent saves the new secrets.
  await kill(hv1.gateway);
  cluster.scheduler = await cluster.startService('scheduler', '--pin-host-keys');
  await eventually(async () => expect(await versions()).toEqual([2, 1]));
  await Promise.all([hv1.startGateway(), hv2.startAgent()]);
  await eventually(async () => expect(await versions()).toEqual([2, 2]));
  await eventually(expectLoginsToWork);

  const newCa = await cluster.run('get', 'ca');
  expect(new X509Certificate(newCa).verify(new X509Certificate(oldCa).publicKey)).toBe(false);
  for (const machine of machines) {
    await eventually(() => certificateOf(machine, newCa));
    await certificateOf(machine, oldCa);
    expect(await cluster.get('credentials', machine.name)).toEqual(logins[machine.name]);
    const headers = ['-H', `x-auth-token: ${oldKey.operatorToken(machine.uuid)}`];
    const curl = ['-sk', '-o', '/dev/null', '-w', '%{http_code}', ...headers, machine.bmc.redfish];
    expect((await hv1.run('curl', curl)).stdout).toBe('401');
  }
  expect(await cluster.run('power', machines.at(-1).name, 'status')).toBe('Off');

  await cluster.run('backup', join(cluster.dir, 'backup.json'));
  const sealed = readFileSync(join(cluster.dir, 'backup.json'), 'utf8').match(/v1\.[\w-]+/g);
  expect(sealed.map((text) => oldKey.open(text))).toEqual([undefined, undefined, undefined]);
});

test('after a rotation, new passwords come from the new key', async () => {
  const oldKey = new ClusterKey(readFileSync(keyFile, 'utf8').split('\n')[0]);
  expect(await cluster.run('rotate', '--cluster-key')).toMatch(/version 3[^]*for: given, lab$/);
  await cluster.run('rotate', 'lab');
  const machine = machines.at(-1);
  logins[machine.name] = await cluster.get('credentials', machine.name);
  await eventually(() => redfish(hv1, machine, logins[machine.name]));
  expect(logins[machine.name]).not.toMatchObject(
    oldKey.loginFor(machine.uuid, { username: 'admin', rotation: 1 }),
  );
});

test('a scheduler refuses to rotate a key file that is no longer its own', async () => {
  const text = readFileSync(keyFile, 'utf8');
  writeFileSync(keyFile, 'y'.repeat(44));
  const { stderr, exitCode } = await cluster.attempt('rotate', '--cluster-key');
  expect([exitCode, readFileSync(keyFile, 'utf8')]).toEqual([2, 'y'.repeat(44)]);
  expect(stderr).toContain('no longer holds the key that is in use');
  writeFileSync(keyFile, text);
});

test('a host whose pinned key changes gets no secrets until it is trusted', async () => {
  await hv2.gateway.stop();
  for (const name of ['host.key', 'secrets.json']) rmSync(join(hv2.stateDir, name));
  // The gateway makes a new key, and the agent ends so as to start again with it.
  await Promise.all([hv2.startGateway(), hv2.agent.exited]);
  await hv2.startAgent();
  await eventually(async () => {
    const { unavailable, keyVersion } = await cluster.get('hosts', 'hv2');
    expect([unavailable, keyVersion]).toEqual([expect.stringMatching(/host trust/), undefined]);
  });
  expect(await cluster.run('host', 'trust', 'hv2')).toBe('the key of host hv2 is now trusted');
  const machine = machines.at(-1);
  await eventually(() => redfish(hv1, machine, logins[machine.name]));
  await eventually(async () =>
    expect(await cluster.get('machines', machine.name)).toMatchObject({ phase: 'Ready' }),
  );
});
