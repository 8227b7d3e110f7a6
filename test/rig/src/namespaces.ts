import { execa } from 'execa';
import { once } from 'node:events';
import { childOf } from './process-table';

// The shell is the first process. It reaps orphans while it waits for `cat`, and it ends when its
// input does, so a host cannot outlive the worker that made it. /sys is mounted afresh to show this
// namespace's interfaces, and to keep the machine's cgroups out of libvirt's reach.
const FIRST_PROCESS = `
  set -e
  echo "$1" > /proc/sys/kernel/hostname
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  root=$2
  shift 2
  for path; do mount --no-mtab --bind "$root$path" "$path"; done
  echo ready
  cat > /dev/null
  exit 0`;

export interface Namespaces {
  /** Of the first process, as the test sees it. */
  pid: number;
  /** The arguments of `nsenter` that run a command inside. */
  enter(command: string, args: readonly string[], cwd?: string): string[];
  /** The kernel kills every process inside when the first one ends. */
  end(): Promise<void>;
}

/** Network, mount, UTS and PID namespaces, with each private path taken from under `root`. */
export async function createNamespaces(
  hostname: string,
  root: string,
  privatePaths: readonly string[],
): Promise<Namespaces> {
  const unshare = execa('unshare', [
    ...['--net', '--mount', '--uts', '--pid', '--fork', '--kill-child', '--mount-proc'],
    ...['bash', '-c', FIRST_PROCESS, 'init', hostname, root, ...privatePaths],
  ]);
  await Promise.race([once(unshare.stdout, 'data'), unshare]);
  const pid = unshare.pid === undefined ? undefined : childOf(unshare.pid);
  if (pid === undefined) throw new Error(`The namespaces of ${hostname} ended at once.`);

  return {
    pid,
    enter: (command, args, cwd = process.cwd()) => [
      ...[`--target=${pid}`, '--net', '--mount', '--uts', '--pid'],
      // When a time-out kills nsenter, the command goes with it.
      ...['setpriv', '--pdeathsig=KILL'],
      ...['env', `--chdir=${cwd}`, command, ...args],
    ],
    async end() {
      unshare.stdin.end();
      await unshare;
    },
  };
}
