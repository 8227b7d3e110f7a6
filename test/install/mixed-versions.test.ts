/** Hosts are upgraded one by one, so each release's services must work beside today's. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FEATURES } from '@softmetal/contracts';
import { eventually, releaseCommand, releases, startHost } from '@softmetal/rig';
import { commandLine, fleet, smallSet } from '../system/cli.fixture';
import { machineFiles, names, redfish, startCluster } from '../system/cluster.fixture';

const network = { name: 'pxe', subnet: '10.1.0.0/24' };
const lab = (name, fields = {}, set = {}) =>
  fleet(name, {
    networks: [{ ...network, ...fields }],
    machineSets: [smallSet({ interfaces: [{ name: 'eth0', network: 'pxe' }], ...set })],
  });

/** Makes, starts, resizes and removes a machine. */
async function runLifeCycle(cluster, host) {
  await cluster.apply(lab('lab'), '--wait');
  expect(await cluster.run('power', 'lab-node-0', 'on')).toBe('On');
  await cluster.apply(lab('lab', {}, { memory: '320Mi' }), '--wait');
  await eventually(async () => expect(await cluster.machines()).toMatchObject([{ pending: true }]));
  await cluster.deleteFleets();
  expect([await names(host), await machineFiles(host)]).toEqual([[], []]);
}

describe.each(releases())('the release %s', (commit) => {
  let cluster;
  afterEach(async () => {
    await cluster?.stop();
    cluster = undefined;
  });

  test("has an agent that today's scheduler sends only what it supports", async () => {
    cluster = await startCluster();
    const host = await cluster.addHost('hv1', { command: releaseCommand(commit) });
    await runLifeCycle(cluster, host);

    const { features } = await cluster.get('hosts', 'hv1');
    const needsUpgrade = !features.includes('network-zone');
    const zoned = lab('zoned', { subnet: '10.2.0.0/24', zone: 'trusted' });
    await cluster.attempt('apply', '-f', cluster.write('zoned.yaml', zoned));
    // The host goes on taking the machines that it can run.
    await cluster.apply(lab('lab'), '--wait');
    const { unplaced } = await cluster.get('machines');
    expect(unplaced.map(({ reason }) => reason)).toEqual(needsUpgrade ? ['AgentTooOld'] : []);

    expect((await cluster.attempt('rotate', '--cluster-key')).stderr).toContain(
      'hv1 can work only',
    );

    await host.agent.stop();
    await host.useCurrentBuild().startAgent();
    await eventually(async () => {
      expect(await cluster.get('hosts', 'hv1')).toMatchObject({ features: FEATURES });
      expect(await host.virsh('net-dumpxml', 'default_zoned_pxe')).toContain("zone='trusted'");
    });
  });

  test("has a scheduler that runs today's agent and gateway", async () => {
    cluster = await startCluster({ command: releaseCommand(commit) });
    await runLifeCycle(cluster, await cluster.addHost('hv1'));
  });

  test('has a joined host that gives up the cluster key, and keeps its guest and its passwords', async () => {
    const hosts = await Promise.all(['hv1', 'hv2'].map((name) => startHost({ name })));
    cluster = { stop: () => Promise.all(hosts.map((host) => host.stop())) };
    const on = (host, command) => {
      const env = { SOFTMETAL_STATE_DIR: join(host.dir, 'state'), SOFTMETAL_ACCEL: 'tcg' };
      return commandLine({ host, dir: host.dir, env, command });
    };
    const [hv1, hv2] = hosts;
    const [old1, old2] = hosts.map((host) => on(host, releaseCommand(commit)));
    const [new1, new2] = hosts.map((host) => on(host));
    const keyFile = join(hv2.dir, 'state/cluster.key');

    await old1.run('up', '--detach', '--bind', hv1.address);
    const credential = old2.write('hv2.json', await old1.run('credential', 'issue', 'host', 'hv2'));
    await old2.run('join', credential, '--detach', '--bind', hv2.address);
    await old1.run('host', 'cordon', 'hv1');
    const set = smallSet({ power: 'on', selfTest: 'none' });
    await old1.apply(fleet('lab', { machineSets: [set] }), '--wait');
    const machine = await old1.get('machines', 'lab-node-0');
    const first = await old1.get('credentials', machine.name);
    const login = { ...first, password: 'changed-by-redfish' };
    const path = `/../../AccountService/Accounts/${machine.uuid}`;
    await redfish(hv2, machine, first, {
      method: 'PATCH',
      path,
      body: { Password: login.password },
    });
    const guest = await hv2.virsh('domid', machine.name);
    const expectServed = () =>
      eventually(async () => expect((await redfish(hv2, machine, login)).PowerState).toBe('On'));

    // The old scheduler sends no secrets, so the host still needs the key.
    await old2.run('down');
    await new2.run('join', '--detach');
    await expectServed();
    expect(existsSync(keyFile)).toBe(true);

    await old1.run('down');
    await new1.run('up', '--detach', '--bind', hv1.address);
    await eventually(() => expect(existsSync(keyFile)).toBe(false));
    await new2.run('down');
    await new2.run('join', '--detach');
    await expectServed();
    expect(await new1.get('credentials', machine.name)).toEqual(first);
    await eventually(async () => {
      expect(await new1.get('hosts', 'hv2')).toMatchObject({ holdsClusterKey: false });
      expect(await new1.run('power', machine.name, 'status')).toBe('On');
    });
    expect(await hv2.virsh('domid', machine.name)).toBe(guest);
    expect(existsSync(join(hv1.dir, 'state/cluster.key'))).toBe(true);
  });
});
