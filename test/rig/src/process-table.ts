import { readdirSync, readFileSync } from 'node:fs';

function parentOf(pid: number): number | undefined {
  try {
    const status = readFileSync(`/proc/${pid}/status`, 'utf8');
    return Number(/^PPid:\s+(\d+)/m.exec(status)?.[1]);
  } catch {
    // It ended after /proc was listed.
    return undefined;
  }
}

/** Numbered as the test's namespace sees them. */
export function childrenOf(parent: number): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => Number.isInteger(pid) && parentOf(pid) === parent);
}

/** The process that `nsenter` or `unshare` forked. */
export const childOf = (parent: number): number | undefined => childrenOf(parent)[0];

/** Signals a process that may have ended already. */
export function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (parentOf(pid) !== undefined) throw error;
  }
}
