/** The rules of a hosts file that span fields. */
import { Cell, Host, VirtualFunction } from '@softmetal/contracts';
import { valueAt } from './document';
import { duplicateNames, duplicates } from './duplicates';
import type { Issue, Path } from './problem';
import { itemsAt, wellFormed } from './schema/well-formed';

interface HostParts {
  name?: string;
  cells: Partial<Cell>[];
  vfs: Partial<VirtualFunction>[];
}

/** A malformed host is checked too, so that one run reports everything. */
export function wellFormedParts(host: unknown): HostParts {
  return {
    name: Host.shape.name.safeParse(valueAt(host, ['name'])).data,
    cells: itemsAt(host, 'cells').map((cell) => wellFormed(Cell, cell)),
    vfs: itemsAt(host, 'vfs').map((vf) => wellFormed(VirtualFunction, vf)),
  };
}

export function* checkHosts(hosts: HostParts[]): Generator<Issue> {
  yield* duplicateNames(hosts, [], 'host');
  for (const [index, host] of hosts.entries()) yield* checkHost(host, [index]);
}

function* checkHost({ cells, vfs }: HostParts, at: Path): Generator<Issue> {
  const ids = cells.map(({ id }, cell) => [id, [...at, 'cells', cell, 'id']] as const);
  yield* duplicates(ids, 'cell', 'give each cell its own ID');

  if (repeatsCpu(cells)) {
    const cpus = cells.flatMap(({ cores = [] }, cell) =>
      cores.flatMap((threads, core) =>
        threads.map((cpu, thread) => [cpu, [...at, 'cells', cell, 'cores', core, thread]] as const),
      ),
    );
    yield* duplicates(cpus, 'CPU', 'a thread belongs to one core of one cell');
  }

  const addresses = vfs.map(({ address }, vf) => [address, [...at, 'vfs', vf, 'address']] as const);
  yield* duplicates(addresses, 'VF', 'list each once');

  for (const [vf, { cell }] of vfs.entries()) {
    if (cell === undefined || cells.some(({ id }) => id === cell || id === undefined)) continue;
    const message = `the host has no cell ${cell}; name one of its cells, or leave this out`;
    yield { path: [...at, 'vfs', vf, 'cell'], message };
  }
}

/** Most of a file is CPUs, and this makes no path for each. */
function repeatsCpu(cells: HostParts['cells']): boolean {
  const seen = new Set<number>();
  const isRepeated = (cpu: number) => seen.size === seen.add(cpu).size;
  return cells.some(({ cores = [] }) => cores.some((threads) => threads.some(isRepeated)));
}
