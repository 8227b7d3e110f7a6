/** A host's cells, with every core, page and VF in the colour and with the number of the machine that holds it. */
import { Text } from '@mantine/core';
import { type CSSProperties, useState } from 'react';
import { Link } from 'wouter';
import {
  type CellView,
  compareNames,
  displayName,
  formatCpuList,
  type HostView,
  HugepageSize,
  keyOf,
  type MachineView,
} from '@softmetal/contracts';
import { call, useLoaded } from '../cluster/api';
import { machinesOn, useCluster } from '../cluster/cluster';
import { paths, Quiet, sizeOf, sum } from '../parts/layout';

/** The sign that a square shows if no machine's number stands there, and what it means. */
const USES = {
  free: ['', 'free'],
  shared: ['~', 'shared machines'],
  excluded: ['×', 'excluded'],
  others: ['o', "others' domains"],
} as const;
type Use = CellView['cores'][number]['use'];

interface Holder {
  machine: MachineView;
  number: number;
  hugepages?: HugepageSize;
}

/** The golden angle keeps the hues of neighbours far apart, however many there are. */
const colourOf = ({ number }: Holder) =>
  ({ '--hue': (210 + number * 137.5) % 360 }) as CSSProperties;

interface Marks {
  holders: Map<string, Holder>;
  /** The machine under the pointer or the keyboard's focus. The others fade. */
  picked: Holder | undefined;
  pick: (holder: Holder | undefined) => void;
}

const marking = (holder: Holder | undefined, { picked, pick }: Marks) => ({
  style: holder && colourOf(holder),
  'data-faded': (picked && picked.number !== holder?.number) ?? false,
  onMouseEnter: () => pick(holder),
  onMouseLeave: () => pick(undefined),
});

function Square(props: {
  use: Use;
  machine?: string;
  what: string;
  threads?: number;
  marks: Marks;
}) {
  const { use, machine = '', what, threads = 0, marks } = props;
  const holder = marks.holders.get(machine);
  const [sign, meaning] =
    use === 'dedicated' || use === 'held'
      ? [holder?.number, use === 'held' ? `${machine}, until it restarts` : machine]
      : USES[use];
  return (
    <span
      className="square"
      data-use={use}
      role="img"
      aria-label={`${what}: ${meaning}`}
      title={`${what}: ${meaning}`}
      {...marking(holder, marks)}
    >
      {sign}
      <span className="threads">
        {Array.from({ length: threads }, (_, thread) => (
          <i key={thread} />
        ))}
      </span>
    </span>
  );
}

function Bar(props: {
  title: string;
  usage: CellView['memoryMiB'];
  holders: Holder[];
  show: (amount: number) => string;
  marks: Marks;
}) {
  const { title, usage, holders, show, marks } = props;
  const totalMiB = sum(holders.map(({ machine }) => machine.memoryMiB));
  const share = (amount: number) =>
    `${(100 * amount) / Math.max(usage.total, usage.ours + usage.others)}%`;
  const free = Math.max(usage.total - usage.ours - usage.others, 0);
  return (
    <>
      <div className="caption">
        <span>{title}</span>
        <span>{`${show(free)} free of ${show(usage.total)}`}</span>
      </div>
      <div
        className="bar"
        role="img"
        aria-label={`${title}: ${show(usage.ours)} ours, ${show(usage.others)} others'`}
      >
        {holders.map((holder) => (
          <span
            key={holder.number}
            data-use="dedicated"
            title={`${displayName(holder.machine)}: ${sizeOf(holder.machine.memoryMiB)}`}
            {...marking(holder, marks)}
            style={{
              ...colourOf(holder),
              width: share((usage.ours * holder.machine.memoryMiB) / totalMiB),
            }}
          >
            <b>{holder.number}</b>
          </span>
        ))}
        {/* With no machine in ordinary memory, what is ours there is QEMU's own. */}
        {holders.length === 0 && <span data-use="shared" style={{ width: share(usage.ours) }} />}
        <span data-use="others" style={{ width: share(usage.others) }} />
      </div>
    </>
  );
}

