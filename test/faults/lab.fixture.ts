import { randomBytes, randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'nats';
import {
  eventually,
  scratchDir,
  softmetal,
  spawn,
  startHost,
  startKubernetes,
  startNatsCluster,
  writeSysfs,
} from '@softmetal/rig';
import { commandLine } from '../system/cli.fixture';
import { mountDisk } from './disk.fixture';
import { libvirt, POOL } from './libvirt.fixture';
import { startRelay } from './relay.fixture';
import { simulator } from './simulator.fixture';

/** Guests run on CPUs 0 and 1. The other 30 are pinned by machines that are never started. */
const TOPOLOGY = {
  cells: [{ id: 0, cores: Array.from({ length: 32 }, (_, cpu) => [cpu]), memoryMiB: 16_384 }],
};

/** A wait that only a fault of the product's can exhaust. */
export const until = (condition) => eventually(condition, { timeoutMs: 120_000, intervalMs: 100 });

export const cloudEvent = (name, data) =>
  JSON.stringify({
    specversion: '1.0',
    id: randomUUID(),
    source: '/test/faults',
    type: `dev.softmetal.${name}`,
    data,
  });

/** A process that can be started again, and keeps the log of every start. */
function service(name, launch) {
  const runs = [];
  return {
    name,
    runs,
    async start() {
      runs.push(launch());
      await runs.at(-1).waitForOutput(/"msg":"ready"/);
    },
    async kill() {
      runs.at(-1)?.kill('SIGKILL');
      await runs.at(-1)?.exited;
    },
    pause: () => runs.at(-1).kill('SIGSTOP'),
    resume: () => runs.at(-1).kill('SIGCONT'),
    output: () => runs.map((run) => run.output()).join(''),
  };
}

/**
 * Three hosts, NATS, two schedulers, an API server and an annotator. With `simulated`, each of the three
 * runs two simulated hosts in place of libvirt, and there is no Kubernetes, because a simulated host has
 * no Node. `host.names` has the names that the scheduler knows.
 */
export async function startLab({ simulated = false, natsServers = 3, schedulerArgs = [] } = {}) {
  const dir = scratchDir();
  const [nats, kubernetes, ...hosts] = await Promise.all([
    startNatsCluster(natsServers),
    simulated ? undefined : startKubernetes(),
    ...['hv1', 'hv2', 'hv3'].map((name) => startHost({ name, libvirtd: !simulated })),
  ]);
  const env = {
    SOFTMETAL_NATS_URL: nats.url,
    SOFTMETAL_CLUSTER_KEY_FILE: join(dir, 'cluster.key'),
    SOFTMETAL_STATE_DIR: dir,
  };
  writeFileSync(env.SOFTMETAL_CLUSTER_KEY_FILE, randomBytes(32).toString('base64'), {
    mode: 0o600,
  });
  const sysfs = writeSysfs(join(dir, 'sys'), TOPOLOGY);

  for (const host of hosts) {
    host.hypervisor = simulated ? simulator : libvirt;
    host.names = simulated ? [`${host.name}-0`, `${host.name}-1`] : [host.name];
    await kubernetes?.request('POST', '/api/v1/nodes', { metadata: { name: host.name } });
    host.stateDir = join(host.dir, 'state');
    host.stateDisk = await mountDisk(host, host.stateDir);
    if (!simulated) host.poolDisk = await mountDisk(host, POOL);
    const onHost = (name, ...args) =>
      service(`${name} on ${host.name}`, () =>
        host.spawn(softmetal, [name, '--bind', host.address, ...args], {
          env: { SOFTMETAL_NATS_URL: nats.url, SOFTMETAL_STATE_DIR: host.stateDir },
        }),
      );
    host.agent = simulated
      ? onHost('host-agent', '--simulate', '2', '--host-name', host.name)
      : onHost('host-agent', '--accel', 'tcg', '--sysfs-root', sysfs);
    host.gateway = simulated ? onHost('bmc-gateway', '--simulator') : onHost('bmc-gateway');
  }

  const beside = (name, args) => service(name, () => spawn(softmetal, args, { env }));
  const annotator =
    kubernetes && beside('annotator', ['annotator', '--kubeconfig', kubernetes.kubeconfig]);
  const schedulers = [];
  for (const index of [0, 1]) {
    const relay = await startRelay(nats.nodes, index);
    const args = ['scheduler', '--nats-url', relay.url, '--stream-replicas', `${natsServers}`];
    schedulers.push({ ...beside(`scheduler ${index}`, [...args, ...schedulerArgs]), relay });
  }
  const services = [
    ...schedulers,
    annotator,
    ...hosts.flatMap((on) => [on.agent, on.gateway]),
  ].filter(Boolean);

  const client = await connect({
    servers: nats.url.split(','),
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
  });
  // A cluster with no leader does not answer, so it is better asked again than waited for.
  const manager = await client.jetstreamManager({ checkAPI: false, timeout: 2000 });
  const streams = () => manager.streams.names().next();

  return {
    streams,
    simulated,
    hostNames: hosts.flatMap(({ names }) => names),
    cli: commandLine({ dir, env }),
    ...{ dir, nats, kubernetes, hosts, schedulers, annotator, services, client, manager },

    /** Asks a scheduler something that is safe to ask again. */
    async ask(name, data = {}) {
      const request = cloudEvent(name, data);
      const reply = (
        await client.request(`softmetal.api.${name}`, request, { timeout: 5000 })
      ).json();
      if (reply.type !== 'dev.softmetal.reply') throw new Error(`${name}: ${reply.data.message}`);
      return reply.data;
    },

    /** Every stream is whole on all three servers, so any one of them may fail. */
    replicated: () =>
      until(async () => {
        const names = await streams();
        expect(names).toContain('KV_softmetal-reports');
        for (const stream of names) {
          const { cluster } = await manager.streams.info(stream);
          expect({ stream, ...cluster }).toMatchObject({
            stream,
            replicas: [{ current: true }, { current: true }],
          });
        }
      }),

    /** The messages that a stream holds from sequence number `seq` on. */
    async *messages(stream, seq = 1) {
      const next = () =>
        manager.streams.getMessage(stream, { seq, next_by_subj: '>' }).catch((error) => {
          const NO_MESSAGE_FOUND = 10_037;
          if (error.api_error?.err_code !== NO_MESSAGE_FOUND) throw error;
        });
      for (let message; (message = await next()); seq = message.seq + 1) yield message;
    },

    /** The end of every log. */
    logs: (lines) =>
      [...services, ...nats.nodes]
        .map((part) => `--- ${part.name}\n${part.output().split('\n').slice(-lines).join('\n')}`)
        .join('\n'),

    async stop() {
      await client.close();
      await Promise.all(services.map((part) => part.kill()));
      await Promise.all([nats, kubernetes, ...hosts].map((part) => part?.stop()));
      for (const { relay } of schedulers) relay.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
