import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { stringify } from 'yaml';
import type { MachineView } from '@softmetal/contracts';
import {
  eventually,
  softmetal,
  spawn,
  startHost,
  startNats,
  type TestHost,
  type TestProcess,
} from '@softmetal/rig';

export const REDFISH_HTTP_PORT = 8000;

/** The real services, on one host of the test rig. Its BMCs listen on `host.address`. */
export interface Installation {
  host: TestHost;
  services: Record<'scheduler' | 'agent' | 'gateway', TestProcess>;
  /** The settings that the services share. */
  env: Record<string, string>;
  /** Runs the command, and gives its standard output. */
  run: (...args: string[]) => Promise<string>;
  /** Writes the file of a Fleet called "bench", and gives its path. */
  fleetFile: (spec: object) => Promise<string>;
  machines: () => Promise<MachineView[]>;
}

/** As under systemd and in the chart, the gateway cannot reach libvirt's folder. */
const HIDING_IMAGES = [
  '--mount',
  'sh',
  '-c',
  'mount -t tmpfs none /var/lib/libvirt/images && exec "$0" "$@"',
];

export async function withInstallation<T>(
  work: (installation: Installation) => Promise<T>,
  { hidesImages = false } = {},
): Promise<T> {
  const [nats, host] = await Promise.all([startNats(), startHost({ name: 'hv1' })]);
  const keyFile = join(host.dir, 'cluster.key');
  await writeFile(keyFile, randomBytes(32).toString('base64'));
  const env = {
    SOFTMETAL_NATS_URL: nats.url,
    SOFTMETAL_CLUSTER_KEY_FILE: keyFile,
    SOFTMETAL_STATE_DIR: join(host.dir, 'state'),
    SOFTMETAL_REDFISH_HTTP_PORT: String(REDFISH_HTTP_PORT),
    SOFTMETAL_SETTLE_SECONDS: '0',
  };
  const bind = ['--bind', host.address];
  const services = {
    scheduler: spawn(softmetal, ['scheduler'], { env }),
    agent: host.spawn(softmetal, ['host-agent', '--accel', 'tcg', ...bind], { env }),
    gateway: host.spawn(
      'unshare',
      [...(hidesImages ? HIDING_IMAGES : []), softmetal, 'bmc-gateway', ...bind],
      { env },
    ),
  };
  const run = async (...args: string[]) => (await execa(softmetal, args, { env })).stdout;
  try {
    await Promise.all(Object.values(services).map((each) => each.waitForOutput(/"msg":"ready"/)));
    await eventually(async () => {
      if (!/hv1 +Ready/.test(await run('get', 'hosts'))) throw new Error('hv1 is not Ready');
    });
    return await work({
      host,
      services,
      env,
      run,
      async fleetFile(spec) {
        const path = join(host.dir, 'fleet.yaml');
        const head = { apiVersion: 'softmetal.dev/v1', kind: 'Fleet', metadata: { name: 'bench' } };
        await writeFile(path, stringify({ ...head, spec }));
        return path;
      },
      machines: async () =>
        (JSON.parse(await run('get', 'machines', '-o', 'json')) as { items: MachineView[] }).items,
    });
  } finally {
    await Promise.all([services.scheduler.stop(), host.stop()]);
    await nats.stop();
  }
}
