/** `softmetal up --simulate`, with a fleet of any size. */
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { Bus } from '@softmetal/bus';
import { Client } from '@softmetal/client';
import { eventually, scratchDir, softmetal } from '@softmetal/rig';
import { findNatsUrl } from '@softmetal/state-folder';
import { LOGIN } from '../gateway/fleet';
import { insist, memoryMiB, timeMs } from '../measure';

export const ORIGIN = 'http://127.0.0.1:8000';

export interface Site {
  dir: string;
  client: Client;
  /** How long `up` took, until its fleet was Ready. */
  upMs: number;
  /** Runs the command, and gives its standard output. */
  run: (...args: string[]) => Promise<string>;
  /** Writes the fleet's file, and gives its path. */
  fleetFile: (replicas: number) => Promise<string>;
  /** Applies the fleet. Gives the milliseconds until so many agents had acknowledged a placement. */
  scaleTo: (replicas: number, placements: number) => Promise<number>;
  /** Resolves once the scheduler says that so many machines are Ready. */
  ready: (replicas: number) => Promise<void>;
  /** The process of `up` and its children, by the service's name. */
  processes: () => Promise<Map<string, number>>;
}

export const fleetOf = (replicas: number) => ({
  apiVersion: 'softmetal.dev/v1',
  kind: 'Fleet',
  metadata: { name: 'bench' },
  spec: {
    bmc: { credentials: LOGIN },
    networks: [{ name: 'pxe', mode: 'bridge', bridge: 'br-pxe', subnet: '10.0.0.0/14' }],
    machineSets: [
      {
        name: 'worker',
        replicas,
        vcpus: 4,
        memory: '8Gi',
        cpuPolicy: 'dedicated',
        disks: [{ size: '20Gi' }],
        interfaces: [{ name: 'eth0', network: 'pxe' }],
      },
    ],
  },
});

/** Every one of them has the state folder among its arguments. */
async function processesOf(dir: string): Promise<Map<string, number>> {
  const found = new Map<string, number>();
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    const words = (await readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')).split('\0');
    if (!words.some((word) => word.includes(dir))) continue;
    found.set(words[0]?.endsWith('nats-server') ? 'nats-server' : (words[2] ?? ''), Number(pid));
  }
  return found;
}

const sum = (amounts: number[]): number => amounts.reduce((a, b) => a + b, 0);

export const totalMiB = async (pids: Iterable<number>): Promise<number> =>
  sum(await Promise.all([...pids].map((pid) => memoryMiB(pid, 'Pss'))));

/** Linux counts a process's time in hundredths of a second. */
export async function cpuMs(pids: Iterable<number>): Promise<number> {
  const stats = await Promise.all([...pids].map((pid) => readFile(`/proc/${pid}/stat`, 'utf8')));
  return (
    10 *
    sum(stats.flatMap((stat) => stat.replace(/.*\) /, '').split(' ').slice(11, 13).map(Number)))
  );
}

/** Without `machines`, the site starts with no fleet. */
export async function withSite<T>(
  { hosts, machines }: { hosts: number; machines?: number },
  work: (site: Site) => Promise<T>,
): Promise<T> {
  const dir = scratchDir();
  const env = { SOFTMETAL_STATE_DIR: dir };
  const run = async (...args: string[]) => (await execa(softmetal, args, { env })).stdout;
  async function fleetFile(replicas: number): Promise<string> {
    const path = join(dir, 'fleet.json');
    await writeFile(path, JSON.stringify(fleetOf(replicas)));
    return path;
  }
  let bus: Bus | undefined;
  try {
    const file = machines === undefined ? [] : ['--file', await fleetFile(machines)];
    const upMs = await timeMs(() =>
      run('up', '--detach', '--timeout=60m', `--simulate=${hosts}`, ...file),
    );
    bus = await Bus.connect({ url: await findNatsUrl({ stateDir: dir }), source: '/bench' });
    const client = new Client(bus);
    return await work({
      dir,
      client,
      upMs,
      run,
      fleetFile,
      async scaleTo(replicas, max) {
        const acks = client.bus.connection.subscribe('$JS.ACK.SOFTMETAL_STATE.>');
        const untilHeld = async (): Promise<void> => {
          const consumers = new Set<string | undefined>();
          for await (const ack of acks)
            if (ack.string() === '+ACK' && consumers.add(ack.subject.split('.')[3]).size === max)
              break;
        };
        // The reply is not timed, because it also waits for the events to be stored.
        const applied = client.call('fleet.apply', fleetOf(replicas));
        return (await Promise.all([timeMs(untilHeld), applied]))[0];
      },
      ready: (replicas) =>
        eventually(
          async () => {
            const [{ status } = { status: undefined }] = await client.listFleets();
            insist(status?.phase === 'Ready' && status.ready === replicas, 'the fleet is Ready');
          },
          { timeoutMs: 400_000 },
        ),
      processes: () => processesOf(dir),
    });
  } finally {
    await bus?.close();
    await run('down');
    await rm(dir, { recursive: true });
  }
}
