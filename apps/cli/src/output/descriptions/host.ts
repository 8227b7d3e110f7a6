import { type ApiReply, type CellView, formatCpuList, formatMebibytes } from '@softmetal/contracts';
import { table } from '../table';
import { facts, indented, pairs, paragraphs } from './layout';

export function hostText({ host, cells }: ApiReply<'host.describe'>): string {
  return paragraphs(
    facts({
      Host: host.name,
      Phase: host.phase + (host.cordoned ? ', cordoned' : ''),
      Message: host.unavailable,
      Address: host.address,
      'Bridge IP': host.bridgeIp,
      Labels: pairs(host.labels),
      Machines: host.machines,
      "Others' domains": host.others.domains.join(', '),
    }),
    ...cells.map(cellText),
    table(host.checks, [
      { title: 'CHECK', value: ({ name }) => name },
      { title: 'RESULT', value: ({ result }) => result },
      { title: 'DETAIL', value: ({ detail }) => detail },
      { title: 'REMEDY', value: ({ remedy }) => remedy, optional: true },
    ]),
  );
}

const USES = {
  dedicated: { symbol: '#', text: '' },
  held: { symbol: 'h', text: ', until it restarts' },
  others: { symbol: 'o', text: "others' domains" },
  shared: { symbol: '~', text: 'shared machines' },
  excluded: { symbol: 'x', text: 'excluded' },
  free: { symbol: '.', text: 'free' },
};

const CORES_PER_ROW = 16;

/** Each core is a box with a symbol for each of its threads. The lines below say whose they are. */
function cellText({ id, cores, memoryMiB, hugepages, vfs }: CellView): string {
  const boxes = cores.map(({ threads, use }) => `[${USES[use].symbol.repeat(threads.length)}]`);
  const rows = Array.from({ length: Math.ceil(boxes.length / CORES_PER_ROW) }, (_, row) =>
    boxes.slice(row * CORES_PER_ROW, (row + 1) * CORES_PER_ROW).join(''),
  );
  const ownerOf = ({ use, machine = '' }: { use: keyof typeof USES; machine?: string }): string =>
    `${USES[use].symbol} ${machine}${USES[use].text}`;
  const owners = [...new Set([...cores, ...vfs].map(ownerOf))];
  const ownership = table(owners, [
    { title: 'OWNER', value: (owner) => owner },
    {
      title: 'CPUS',
      value: (owner) =>
        formatCpuList(
          cores.filter((core) => ownerOf(core) === owner).flatMap(({ threads }) => threads),
        ),
    },
    {
      title: 'VFS',
      value: (owner) =>
        vfs
          .filter((vf) => ownerOf(vf) === owner)
          .map(({ address }) => address)
          .join(),
      optional: true,
    },
  ]);
  const usage = (
    { total, ours, others }: CellView['memoryMiB'],
    show: (amount: number) => string,
  ): string =>
    `${show(ours)} ours, ${show(others)} others', ${show(Math.max(0, total - ours - others))} free of ${show(total)}`;
  const memory = facts({
    Memory: usage(memoryMiB, formatMebibytes),
    ...Object.fromEntries(
      Object.entries(hugepages).map(([size, pages]) => [`${size} pages`, usage(pages, String)]),
    ),
  });
  return `Cell ${id}\n${indented([...rows, memory, ownership].join('\n'))}`;
}
