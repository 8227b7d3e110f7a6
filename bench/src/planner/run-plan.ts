import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import type { HostView, PlannedMachine, Unplaced } from '@softmetal/contracts';
import { scratchDir, softmetal } from '@softmetal/rig';
import { insist } from '../measure';
import { type SetOfSize, THREADS_PER_CORE, writeFleet, writeHosts } from './inputs';

export interface Problem {
  hosts: HostView[];
  sets: SetOfSize[];
}

export interface Outcome {
  timeMs: number;
  peakMiB: number;
  placed: { machines: number; cores: number };
}

export type Format = 'yaml' | 'json';

/** Writes a problem's files. What it returns runs `softmetal plan` on them, from start to exit. */
export type Prepare = (problem: Problem, format: Format) => Promise<() => Promise<Outcome>>;

export async function withPlans<T>(work: (prepare: Prepare) => Promise<T>): Promise<T> {
  const dir = scratchDir();
  let count = 0;
  try {
    return await work(async (problem, format) => {
      const stem = join(dir, String(count++));
      const [fleet, hosts] = [`${stem}-fleet.yaml`, `${stem}-hosts.${format}`];
      await Promise.all([writeFleet(fleet, problem.sets), writeHosts(hosts, problem.hosts)]);
      return () => runPlan(['-f', fleet, '--hosts', hosts], join(dir, 'plan.json'), problem);
    });
  } finally {
    await rm(dir, { recursive: true });
  }
}

async function runPlan(files: string[], outputPath: string, problem: Problem): Promise<Outcome> {
  // GNU time adds the peak of RSS, in KiB, as a last line.
  const { durationMs, exitCode, stderr } = await execa(
    '/usr/bin/time',
    ['--format=%M', softmetal, 'plan', ...files, '-o', 'json'],
    { stdout: { file: outputPath }, buffer: { stdout: false }, reject: false },
  );
  const text = await readFile(outputPath, 'utf8');
  insist(text !== '', `plan prints its result, but it said: ${stderr}`);
  const { items, unplaced } = JSON.parse(text) as { items: PlannedMachine[]; unplaced: Unplaced[] };
  insist(exitCode === (unplaced.length > 0 ? 1 : 0), 'the exit code says whether all are placed');
  const asked = problem.sets.reduce((sum, { replicas }) => sum + replicas, 0);
  insist(items.length + unplaced.length === asked, 'each machine is placed or explained');
  checkPlaced(items, problem);
  return {
    timeMs: durationMs,
    peakMiB: Number(stderr.split('\n').at(-1)) / 1024,
    placed: {
      machines: items.length,
      cores: items.reduce((sum, { cpus }) => sum + cpus.length, 0) / THREADS_PER_CORE,
    },
  };
}

function checkPlaced(machines: PlannedMachine[], { hosts, sets }: Problem): void {
  const sizes = new Map(sets.map((set) => [set.name, set]));
  const free = new Map(
    hosts.flatMap(({ name, cells }) =>
      cells.map(({ id, cores, memoryMiB }) => [
        `${name}/${id}`,
        { cpus: new Set(cores.flat()), memoryMiB },
      ]),
    ),
  );
  for (const { name, set, host, cell, cpus } of machines) {
    const [size, room] = [sizes.get(set), free.get(`${host}/${cell}`)];
    insist(size !== undefined && room !== undefined, `${name} has a set and a cell`);
    insist(cpus.length === size.cores * THREADS_PER_CORE, `${name} has all of its CPUs`);
    for (const cpu of cpus) insist(room.cpus.delete(cpu), `CPU ${cpu} was free for ${name}`);
    room.memoryMiB -= size.memoryGiB * 1024;
    insist(room.memoryMiB >= 0, `there was memory for ${name}`);
  }
  const own = machines.flatMap(({ name, uuid, interfaces: [nic] }) => [
    name,
    uuid,
    nic?.mac,
    nic?.ip,
  ]);
  insist(new Set(own).size === own.length, 'each has a name, UUID, MAC and IP of its own');
}
