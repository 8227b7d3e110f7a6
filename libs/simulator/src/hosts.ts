/** The hosts that `--simulate` stands for. */
import { FEATURES, Host, SIMULATED_LABEL } from '@softmetal/contracts';

export const DEFAULT_PREFIX = 'sim';

/** `--simulate` takes a number, or else the path of a hosts file. */
export const isHostCount = (simulate: string): boolean => /^\d+$/.test(simulate);

const CORES_PER_SOCKET = 32;
const VFS_PER_NIC = 16;
const HOSTS_PER_RACK = 20;

const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index));

/**
 * Two sockets, each with 32 cores of two threads, 256 GiB and one NIC. As in Linux, all first threads are
 * numbered before the second ones.
 */
const SERVER = Host.parse({
  name: DEFAULT_PREFIX,
  cells: times(2, (id) => ({
    id,
    cores: times(CORES_PER_SOCKET, (core) =>
      [id, id + 2].map((row) => row * CORES_PER_SOCKET + core),
    ),
    memoryMiB: 188 * 1024,
    hugepages: { '2Mi': 8192, '1Gi': 48 },
  })),
  vfs: ['3b', 'af'].flatMap((bus, cell) =>
    times(VFS_PER_NIC, (vf) => ({
      address: `0000:${bus}:0${2 + (vf >> 3)}.${vf & 7}`,
      pf: `ens${cell + 1}f0`,
      cell,
    })),
  ),
  overheadMiB: 128,
  diskGiB: 14_000,
});

export const defaultHosts = (count: number, prefix: string): Host[] =>
  times(count, (index) => ({
    ...SERVER,
    name: `${prefix}-${index}`,
    labels: { rack: `r${Math.floor(index / HOSTS_PER_RACK)}` },
  }));

/** Keeps a host's hardware and labels. Its state, its addresses and its agent's features are not copied. */
export function asSimulated(
  { cordoned, unavailable, underlay, ...host }: Host,
  labels: Record<string, string>,
): Host {
  return {
    ...host,
    labels: { ...host.labels, ...labels, [SIMULATED_LABEL]: 'true' },
    features: [...FEATURES],
    others: { ...host.others, ips: undefined },
  };
}
