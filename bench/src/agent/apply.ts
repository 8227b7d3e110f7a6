/** `apply --wait` of 50 machines, against nothing but the libvirt calls that make them. */
import { Libvirt } from '@softmetal/libvirt';
import { startHost } from '@softmetal/rig';
import type { Benchmark } from '../figure';
import { type Installation, withInstallation } from '../installation';
import { insist, inTurns, timeMs } from '../measure';

export const MACHINES = 50;

export const SPEC = {
  cpuOvercommit: 64,
  networks: [{ name: 'pxe', subnet: '192.168.111.0/24' }],
  machineSets: [
    {
      name: 'node',
      replicas: MACHINES,
      vcpus: 1,
      memory: '64Mi',
      disks: [{ size: '64Mi' }],
      interfaces: [{ name: 'eth0', network: 'pxe' }],
      selfTest: 'none',
    },
  ],
};

interface Documents {
  pool: string;
  volumes: string[];
  domains: string[];
}

async function readDocuments({ pools, volumes, domains }: Libvirt): Promise<Documents> {
  const pool = (await pools.listRunning()).find(({ name }) => /^softmetal-[0-9a-f]{8}$/.test(name));
  insist(pool !== undefined, 'the agent has a pool');
  return {
    pool: await pools.getXml(pool),
    volumes: await Promise.all((await pools.listVolumes(pool)).map((each) => volumes.getXml(each))),
    domains: await Promise.all((await domains.list()).map((each) => domains.getXml(each))),
  };
}

async function applyAndDelete({ run, fleetFile }: Installation, libvirt: Libvirt) {
  const file = await fleetFile(SPEC);
  const tookMs = await timeMs(() => run('apply', '-f', file, '--wait'));
  const made = await readDocuments(libvirt);
  insist(made.volumes.length === MACHINES && made.domains.length === MACHINES, 'all are defined');
  await run('delete', '-f', file, '--wait');
  return { tookMs, made };
}

async function defineAndUndefine(
  { pools, volumes, domains }: Libvirt,
  documents: Documents,
): Promise<number> {
  const [pool = await pools.createXml(documents.pool, { build: true })] = await pools.listRunning();
  const tookMs = await timeMs(async () => {
    for (const xml of documents.volumes) await volumes.createXml(pool, xml);
    for (const xml of documents.domains) await domains.define(xml);
  });
  for (const domain of await domains.list()) await domains.undefine(domain, { nvram: true });
  for (const volume of await pools.listVolumes(pool)) await volumes.delete(volume);
  return tookMs;
}

export const apply: Benchmark = ({ runs }) =>
  withInstallation(async (installation) => {
    // A libvirtd of its own, so that no service of ours watches the baseline and slows it down.
    const bareHost = await startHost({ name: 'bare' });
    const [ours, bare] = [
      new Libvirt(installation.host.libvirtUri),
      new Libvirt(bareHost.libvirtUri),
    ];
    try {
      const { made } = await applyAndDelete(installation, ours);
      await defineAndUndefine(bare, made);
      const { softmetal, libvirt } = await inTurns(runs, {
        softmetal: async () => (await applyAndDelete(installation, ours)).tookMs,
        libvirt: () => defineAndUndefine(bare, made),
      });
      return [
        {
          work: `\`apply --wait\` of ${MACHINES} machines on one host, no self-test`,
          unit: 'ms',
          samples: softmetal,
          baseline: { name: 'the same volumes and domains over one connection', samples: libvirt },
          target: { of: 'ratio', atMost: 2 },
        },
      ];
    } finally {
      ours.close();
      bare.close();
      await bareHost.stop();
    }
  });
