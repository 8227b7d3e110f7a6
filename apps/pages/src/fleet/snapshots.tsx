import { Checkbox, Group, Stack, TextInput } from '@mantine/core';
import { useEffect, useState } from 'react';
import { type FleetView, type MachineView, MiB } from '@softmetal/contracts';
import { call, useLoaded } from '../cluster/api';
import { Action, count, namesOf } from '../parts/actions';
import { Rows, sizeOf, State, timeOf } from '../parts/layout';

/** The watch does not report snapshots, so the list is polled. */
const POLL_MS = 1000;

export function Snapshots({
  fleet: { metadata },
  machines,
}: {
  fleet: FleetView;
  machines: MachineView[];
}) {
  const of = { namespace: metadata.namespace, fleet: metadata.name };
  const [name, setName] = useState('');
  const [powerOff, setPowerOff] = useState(false);
  const [polls, setPolls] = useState(0);
  const { data, error } = useLoaded((signal) => call('snapshot.list', of, signal), [polls]);
  useEffect(() => {
    const timer = setTimeout(() => setPolls((n) => n + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [data]);

  const rows = (data?.items ?? []).map(({ name, time, phase, bytes, ...snapshot }) => {
    const restoring = {
      action: `Restore ${name}`,
      text: `This cuts the power of ${namesOf(machines)}. All that their disks and BMCs have gained since ${timeOf(time)} is lost.`,
    };
    const deleting = {
      action: `Delete ${name}`,
      text: `The snapshot ${name} of ${metadata.name} cannot be brought back.`,
    };
    const actions = (
      <Group gap="xs" justify="end" wrap="nowrap">
        <Action
          loss={restoring}
          run={() =>
            call('snapshot.restore', { ...of, name, powerOff: true }).then(
              () => `The restore of ${name} has begun.`,
            )
          }
        >
          Restore
        </Action>
        <Action loss={deleting} run={() => call('snapshot.delete', { ...of, name })}>
          Delete
        </Action>
      </Group>
    );
    return [
      name,
      <State is={phase} />,
      timeOf(time),
      count(snapshot.machines, 'machine'),
      sizeOf(bytes / MiB),
      actions,
    ];
  });
  return (
    <Stack>
      <Group align="end" gap="sm">
        <TextInput
          size="xs"
          label="Name of a new snapshot"
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
        <Checkbox
          size="xs"
          mb={7}
          label="Power off machines that run"
          checked={powerOff}
          onChange={() => setPowerOff(!powerOff)}
        />
        <Action
          disabled={name.trim() === ''}
          run={() =>
            call('snapshot.create', { ...of, name: name.trim(), powerOff }).then(() => setName(''))
          }
        >
          Create
        </Action>
      </Group>
      <Rows
        head={['Name', 'Phase', 'Made', 'Holds', 'Size', '']}
        rows={rows}
        none={error ?? 'This fleet has no snapshot.'}
      />
    </Stack>
  );
}
