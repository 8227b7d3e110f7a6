import { setTimeout as sleep } from 'node:timers/promises';
import type { Benchmark, Figure } from '../figure';
import type { Installation } from '../installation';
import { insist, memoryMiB } from '../measure';
import { withMachines } from './fleet';
import { mixedLoad } from './mixed-load';
import { libvirtClients, pidOf, socketsOf } from './processes';
import { startImageServer } from './servers';

const MACHINES = 20;
const ROUND_MS = 5000;
/** For the last connections of a round to close. */
const REST_MS = 200;

interface Reading {
  what: string;
  unit: string;
  value: number;
}

async function readings({ host, services }: Installation): Promise<Reading[]> {
  const clients = await libvirtClients(host);
  const found: Reading[] = [];
  for (const [name, service] of Object.entries(services)) {
    const pid = pidOf(service);
    const sockets = await socketsOf(pid);
    found.push(
      { what: `${name}'s memory (RSS)`, unit: 'MiB', value: await memoryMiB(pid, 'VmRSS') },
      { what: `${name}'s sockets`, unit: 'open', value: sockets.length },
    );
    const value = sockets.filter((inode) => clients.has(inode)).length;
    if (value > 0) found.push({ what: `${name}'s libvirt connections`, unit: 'open', value });
  }
  return found;
}

/** The last quarter against the second: the first is for heaps to find their size. */
function figuresOf(rounds: Reading[][], minutes: number): Figure[] {
  const quarter = Math.floor(rounds.length / 4);
  insist(quarter > 0, 'there is time for four rounds');
  const valuesOf = (wanted: string, some: Reading[][]) =>
    some.flatMap((round) => round.filter(({ what }) => what === wanted).map(({ value }) => value));
  return (rounds[0] ?? []).map(({ what, unit }) => ({
    work: `Last quarter of ${minutes} min of mixed load: the ${what}`,
    unit,
    samples: valuesOf(what, rounds.slice(-quarter)),
    baseline: {
      name: 'second quarter',
      samples: valuesOf(what, rounds.slice(quarter, 2 * quarter)),
    },
    target: { of: 'ratio', atMost: unit === 'MiB' ? 1.1 : 1 },
  }));
}

/** All kinds of work at once, in rounds. What the services hold is read between the rounds. */
export const soak: Benchmark = ({ soakMinutes }) =>
  withMachines(MACHINES, async (installation, machines) => {
    const load = mixedLoad(installation, machines, await startImageServer(installation.host));
    const done: Record<string, number> = {};
    const rounds: Reading[][] = [];
    const endMs = performance.now() + soakMinutes * 60_000;
    while (performance.now() < endMs) {
      const roundEndMs = performance.now() + ROUND_MS;
      await Promise.all(
        Object.entries(load).map(async ([kind, work]) => {
          while (performance.now() < roundEndMs) {
            await work();
            done[kind] = (done[kind] ?? 0) + 1;
          }
        }),
      );
      await sleep(REST_MS);
      rounds.push(await readings(installation));
    }
    console.error(`${rounds.length} rounds:`, done);
    return figuresOf(rounds, soakMinutes);
  });
