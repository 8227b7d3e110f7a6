import { Alert, Box, Code, Switch } from '@mantine/core';
import { useEffect, useState } from 'react';
import type { FleetRef, Trace, TracedRequest } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { call, sleep, untilVisible } from '../cluster/api';
import { Rows, useQuery } from '../parts/layout';

/** As in the gateway, reads have a list of their own, so that they never push out the changes. */
const KEPT = 200;
const PAUSE_MS = 200;
const RETRY_MS = 2000;

export interface LiveTrace {
  reads: TracedRequest[];
  changes: TracedRequest[];
  events: Trace['events'];
  /** Rises with each poll that brings a change or an event. */
  lastChange: number;
  error?: string;
}

export function useTrace(machine: FleetRef): LiveTrace {
  const [trace, setTrace] = useState<LiveTrace>({
    reads: [],
    changes: [],
    events: [],
    lastChange: 0,
  });
  useEffect(() => {
    const left = new AbortController();
    async function follow(): Promise<void> {
      for (let after: number | undefined; !left.signal.aborted; await sleep(PAUSE_MS)) {
        await untilVisible();
        try {
          const { items, events, cursor } = await call(
            'machine.trace',
            { ...machine, after },
            left.signal,
          );
          const changes = items.filter(({ isRead }) => !isRead);
          after = cursor;
          setTrace((known) =>
            items.length + events.length === 0 && !known.error
              ? known
              : {
                  reads: [...known.reads, ...items.filter(({ isRead }) => isRead)].slice(-KEPT),
                  changes: [...known.changes, ...changes].slice(-KEPT),
                  events: [...known.events, ...events].slice(-KEPT),
                  lastChange: known.lastChange + Number(changes.length + events.length > 0),
                },
          );
        } catch (error) {
          setTrace((known) => ({ ...known, error: messageOf(error) }));
          await sleep(RETRY_MS);
        }
      }
    }
    void follow();
    return () => left.abort();
  }, []);
  return trace;
}

export function TraceTable({ trace: { reads, changes, events, error } }: { trace: LiveTrace }) {
  const [query, change] = useQuery();
  const showsReads = query.has('reads');
  const requests = [...changes, ...reads.filter(({ fault }) => showsReads || fault)].map(
    (each) => ({
      time: each.time,
      cells: [
        `${each.user ?? ''} ${each.client}`,
        <Box className="wrapping" miw={240}>
          {each.protocol === 'ipmi' && 'IPMI '}
          {each.request} {each.body !== undefined && <Code>{JSON.stringify(each.body)}</Code>}
        </Box>,
        each.status ?? 'none',
        each.durationMs,
        [each.fault, ...(each.quirks ?? [])].filter(Boolean).join(', '),
      ],
    }),
  );
  const done = events.map(({ time, message }) => ({
    time,
    cells: ['the machine', <b>{message}</b>, '', '', ''],
  }));
  const rows = [...requests, ...done]
    .sort((a, b) => a.time.localeCompare(b.time))
    .reverse()
    .map(({ time, cells }) => [new Date(time).toLocaleTimeString('sv'), ...cells]);
  return (
    <>
      {error && (
        <Alert color="orange" mb="sm">
          {error}
        </Alert>
      )}
      <Switch
        mb="sm"
        label="Show reads"
        checked={showsReads}
        onChange={() => change({ reads: showsReads ? null : 'yes' })}
      />
      <Rows
        head={['Time', 'Who', 'What', 'Answer', 'ms', 'Fault or quirk']}
        rows={rows}
        none="Nothing has been asked of this BMC lately."
      />
    </>
  );
}
