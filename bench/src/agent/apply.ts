/** Making and removing 50 machines, against nothing but the libvirt calls that do so. */
import { Libvirt } from '@softmetal/libvirt';
import { startHost, type TestHost } from '@softmetal/rig';
import type { Benchmark, Figure } from '../figure';
import { type Installation, withInstallation } from '../installation';
import { insist, timeMs } from '../measure';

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

const sized = (replicas: number) => ({
  ...SPEC,
  machineSets: SPEC.machineSets.map((set) => ({ ...set, replicas })),
});

async function readDocuments({ pools, volumes, domains, networks }: Libvirt) {
  const pool = (await pools.listRunning()).find(({ name }) => /^softmetal-[0-9a-f]{8}$/.test(name));
  const network = await networks.lookupByName('default_bench_pxe');
  insist(pool !== undefined && network !== undefined, 'the agent has a pool and a network');
  return {
    pool: await pools.getXml(pool),
    network: await networks.getXml(network, { inactive: true }),
    volumes: await Promise.all((await pools.listVolumes(pool)).map((each) => volumes.getXml(each))),
    domains: await Promise.all((await domains.list()).map((each) => domains.getXml(each))),
  };
}
type Documents = Awaited<ReturnType<typeof readDocuments>>;

/** All of this stays the same unless a link, the DHCP server or a firewall rule is made again. */
async function wiringOf(host: TestHost): Promise<string> {
  const script = `grep . /sys/class/net/*/{ifindex,carrier_changes}; pgrep dnsmasq; nft --handle --stateless list ruleset`;
  return (await host.run('bash', ['-ec', script])).stdout;
}

async function softmetalRound({ run, fleetFile, host }: Installation, libvirt: Libvirt) {
  async function scaleTo(replicas: number): Promise<number> {
    const file = await fleetFile(sized(replicas));
    const tookMs = await timeMs(() => run('apply', '-f', file, '--wait'));
    insist((await libvirt.domains.list()).length === replicas, `${replicas} are defined`);
    return tookMs;
  }
  const create = await scaleTo(MACHINES);
  const made = await readDocuments(libvirt);
  const remove = await timeMs(() => run('delete', 'fleet', 'bench', '--wait'));
  insist((await libvirt.domains.list()).length === 0, 'all are gone');

  await scaleTo(1);
  await run('power', 'bench-node-0', 'on');
  // Emulated firmware with nothing to boot would keep a core busy, which an idle guest does not.
  await host.virsh('suspend', 'bench-node-0');
  const wiring = await wiringOf(host);
  const [grow, shrink] = [await scaleTo(1 + MACHINES), await scaleTo(1)];
  insist((await wiringOf(host)) === wiring, "the running guest's network is undisturbed");
  await run('delete', 'fleet', 'bench', '--wait');
  return { made, create, grow, shrink, remove, start: await timeMs(() => run('get', 'fleets')) };
}

async function libvirtRound({ pools, volumes, domains, networks }: Libvirt, documents: Documents) {
  const [pool = await pools.createXml(documents.pool, { build: true })] = await pools.listRunning();
  const network = await networks.define(documents.network);
  await networks.create(network);
  const define = await timeMs(async () => {
    for (const xml of documents.volumes) await volumes.createXml(pool, xml);
    for (const xml of documents.domains) await domains.define(xml);
  });
  const undefine = await timeMs(async () => {
    for (const domain of await domains.list()) await domains.undefine(domain, { nvram: true });
    for (const volume of await pools.listVolumes(pool)) await volumes.delete(volume);
  });
  const stopMs = await timeMs(() =>
    networks.destroy(network).then(() => networks.undefine(network)),
  );
  return { define, undefine, remove: undefine + stopMs };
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
      const { made } = await softmetalRound(installation, ours);
      await libvirtRound(bare, made);
      const rounds = [];
      while (rounds.length < runs)
        rounds.push({
          own: await softmetalRound(installation, ours),
          alone: await libvirtRound(bare, made),
        });
      return figuresOf(rounds);
    } finally {
      ours.close();
      bare.close();
      await bareHost.stop();
    }
  });

interface Round {
  own: Omit<Awaited<ReturnType<typeof softmetalRound>>, 'made'>;
  alone: Awaited<ReturnType<typeof libvirtRound>>;
}

const BASELINES = {
  define: 'the same volumes and domains over one connection',
  undefine: 'removing them over one connection',
  remove: 'removing them and their network',
};

function figuresOf(rounds: Round[]): Figure[] {
  const figure = (work: string, step: keyof Round['own']): Figure => ({
    work,
    unit: 'ms',
    samples: rounds.map(({ own }) => own[step]),
  });
  const beside = (step: keyof Round['alone'], atMost: number) => ({
    baseline: { name: BASELINES[step], samples: rounds.map(({ alone }) => alone[step]) },
    target: { of: 'ratio', atMost } as const,
  });
  return [
    {
      ...figure('Creating a fleet of 50 on one host, no self-test', 'create'),
      ...beside('define', 1.3),
    },
    { ...figure('Growing a running fleet with DHCP from 1 to 51', 'grow'), ...beside('define', 2) },
    { ...figure('Shrinking it back', 'shrink'), ...beside('undefine', 2) },
    { ...figure('Deleting a fleet of 50', 'remove'), ...beside('remove', 2) },
    figure("`get fleets` with none, which is each command's start", 'start'),
  ];
}