function Cell({ cell, marks }: { cell: CellView; marks: Marks }) {
  const backedBy = (size?: HugepageSize) =>
    [...marks.holders.values()].filter(
      (each) => each.machine.cell === cell.id && each.hugepages === size,
    );
  const freeOf = (items: { use: Use }[]) =>
    `${items.filter(({ use }) => use === 'free').length} free of ${items.length}`;
  return (
    <section className="cell" aria-label={`Cell ${cell.id}`}>
      <div className="caption">
        <span>
          <strong>Cell {cell.id}</strong> cores
        </span>
        <span>{freeOf(cell.cores)}</span>
      </div>
      <div className="squares">
        {cell.cores.map(({ threads, ...core }) => (
          <Square
            key={threads[0]}
            {...core}
            what={`CPUs ${formatCpuList(threads)}`}
            threads={threads.length}
            marks={marks}
          />
        ))}
      </div>
      <Bar title="Memory" usage={cell.memoryMiB} holders={backedBy()} show={sizeOf} marks={marks} />
      {HugepageSize.options.map((size) => {
        const usage = cell.hugepages[size];
        const show = (pages: number) => pages.toLocaleString('en');
        return (
          !!usage?.total && (
            <Bar
              key={size}
              title={`Pages of ${size}B`}
              usage={usage}
              holders={backedBy(size)}
              show={show}
              marks={marks}
            />
          )
        );
      })}
      {[...new Set(cell.vfs.map(({ pf }) => pf))].map((pf) => {
        const vfs = cell.vfs.filter((vf) => vf.pf === pf);
        return (
          <div key={pf}>
            <div className="caption">
              <span>VFs of {pf}</span>
              <span>{freeOf(vfs)}</span>
            </div>
            <div className="squares vfs">
              {vfs.map(({ address, use, machine }) => (
                <Square
                  key={address}
                  use={use}
                  machine={machine}
                  what={`VF ${address}`}
                  marks={marks}
                />
              ))}
            </div>
          </div>
        );
      })}
    </section>
  );
}

export function NumaMap({ host }: { host: HostView }) {
  const { machine, fleet } = useCluster();
  const [picked, pick] = useState<Holder>();
  const machines = machinesOn(host.name, machine).toSorted((a, b) =>
    compareNames(keyOf(a), keyOf(b)),
  );
  // Power and phases change often, and move nothing on the map.
  const claims = machines.map(({ uuid, cpus, vfs, memoryMiB, pending }) =>
    [uuid, cpus, vfs, memoryMiB, pending].join(),
  );
  const generations = [...fleet.values()].map(({ status }) => status.generation);
  const { data, error } = useLoaded(
    (signal) => call('host.describe', { name: host.name }, signal),
    [host, claims.join(), generations.join()],
  );
  if (!data) return <Quiet>{error ?? 'Loading…'}</Quiet>;

  const holders = machines.map((each, index): Holder => {
    const sets = fleet.get(keyOf({ namespace: each.namespace, name: each.fleet }))?.spec
      .machineSets;
    return {
      machine: each,
      number: index + 1,
      hugepages: sets?.find(({ name }) => name === each.set)?.hugepages,
    };
  });
  const marks = {
    holders: new Map(holders.map((each) => [displayName(each.machine), each])),
    picked,
    pick,
  };
  const uses = new Set<string>(
    data.cells.flatMap(({ cores, vfs }) => [...cores, ...vfs].map(({ use }) => use)),
  );
  return (
    <div className="numa">
      <div className="cells">
        {data.cells.map((cell) => (
          <Cell key={cell.id} cell={cell} marks={marks} />
        ))}
      </div>
      <Text size="xs" component="div" className="legend">
        {holders.map((holder) => (
          <Link
            key={holder.number}
            href={paths.machine(holder.machine)}
            {...marking(holder, marks)}
            onFocus={() => pick(holder)}
            onBlur={() => pick(undefined)}
          >
            <span className="square" data-use="dedicated">
              {holder.number}
            </span>
            {displayName(holder.machine)}
          </Link>
        ))}
        {Object.entries(USES).map(
          ([use, [sign, meaning]]) =>
            uses.has(use) && (
              <span key={use}>
                <span className="square" data-use={use}>
                  {sign}
                </span>
                {meaning}
              </span>
            ),
        )}
      </Text>
    </div>
  );
}
