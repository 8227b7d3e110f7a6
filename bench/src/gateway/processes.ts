/** What /proc tells of a program. */
import { readdir, readlink } from 'node:fs/promises';
import { childrenOf, type TestHost, type TestProcess } from '@softmetal/rig';
import { insist, memoryMiB } from '../measure';

export function pidOf({ programPid }: TestProcess): number {
  insist(programPid !== undefined, 'the program still runs');
  return programPid;
}

/** With its children's. */
export async function pssMiB(program: TestProcess): Promise<number> {
  const pid = pidOf(program);
  const each = await Promise.all([pid, ...childrenOf(pid)].map((one) => memoryMiB(one, 'Pss')));
  return each.reduce((a, b) => a + b);
}

/** Their inode numbers. */
export async function socketsOf(pid: number): Promise<string[]> {
  const folder = `/proc/${pid}/fd`;
  // One can be closed after it was listed.
  const targets = (await readdir(folder)).map((fd) => readlink(`${folder}/${fd}`).catch(() => ''));
  return (await Promise.all(targets)).flatMap(
    (target) => /^socket:\[(\d+)]/.exec(target)?.[1] ?? [],
  );
}

/** The inode numbers of the sockets that are connected to the host's libvirtd. */
export async function libvirtClients(host: TestHost): Promise<Set<string>> {
  const { stdout } = await host.run('ss', ['--unix', '--no-header', 'src', '*/libvirt-sock']);
  return new Set(stdout.match(/\d+(?= *$)/gm));
}
