import { Group, NativeSelect, NumberInput } from '@mantine/core';
import { useState } from 'react';
import { describeFault, FaultTarget, type MachineView } from '@softmetal/contracts';
import { call } from '../cluster/api';
import { ClearFaults, refOf } from '../machines/machine-actions';
import { Action } from '../parts/actions';
import { Panel, Rows, timeOf } from '../parts/layout';

const EFFECTS = new Map<string, object>([
  ['Answer 503', { status: 503 }],
  ['Answer 500', { status: 500 }],
  ['Answer 401', { status: 401 }],
  ['Wait 30 s', { delay: '30s' }],
  ['Never answer', { drop: true }],
  ['Do nothing', { ignore: true }],
]);

export function Faults({ machine }: { machine: MachineView }) {
  const [on, setOn] = useState<FaultTarget>('power');
  const [effect, setEffect] = useState('Answer 503');
  const [times, setTimes] = useState<number | string>('');
  const rule = { on, ...EFFECTS.get(effect), times: times === '' ? undefined : times };
  const rows = (machine.faults ?? []).map((fault) => [
    describeFault(fault),
    [
      fault.times && `${fault.remaining} of ${fault.times} left`,
      fault.rate && `rate ${fault.rate}`,
      fault.until && `until ${timeOf(fault.until)}`,
    ]
      .filter(Boolean)
      .join(', ') || 'until it is cleared',
  ]);
  return (
    <Panel title="Faults" aside={<ClearFaults machines={[machine]} />}>
      <Rows rows={rows} none="The BMC has no fault." />
      <Group gap="xs" mt="sm" align="end">
        <NativeSelect
          size="xs"
          label="Requests"
          data={FaultTarget.options}
          value={on}
          onChange={({ target }) => setOn(FaultTarget.parse(target.value))}
        />
        <NativeSelect
          size="xs"
          label="Effect"
          data={[...EFFECTS.keys()]}
          value={effect}
          onChange={({ target }) => setEffect(target.value)}
        />
        <NumberInput
          size="xs"
          w={90}
          label="Times"
          placeholder="Always"
          min={1}
          allowDecimal={false}
          hideControls
          value={times}
          onChange={setTimes}
        />
        <Action run={() => call('fault.add', { machines: [refOf(machine)], rule })}>
          Add fault
        </Action>
      </Group>
    </Panel>
  );
}
