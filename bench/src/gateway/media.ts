import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Benchmark, type Figure, median } from '../figure';
import { insist, inTurns, memoryMiB, timeMs } from '../measure';
import { withMachines } from './fleet';
import { pidOf } from './processes';
import { gatewayClient } from './redfish-client';
import { startImageServer } from './servers';

const IMAGE_MIB = 2048;
const SMALL_IMAGE_MIB = 256;
const POLL_PERIOD_MS = 20;
const MEDIA_DIR = '/var/lib/libvirt/images/softmetal-media';
const CURL_FILE = '/var/lib/libvirt/images/curl.iso';

const MACHINES = 50;

const insertsWith = (runs: number, hidesImages: boolean) =>
  withMachines(
    MACHINES,
    async ({ host, services }, machines) => {
      const [machine] = machines;
      const images = await startImageServer(host);
      const url = `${images}/${IMAGE_MIB}`;
      const [gateway, poller] = [gatewayClient(host), gatewayClient(host)];
      const curl = () => host.run('curl', ['--silent', '--fail', '--output', CURL_FILE, url]);

      /** Times `copy`, and meanwhile polls the machine and watches the gateway's memory. */
      async function watch(copy: () => Promise<unknown>) {
        await host.run('sync', ['--file-system', MEDIA_DIR]);
        const pollsMs: number[] = [];
        const done = new AbortController();
        let peakMiB = 0;
        async function poll() {
          while (!done.signal.aborted) {
            pollsMs.push(await timeMs(() => poller.system(machine)));
            peakMiB = Math.max(peakMiB, await memoryMiB(pidOf(services.gateway), 'VmRSS'));
            await sleep(POLL_PERIOD_MS);
          }
        }
        const [copyMs] = await Promise.all([timeMs(copy).finally(() => done.abort()), poll()]);
        return { seconds: copyMs / 1000, pollMs: median(pollsMs) ?? NaN, peakMiB };
      }
      const insert = (image: string) => () =>
        watch(() => gateway.insert(machine, image)).finally(() => gateway.eject(machine));

      async function copies(): Promise<string[]> {
        const names = await readdir(host.path(MEDIA_DIR));
        const stats = await Promise.all(
          names.map((name) => stat(host.path(join(MEDIA_DIR, name)))),
        );
        return names.filter((_, index) => stats[index]?.size);
      }
      async function insertIntoAll() {
        const result = await watch(() =>
          Promise.all(machines.map((each) => gateway.insert(each, url))),
        );
        insist((await copies()).length === 1, 'one copy is on the disk');
        for (const each of machines) await gateway.eject(each);
        return result;
      }

      await mkdir(host.path(MEDIA_DIR), { recursive: true });
      await Promise.all([gateway.insert(machine, url), curl()]);
      const [copy = ''] = await copies();
      const compared = await host.run('cmp', [join(MEDIA_DIR, copy), CURL_FILE], { reject: false });
      insist(compared.exitCode === 0, 'the gateway stores the same bytes as curl');
      await Promise.all([gateway.eject(machine), rm(host.path(CURL_FILE))]);

      return inTurns(runs, {
        small: insert(`${images}/${SMALL_IMAGE_MIB}`),
        ours: insert(url),
        all: insertIntoAll,
        curl: () => watch(curl).finally(() => rm(host.path(CURL_FILE))),
      });
    },
    { hidesImages },
  );

export const media: Benchmark = async ({ runs }) => {
  const [direct, streamed] = [await insertsWith(runs, false), await insertsWith(runs, true)];
  const of = (who: keyof typeof direct, what: 'seconds' | 'pollMs' | 'peakMiB', found = direct) =>
    found[who].map((run) => run[what]);
  const inserts = (found: typeof direct, how: string): Figure[] => [
    {
      work: `Inserting a 2 GiB ISO${how}`,
      unit: 's',
      samples: of('ours', 'seconds', found),
      baseline: { name: '`curl` to the same disk', samples: of('curl', 'seconds', found) },
      target: { of: 'ratio', atMost: 1.3 },
    },
    {
      work: `The same into ${MACHINES} machines at once`,
      unit: 's',
      samples: of('all', 'seconds', found),
      baseline: { name: 'into one', samples: of('ours', 'seconds', found) },
      target: { of: 'ratio', atMost: 1.5 },
    },
  ];
  return [
    ...inserts(direct, ''),
    ...inserts(streamed, ' through libvirt, as in the chart'),
    {
      work: "The gateway's peak memory (RSS) during an insert",
      unit: 'MiB',
      samples: of('ours', 'peakMiB'),
      baseline: { name: `with ${SMALL_IMAGE_MIB} MiB`, samples: of('small', 'peakMiB') },
      target: { of: 'ratio', atMost: 1.1 },
    },
    {
      work: 'A poll meanwhile',
      unit: 'ms',
      samples: of('ours', 'pollMs'),
      baseline: { name: 'while `curl` copies', samples: of('curl', 'pollMs') },
      target: { of: 'ratio', atMost: 2 },
    },
  ];
};
