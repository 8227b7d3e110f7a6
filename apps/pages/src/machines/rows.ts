/** Searching and sorting machines. Each machine's texts are made once, so that 20,000 take a few milliseconds. */
import { describeFault, displayName, ipsOf, type MachineView } from '@softmetal/contracts';

export const COLUMNS = {
  Name: displayName,
  Phase: (machine) => machine.phase,
  Power: (machine) => machine.power ?? '',
  Fleet: (machine) => displayName({ namespace: machine.namespace, name: machine.fleet }),
  Host: (machine) => machine.host,
  IP: (machine) => machine.interfaces.flatMap(ipsOf)[0] ?? '',
  Notes: ({ simulated, faults = [], linksDown = [], message }) =>
    [
      simulated && 'simulated',
      ...faults.map(describeFault),
      ...linksDown.map((nic) => `${nic} down`),
      message,
    ]
      .filter(Boolean)
      .join(', '),
} satisfies Record<string, (machine: MachineView) => string>;
export type Column = keyof typeof COLUMNS;

export const isColumn = (name: string): name is Column => Object.hasOwn(COLUMNS, name);

function cached(compute: (machine: MachineView) => string): typeof compute {
  const cache = new WeakMap<MachineView, string>();
  return (machine) => {
    const text = cache.get(machine) ?? compute(machine);
    cache.set(machine, text);
    return text;
  };
}

const searchText = cached((machine) =>
  [
    ...Object.values(COLUMNS).map((textOf) => textOf(machine)),
    machine.uuid,
    ...machine.interfaces.flatMap((nic) => [nic.mac, ...ipsOf(nic)]),
    ...Object.entries(machine.labels).map((pair) => pair.join('=')),
  ]
    .join(' ')
    .toLowerCase(),
);

/** Padded numbers put worker-2 before worker-10. */
const sortKeys = new Map(
  Object.entries(COLUMNS).map(([column, textOf]) => [
    column,
    cached((machine) =>
      `${textOf(machine)}\0${displayName(machine)}`.replace(/\d+/g, (digits) =>
        digits.padStart(9, '0'),
      ),
    ),
  ]),
);

export interface Choice {
  search: string;
  filters: [Column, string][];
  sortBy: Column;
  isReversed: boolean;
}

export function rowsOf(
  machines: MachineView[],
  { search, filters, sortBy, isReversed }: Choice,
): MachineView[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const keyOf = sortKeys.get(sortBy) ?? displayName;
  const rows = machines
    .filter((machine) => filters.every(([column, value]) => COLUMNS[column](machine) === value))
    .filter((machine) => words.every((word) => searchText(machine).includes(word)))
    .map((machine) => ({ machine, key: keyOf(machine) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ machine }) => machine);
  return isReversed ? rows.reverse() : rows;
}
