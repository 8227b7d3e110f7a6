import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { insist } from '../measure';
import { machinesOf, THREADS_PER_CORE } from './inputs';
import type { Problem } from './run-plan';

const SCRIPT = fileURLToPath(new URL('nova_fit.py', import.meta.url));

/** The machines are dealt to the hosts in turn, so they must fit that way. */
export async function novaTimeMs({ hosts, sets }: Problem): Promise<number> {
  const machines = machinesOf(sets).map(({ cores, memoryGiB }, index) => ({
    host: index % hosts.length,
    vcpus: cores * THREADS_PER_CORE,
    memoryMiB: memoryGiB * 1024,
  }));
  const input = JSON.stringify({ hosts, machines });
  const { stdout } = await execa('/usr/bin/python3', [SCRIPT], { input });
  const { timeMs, pinnedCpus } = JSON.parse(stdout) as { timeMs: number; pinnedCpus: number };
  const asked = machines.reduce((sum, { vcpus }) => sum + vcpus, 0);
  insist(pinnedCpus === asked, 'Nova pins every vCPU');
  return timeMs;
}
