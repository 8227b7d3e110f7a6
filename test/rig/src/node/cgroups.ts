import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { eventually } from '../eventually';

const ROOT = '/sys/fs/cgroup';
const PREFIX = 'softmetal-test-';
const HOUR_MS = 3_600_000;

export const newCgroupName = (): string => `${PREFIX}${Date.now()}-${randomUUID()}`;

/** Where this process stands in each hierarchy, so that a node stays within its limits. */
async function parents(): Promise<string[]> {
  // Under cgroup v2, one that holds processes has no controllers to hand down.
  if (existsSync(join(ROOT, 'cgroup.controllers'))) return [ROOT];
  const lines = (await readFile('/proc/self/cgroup', 'utf8')).trim().split('\n');
  return lines
    .map((line) => line.split(':'))
    .map(([, controllers = '', path = '']) =>
      join(ROOT, controllers.replace('name=', '') || 'unified', path),
    )
    .filter((dir) => existsSync(dir));
}

/** Moves a process to a new cgroup called `name`, in every hierarchy. */
export async function confine(pid: number, name: string): Promise<void> {
  for (const parent of await parents()) {
    const dir = join(parent, name);
    await mkdir(dir);
    // A new cpuset is empty, and takes no process until it is filled.
    for (const file of ['cpuset.cpus', 'cpuset.mems']) {
      if (!existsSync(join(parent, file))) continue;
      await writeFile(join(dir, file), await readFile(join(parent, file)));
    }
    await writeFile(join(dir, 'cgroup.procs'), String(pid));
  }
}

/** Deepest first, which is the order of removal. */
async function treeOf(dir: string): Promise<string[]> {
  if (!existsSync(dir)) return [];
  const children = (await readdir(dir, { withFileTypes: true })).filter((it) => it.isDirectory());
  const below = await Promise.all(children.map(({ name }) => treeOf(join(dir, name))));
  return [...below.flat(), dir];
}

async function removeTree(dir: string): Promise<void> {
  for (const cgroup of await treeOf(dir)) await rmdir(cgroup);
}

/** Cgroups outlive a run that is killed, which nothing else of a node does. */
export async function releaseAbandoned(): Promise<void> {
  for (const parent of await parents()) {
    for (const name of await readdir(parent)) {
      // Another run's processes cannot be seen from this PID namespace, so age has to tell.
      const born = name.startsWith(PREFIX) ? parseInt(name.slice(PREFIX.length)) : Infinity;
      if (Date.now() - born > HOUR_MS) await removeTree(join(parent, name));
    }
  }
}

/** Removes the cgroups called `name`, once the kernel has let go of their ended processes. */
export async function release(name: string): Promise<void> {
  for (const parent of await parents()) await eventually(() => removeTree(join(parent, name)));
}
