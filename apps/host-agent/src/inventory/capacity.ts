/** From the hardware and other people's domains to what the planner may count on. */
import type { Cell, HugepageSize, OthersUse } from '@softmetal/contracts';
import type { DomainFacts } from '@softmetal/libvirt';
import { HUGEPAGE_KIB } from './hardware';

/** Splits an amount over the cells in proportion to their weights, rounding up. */
function spread(
  amount: number,
  cells: Cell[],
  weight: (cell: Cell) => number,
): Map<number, number> {
  const total = cells.reduce((sum, cell) => sum + weight(cell), 0);
  return new Map(
    cells.map((cell) => [cell.id, total && Math.ceil((amount * weight(cell)) / total)]),
  );
}

export function withoutReserve(cells: Cell[], reservedMiB: number): Cell[] {
  const shares = spread(reservedMiB, cells, (cell) => cell.memoryMiB);
  return cells.map((cell) => ({
    ...cell,
    memoryMiB: Math.max(0, cell.memoryMiB - (shares.get(cell.id) ?? 0)),
  }));
}

/** Stopped domains count too: they may start at any time. */
export function othersUse(domains: DomainFacts[], cells: Cell[]): OthersUse {
  const uses: OthersUse['cells'] = cells.map(({ id }) => ({ id, memoryMiB: 0 }));
  for (const domain of domains) {
    const size = hugepageSize(domain);
    const shares = size
      ? spread(
          (domain.memoryMiB * 1024) / HUGEPAGE_KIB[size],
          cellsOf(domain, cells),
          (cell) => cell.hugepages?.[size] ?? 0,
        )
      : spread(domain.memoryMiB, cellsOf(domain, cells), (cell) => cell.memoryMiB);
    for (const use of uses) {
      const share = shares.get(use.id) ?? 0;
      if (share === 0) continue;
      if (!size) use.memoryMiB += share;
      else use.hugepages = { ...use.hugepages, [size]: (use.hugepages?.[size] ?? 0) + share };
    }
  }
  const hostCpus = cells.flatMap((cell) => cell.cores.flat());
  // A domain that is "pinned" to every CPU holds none of them.
  const pinned = domains.filter(
    ({ pinnedCpus, vcpus }) =>
      pinnedCpus.length <= vcpus || !hostCpus.every((cpu) => pinnedCpus.includes(cpu)),
  );
  return {
    cpus: [...new Set(pinned.flatMap((domain) => domain.pinnedCpus))].sort((a, b) => a - b),
    cells: uses.filter((use) => use.memoryMiB > 0 || use.hugepages),
    vfs: domains.flatMap((domain) => domain.pciDevices).sort(),
    macs: [
      ...new Set(domains.flatMap(({ interfaces }) => interfaces.flatMap(({ mac }) => mac ?? []))),
    ].sort(),
    domains: domains.map((domain) => domain.name).sort(),
  };
}

function hugepageSize({ hugepages }: DomainFacts): HugepageSize | undefined {
  if (!hugepages) return undefined;
  return hugepages.sizeKiB === HUGEPAGE_KIB['1Gi'] ? '1Gi' : '2Mi';
}

/** Where its memory is bound or, failing that, where it runs: Linux allocates close to the CPU. */
function cellsOf(domain: DomainFacts, cells: Cell[]): Cell[] {
  const found = cells.filter((cell) =>
    domain.cells.length > 0
      ? domain.cells.includes(cell.id)
      : cell.cores.flat().some((cpu) => domain.pinnedCpus.includes(cpu)),
  );
  return found.length > 0 ? found : cells;
}
