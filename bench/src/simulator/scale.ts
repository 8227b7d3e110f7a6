/** What a simulated data centre costs, with every process counted. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hash } from 'bcryptjs';
import pLimit from 'p-limit';
import { eventually, spawn } from '@softmetal/rig';
import type { Benchmark } from '../figure';
import { type BenchMachine, LOGIN } from '../gateway/fleet';
import { ipmiPower } from '../gateway/ipmitool';
import { BCRYPT_COST, PEERS } from '../gateway/peers';
import { RedfishClient, systemPath } from '../gateway/redfish-client';
import { requestsPerSecond } from '../gateway/wrk';
import { insist, inTurns, timeMs } from '../measure';
import { cpuMs, ORIGIN, type Site, totalMiB, withSite } from './site';

const SMALL = { hosts: 100, machines: 2000 };
const BIG = { hosts: 1000, machines: 20_000 };
/** V8 collects the rollout's garbage in this time. */
const SETTLE_MS = 100_000;
const IDLE_MS = 30_000;
const POLL_SECONDS = 4;
const SUSHY_PORT = 8100;

/** Asks every machine over Redfish, and a sample of those that have IPMI over that too. */
async function answering({ client }: Site, count: number): Promise<BenchMachine[]> {
  const { items } = await client.listMachines();
  const machines = items.map(({ name, uuid, bmc }) => ({ name, uuid, port: bmc?.ipmi?.port ?? 0 }));
  insist(machines.length === count, `there are ${count} machines`);
  const redfish = new RedfishClient(ORIGIN);
  await pLimit(16).map(machines, async (machine) =>
    insist((await redfish.power(machine)) === 'Off', `${machine.name} is off`),
  );
  await redfish.close();
  const sample = machines.filter(({ port }, index) => port > 0 && index % (count / 10) === 0);
  for (const { port } of sample) await ipmiPower({ host: '127.0.0.1', port });
  return machines;
}

const pollsOf = ({ dir }: Site, machines: BenchMachine[], origin = ORIGIN): Promise<number> =>
  requestsPerSecond({ dir, origin, paths: machines.map(systemPath), seconds: POLL_SECONDS });

async function start(site: Site, count: number) {
  let machines: BenchMachine[] = [];
  const askingMs = await timeMs(async () => (machines = await answering(site, count)));
  const memoryMiB = await totalMiB((await site.processes()).values());
  return { machines, seconds: (site.upMs + askingMs) / 1000, memoryMiB };
}

async function measureBig(site: Site) {
  const { machines, ...started } = await start(site, BIG.machines);
  const pids = [...(await site.processes()).values()];
  await sleep(SETTLE_MS);
  const before = await cpuMs(pids);
  await sleep(IDLE_MS);
  const idlePercent = (100 * ((await cpuMs(pids)) - before)) / IDLE_MS;
  await pollsOf(site, machines);
  return { ...started, idlePercent, polls: await pollsOf(site, machines) };
}

async function pollsOfFew(site: Site): Promise<number> {
  const machines = await answering(site, 50);
  await pollsOf(site, machines);
  return pollsOf(site, machines);
}

export const simulate: Benchmark = async ({ runs }) => {
  const small = [];
  const big = [];
  const few = [];
  while (small.length < runs) {
    small.push(await withSite(SMALL, (site) => start(site, SMALL.machines)));
    big.push(await withSite(BIG, measureBig));
    few.push(await withSite({ hosts: 3, machines: 50 }, pollsOfFew));
  }
  const smallSeconds = small.map(({ seconds }) => seconds);
  return [
    {
      work: '`up --simulate 100` with 2,000 machines, until all are Ready and have answered',
      unit: 's',
      samples: smallSeconds,
      target: { of: 'value', atMost: 30 },
    },
    {
      work: 'Their memory (PSS), all processes',
      unit: 'MiB',
      samples: small.map(({ memoryMiB }) => memoryMiB),
      target: { of: 'value', atMost: 600 },
    },
    {
      work: 'The same with 20,000 machines on 1,000 hosts',
      unit: 's',
      samples: big.map(({ seconds }) => seconds),
      baseline: { name: 'a tenth of both', samples: smallSeconds },
      target: { of: 'ratio', atMost: 12 },
    },
    {
      work: 'Their memory (PSS), all processes',
      unit: 'MiB',
      samples: big.map(({ memoryMiB }) => memoryMiB),
      target: { of: 'value', atMost: 2048 },
    },
    {
      work: 'Those 20,000 idle: share of one core',
      unit: '%',
      samples: big.map(({ idlePercent }) => idlePercent),
      target: { of: 'value', atMost: 5 },
    },
    {
      work: 'Redfish polls spread over all 20,000',
      unit: 'requests/s',
      samples: big.map(({ polls }) => polls),
      baseline: { name: '50 machines', samples: few },
      target: { of: 'ratio', atLeast: 0.8 },
    },
  ];
};

async function startFakeDriver(command: string, { dir }: Site, machines: BenchMachine[]) {
  const [users, config] = [join(dir, 'htpasswd'), join(dir, 'sushy.conf')];
  const systems = machines.map(({ name, uuid }) => ({ name, uuid, power_state: 'Off', nics: [] }));
  await writeFile(users, `${LOGIN.username}:${await hash(LOGIN.password, BCRYPT_COST)}\n`);
  const settings = { AUTH_FILE: users, STATE_DIR: join(dir, 'sushy'), FAKE_SYSTEMS: systems };
  const lines = Object.entries(settings).map(
    ([name, value]) => `SUSHY_EMULATOR_${name} = ${JSON.stringify(value)}\n`,
  );
  await writeFile(config, lines.join(''));
  const peer = spawn(command, ['--config', config, '--fake', '--port', String(SUSHY_PORT)]);
  const client = new RedfishClient(`http://127.0.0.1:${SUSHY_PORT}`);
  for (const machine of machines) await eventually(() => client.system(machine));
  return { peer, client };
}

/** The BMCs alone, beside sushy-tools' fake driver. */
export const fakeDriver: Benchmark = ({ runs }) =>
  withSite({ hosts: 50, machines: 1000 }, async (site) => {
    const machines = await answering(site, 1000);
    const gateway = (await site.processes()).get('bmc-gateway') ?? 0;
    const sushy = PEERS.sushyTools
      ? await startFakeDriver(PEERS.sushyTools, site, machines)
      : undefined;
    try {
      const polls = await inTurns(runs, {
        ours: () => pollsOf(site, machines),
        theirs: sushy && (() => pollsOf(site, machines, sushy.client.origin)),
      });
      const theirMiB = sushy ? [await totalMiB([sushy.peer.pid ?? 0])] : [];
      const name = "sushy-tools' fake driver";
      return [
        {
          work: 'Redfish polls spread over 1,000 simulated machines',
          unit: 'requests/s',
          samples: polls.ours,
          baseline: { name, samples: polls.theirs },
          target: { of: 'ratio', atLeast: 100 },
        },
        {
          work: "The gateway's memory (PSS) afterwards",
          unit: 'MiB',
          samples: [await totalMiB([gateway])],
          baseline: { name, samples: theirMiB },
          target: { of: 'ratio', atMost: 1 },
        },
      ];
    } finally {
      await sushy?.peer.stop();
    }
  });
