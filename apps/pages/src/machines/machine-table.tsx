import { Checkbox, Group, NativeSelect, TextInput, UnstyledButton } from '@mantine/core';
import { useVirtualizer } from '@tanstack/react-virtual';
import { memo, type ReactNode, useCallback, useMemo, useRef, useState } from 'react';
import { displayName, type MachineView } from '@softmetal/contracts';
import { count } from '../parts/actions';
import { paths, Quiet, State, To, useQuery } from '../parts/layout';
import { ClearFaults, PowerActions, Wipe } from './machine-actions';
import { type Column, COLUMNS, isColumn, rowsOf } from './rows';

const ROW_HEIGHT = 38;
const FILTERS = ['Phase', 'Power', 'Fleet'] as const;
const TITLES = Object.keys(COLUMNS).filter(isColumn);

function cellOf(column: Column, machine: MachineView): ReactNode {
  const text = COLUMNS[column](machine);
  if (column === 'Name') return <To href={paths.machine(machine)}>{text}</To>;
  if (column === 'Host') return <To href={paths.host(text)}>{text}</To>;
  if (column === 'Fleet')
    return <To href={paths.fleet({ ...machine, name: machine.fleet })}>{text}</To>;
  return column === 'Phase' || column === 'Power' ? (
    <State is={text} />
  ) : (
    <span title={text}>{text}</span>
  );
}

interface RowProps {
  machine: MachineView;
  index: number;
  isPicked: boolean;
  toggle: (uuid: string) => void;
}

/** A scroll or a change renders only the rows that it touches. */
const Row = memo(({ machine, index, isPicked, toggle }: RowProps) => (
  <div role="row" aria-rowindex={index + 2} style={{ top: index * ROW_HEIGHT, height: ROW_HEIGHT }}>
    <span role="cell">
      <Checkbox
        size="xs"
        aria-label={`Select ${displayName(machine)}`}
        checked={isPicked}
        onChange={() => toggle(machine.uuid)}
      />
    </span>
    {TITLES.map((title) => (
      <span key={title} role="cell">
        {cellOf(title, machine)}
      </span>
    ))}
  </div>
));

/** Only the rows in view exist in the page. The search, the filters and the order are in the URL. */
export function MachineTable({ machines }: { machines: MachineView[] }) {
  const [query, change] = useQuery();
  const [picked, setPicked] = useState<ReadonlySet<string>>(new Set());
  const [search, order] = [query.get('q') ?? '', query.get('sort') ?? 'Name'];
  const [column, isReversed] = [order.replace('-', ''), order.startsWith('-')];
  const sortBy = isColumn(column) ? column : 'Name';
  const rows = useMemo(() => {
    const filters = FILTERS.flatMap((name): [Column, string][] => {
      const value = query.get(name.toLowerCase());
      return value ? [[name, value]] : [];
    });
    return rowsOf(machines, { search, filters, sortBy, isReversed });
  }, [machines, query.toString()]);
  const choices = useMemo(
    () => FILTERS.map((name) => new Set(machines.map(COLUMNS[name]))),
    [machines],
  );
  // An action never reaches a machine that the search hides.
  const selected = useMemo(() => rows.filter(({ uuid }) => picked.has(uuid)), [rows, picked]);

  const scroller = useRef<HTMLDivElement>(null);
  const view = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 10,
  });
  const toggle = useCallback((uuid: string) => {
    setPicked((before) => {
      const next = new Set(before);
      if (!next.delete(uuid)) next.add(uuid);
      return next;
    });
  }, []);

  return (
    <>
      <Group gap="xs" mb="sm">
        <TextInput
          type="search"
          size="xs"
          flex="1 1 200px"
          aria-label="Search machines"
          placeholder="Name, address, host or label"
          value={search}
          onChange={({ target }) => change({ q: target.value })}
        />
        {FILTERS.map((name, index) => {
          const value = query.get(name.toLowerCase()) ?? '';
          const values = [...new Set([...(choices[index] ?? []), value])].filter(Boolean).sort();
          return (
            <NativeSelect
              key={name}
              size="xs"
              aria-label={`Filter by ${name.toLowerCase()}`}
              value={value}
              data={[{ value: '', label: `Any ${name.toLowerCase()}` }, ...values]}
              onChange={({ target }) => change({ [name.toLowerCase()]: target.value })}
            />
          );
        })}
      </Group>
      <Group gap="xs" mb="sm" mih={30} role="toolbar" aria-label="Selected machines">
        <Quiet>
          {count(rows.length, 'machine')}
          {selected.length > 0 && `, ${selected.length.toLocaleString('en')} selected`}
        </Quiet>
        {selected.length > 0 && (
          <>
            <PowerActions machines={selected} />
            <ClearFaults machines={selected} />
            <Wipe machines={selected} />
          </>
        )}
      </Group>
      <div
        className="grid"
        ref={scroller}
        role="table"
        aria-label="Machines"
        aria-rowcount={rows.length + 1}
      >
        <div role="row" className="head">
          <span role="columnheader">
            <Checkbox
              size="xs"
              aria-label="Select all"
              checked={selected.length > 0 && selected.length === rows.length}
              indeterminate={selected.length > 0 && selected.length < rows.length}
              onChange={() =>
                setPicked(new Set(selected.length > 0 ? [] : rows.map(({ uuid }) => uuid)))
              }
            />
          </span>
          {TITLES.map((title) => (
            <span
              key={title}
              role="columnheader"
              aria-sort={title !== sortBy ? 'none' : isReversed ? 'descending' : 'ascending'}
            >
              <UnstyledButton
                fz="sm"
                fw={700}
                onClick={() => change({ sort: title === order ? `-${title}` : title })}
              >
                {title} <span aria-hidden>{title === sortBy && (isReversed ? '↓' : '↑')}</span>
              </UnstyledButton>
            </span>
          ))}
        </div>
        <div role="rowgroup" style={{ height: view.getTotalSize() }}>
          {view.getVirtualItems().map(({ index }) => {
            const machine = rows[index];
            return (
              machine && (
                <Row
                  key={machine.uuid}
                  machine={machine}
                  index={index}
                  isPicked={picked.has(machine.uuid)}
                  toggle={toggle}
                />
              )
            );
          })}
        </div>
      </div>
    </>
  );
}
