/** Runs an agent for each simulated host, all in this process. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type INestApplicationContext, Logger, type Provider } from '@nestjs/common';
import pLimit from 'p-limit';
import { type Bus, SharedHeartbeat } from '@softmetal/bus';
import { HEARTBEAT_INTERVAL_MS, type Host } from '@softmetal/contracts';
import type { Keyring } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { readHostsFile } from '@softmetal/manifests';
import { Loop } from '@softmetal/retry';
import { Operations, type Service } from '@softmetal/service';
import {
  asSimulated,
  defaultHosts,
  hypervisorSocket,
  isHostCount,
  simulatorFolder,
} from '@softmetal/simulator';
import { Agent } from '../agent';
import { HostBackend } from '../backend';
import { Gateway } from '../gateway/gateway';
import { Reporter } from '../reporter';
import { Pace, type Settings } from '../settings';
import { SimulatedBackend } from './simulated-backend';

export type StartAgent = (
  settings: Settings,
  keyring: Keyring,
  providers: Provider[],
) => Promise<INestApplicationContext>;

const RETRY_MS = 250;

/** A thousand idle agents must cost next to nothing, and the hypervisor announces every change. */
const pace = (): Pace => ({
  passPeriodMs: 3_600_000,
  passPauseMs: 250,
  selfTests: pLimit(16),
  reports: pLimit(32),
  isShared: true,
});

async function hostsOf({ simulate = '', hostName, labels }: Settings): Promise<Host[]> {
  const hosts = isHostCount(simulate)
    ? defaultHosts(Number(simulate), hostName)
    : readHostsFile({ name: simulate, content: await readFile(simulate) });
  return hosts.map((host) => asSimulated(host, labels));
}

/** Wakes the agent of each host on which a guest starts or stops, and every agent after an outage. */
export async function follow(
  folder: string,
  backends: Map<string, HostBackend>,
  signal: AbortSignal,
) {
  const names = [...backends.keys()];
  let since = { run: '', version: 0 };
  while (!signal.aborted) {
    const reply = await hypervisorSocket.ask(folder, 'changes', since).catch(() => undefined);
    if (reply && !reply.hosts)
      await hypervisorSocket.ask(folder, 'hosts', { names }).catch(() => undefined);
    const isNews = reply !== undefined || since.run !== '';
    for (const name of reply?.hosts ?? (isNews ? backends.keys() : []))
      backends.get(name)?.emit('changed');
    since = reply ?? { run: '', version: 0 };
    await sleep(reply ? 20 : RETRY_MS);
  }
}

export async function startSimulation(
  settings: Settings,
  shared: { keyring: Keyring; bus: Promise<Bus>; operations: Operations },
  startAgent: StartAgent,
): Promise<Service> {
  const hosts = await hostsOf(settings);
  const folder = simulatorFolder(settings.stateDir);
  const gauges: Parameters<Operations['measure']>[0][] = [];
  const operations: Operations = {
    readyUnless: shared.operations.readyUnless,
    measure: (each) => gauges.push(each),
  };
  const common = [
    { provide: Operations, useValue: operations },
    { provide: Gateway, useValue: new Gateway(settings).setMaxListeners(0) },
    { provide: Pace, useValue: pace() },
  ];

  const parts = hosts.map((host, index) => {
    const agentDir = join(folder, 'hosts', host.name);
    // The first host keeps its secrets in the state folder itself, where the gateway reads its certificate.
    const keyring = index === 0 ? shared.keyring : shared.keyring.withSecretsIn(agentDir);
    const backend = new SimulatedBackend(host, keyring, { folder, hostCount: hosts.length });
    return { host, agentDir, keyring, backend };
  });
  const stopped = new AbortController();
  void follow(
    folder,
    new Map(parts.map(({ host, backend }) => [host.name, backend])),
    stopped.signal,
  );
  const apps = await pLimit(8).map(parts, ({ host, agentDir, keyring, backend }) => {
    const providers = [...common, { provide: HostBackend, useValue: backend }];
    return startAgent(
      Object.assign({}, settings, { hostName: host.name, agentDir }),
      keyring,
      providers,
    );
  });
  const [gauge] = gauges;
  if (gauge)
    shared.operations.measure({ ...gauge, phases: () => gauges.flatMap((each) => each.phases()) });

  const [agents, reporters] = [
    apps.map((app) => app.get(Agent)),
    apps.map((app) => app.get(Reporter)),
  ];
  const bus = await shared.bus;
  const heartbeat = new SharedHeartbeat(bus);
  const loop = new Loop({
    periodMs: HEARTBEAT_INTERVAL_MS,
    async pass() {
      const { hasLostReports } = await heartbeat.send(
        agents.flatMap(({ lastPass }) => lastPass ?? []),
      );
      if (hasLostReports) for (const reporter of reporters) reporter.sendAgain();
    },
    onError: (error) => new Logger('report').warn(`cannot report yet: ${messageOf(error)}`),
  });
  loop.wake();
  return {
    async close() {
      stopped.abort();
      await Promise.all([loop.stop(), ...apps.map((app) => app.close())]);
    },
  };
}
