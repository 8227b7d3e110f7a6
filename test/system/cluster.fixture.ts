import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'nats';
import { eventually, scratchDir, softmetal, spawn, startHost, startNats } from '@softmetal/rig';
import { commandLine } from './cli.fixture';

const READY = /"msg":"ready"/;

/** NATS and a scheduler beside the test, and an agent and a gateway in each test host. A `command` is another build's. */
export async function startCluster({ command = softmetal, schedulerArgs = [] } = {}) {
  const isCurrent = command === softmetal;
  const dir = scratchDir();
  const nats = await startNats();
  const keyFile = join(dir, 'cluster.key');
  writeFileSync(keyFile, randomBytes(32).toString('base64'));
  const env = {
    SOFTMETAL_NATS_URL: nats.url,
    SOFTMETAL_CLUSTER_KEY_FILE: keyFile,
    SOFTMETAL_STATE_DIR: dir,
    SOFTMETAL_SETTLE_SECONDS: '0',
  };
  const client = await connect({
    servers: nats.url,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
  });
  const cli = commandLine({ dir, env, command });
  const running = [];

  async function startService(name, ...args) {
    const service = spawn(command, [name, ...args], { env });
    running.push(service);
    await service.waitForOutput(READY);
    return service;
  }

  async function addHost(name, { args = [], before = undefined, command = softmetal } = {}) {
    const host = await startHost({ name });
    running.push(host);
    await before?.(host);
    const stateDir = join(host.dir, 'state');
    // Only where a first release takes part does a host get the cluster key.
    const key = isCurrent && command === softmetal ? { SOFTMETAL_CLUSTER_KEY_FILE: undefined } : {};
    const launch = (service, ...more) =>
      host.spawn(command, [service, '--bind', host.address, ...more], {
        env: { ...env, ...key, SOFTMETAL_STATE_DIR: stateDir },
      });
    const start = async (service, ...more) => {
      const process = launch(service, ...more);
      await process.waitForOutput(READY);
      return process;
    };
    const node = Object.assign(host, {
      stateDir,
      agent: undefined,
      gateway: undefined,
      useCurrentBuild() {
        command = softmetal;
        return node;
      },
      startAgent: async (...more) =>
        (node.agent = await start('host-agent', '--accel', 'tcg', ...args, ...more)),
      spawnAgent: (...more) => launch('host-agent', '--accel', 'tcg', ...args, ...more),
      startGateway: async (...more) => (node.gateway = await start('bmc-gateway', ...more)),
    });
    await Promise.all([node.startAgent(), node.startGateway()]);
    await eventually(async () => {
      const { items } = await cli.get('hosts');
      expect(items.find((item) => item.name === name)).toMatchObject({ phase: 'Ready' });
    });
    return node;
  }

  const cluster = {
    ...cli,
    dir,
    env,
    nats,
    client,
    startService,
    addHost,
    scheduler: await startService('scheduler', ...schedulerArgs),
    machines: async () => (await cli.get('machines')).items,
    async deleteFleets() {
      for (const { metadata } of (await cli.get('fleets')).items)
        await cli.run('delete', 'fleet', metadata.name, '--wait', '--ignore-not-found');
    },
    async streamState(name = 'SOFTMETAL_STATE') {
      return (await (await client.jetstreamManager()).streams.info(name)).state;
    },
    async stop() {
      await client.close();
      await Promise.all(running.map((part) => part.stop()));
      await nats.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  return cluster;
}

/** A Redfish request to a machine of `get machines`, by curl. */
export async function redfish(
  host,
  machine,
  login,
  { method = 'GET', path = '', body = undefined } = {},
) {
  const { stdout } = await host.run('curl', [
    ...['-sSk', '--fail-with-body', '-u', `${login.username}:${login.password}`, '-X', method],
    ...(body ? ['-H', 'content-type: application/json', '-d', JSON.stringify(body)] : []),
    machine.bmc.redfish + path,
  ]);
  return stdout ? JSON.parse(stdout) : undefined;
}

export const names = async (host, list = 'list') =>
  (await host.virsh(list, '--all', '--name'))
    .split('\n')
    .map((name) => name.trim())
    .filter(Boolean)
    .sort();

/** Every file of machines' disks and NVRAM. */
export async function machineFiles(host) {
  const folders = ['/var/lib/libvirt/images', '/var/lib/libvirt/qemu/nvram'];
  const { stdout } = await host.run('find', [...folders, '-type', 'f']);
  return stdout.split('\n').filter(Boolean).sort();
}
