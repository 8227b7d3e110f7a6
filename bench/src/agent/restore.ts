/** `snapshot restore` of 50 machines whose disks hold data, against making them. */
import { Libvirt } from '@softmetal/libvirt';
import type { Benchmark } from '../figure';
import { type Installation, withInstallation } from '../installation';
import { insist, timeMs } from '../measure';
import { MACHINES, SPEC } from './apply';

/** Fills every disk with one byte, and returns a function that checks that they hold it. */
async function fill({ host }: Installation, byte: number): Promise<() => Promise<unknown>> {
  const libvirt = new Libvirt(host.libvirtUri);
  const domains = await libvirt.domains.list();
  const documents = await Promise.all(domains.map((each) => libvirt.domains.getXml(each)));
  libvirt.close();
  const paths = documents.flatMap((xml) => /<source file='([^']+)'/.exec(xml)?.[1] ?? []);
  insist(paths.length === MACHINES, 'each machine has a disk');
  const onEach = async (verb: string) => {
    for (const path of paths) await host.run('qemu-io', ['-c', `${verb} -P ${byte} 0 16M`, path]);
  };
  await onEach('write');
  return () => onEach('read');
}

export const restore: Benchmark = ({ runs }) =>
  withInstallation(async (installation) => {
    const { run } = installation;
    const file = await installation.fleetFile(SPEC);
    const [made, restored]: [number[], number[]] = [[], []];
    while (restored.length < runs) {
      made.push(await timeMs(() => run('apply', '-f', file, '--wait')));
      const checkSaved = await fill(installation, 1);
      await run('snapshot', 'create', 'full', '--fleet', 'bench');
      await fill(installation, 2);
      restored.push(await timeMs(() => run('snapshot', 'restore', 'full', '--fleet=bench', '-y')));
      await checkSaved();
      await run('delete', '-f', file, '--wait');
    }
    return [
      {
        work: `\`snapshot restore\` of ${MACHINES} machines on one host`,
        unit: 'ms',
        samples: restored,
        baseline: { name: '`apply --wait` of them, no self-test', samples: made },
        target: { of: 'ratio', atMost: 1 },
      },
    ];
  });
