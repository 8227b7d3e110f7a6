import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Benchmark, median } from '../figure';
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

export const media: Benchmark = ({ runs }) =>
  withMachines(1, async ({ host, services }, [machine]) => {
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

    await mkdir(host.path(MEDIA_DIR), { recursive: true });
    await Promise.all([gateway.insert(machine, url), curl()]);
    const [copy = ''] = await readdir(host.path(MEDIA_DIR));
    const compared = await host.run('cmp', [join(MEDIA_DIR, copy), CURL_FILE], { reject: false });
    insist(compared.exitCode === 0, 'the gateway stores the same bytes as curl');
    await Promise.all([gateway.eject(machine), rm(host.path(CURL_FILE))]);

    const found = await inTurns(runs, {
      small: insert(`${images}/${SMALL_IMAGE_MIB}`),
      ours: insert(url),
      curl: () => watch(curl).finally(() => rm(host.path(CURL_FILE))),
    });
    const of = (who: keyof typeof found, what: 'seconds' | 'pollMs' | 'peakMiB') =>
      found[who].map((run) => run[what]);
    return [
      {
        work: 'Inserting a 2 GiB ISO',
        unit: 's',
        samples: of('ours', 'seconds'),
        baseline: { name: '`curl` to the same disk', samples: of('curl', 'seconds') },
        target: { of: 'ratio', atMost: 1.3 },
      },
      {
        work: "The gateway's peak memory (RSS) meanwhile",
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
  });
