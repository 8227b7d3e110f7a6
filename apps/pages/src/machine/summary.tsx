import { Button, Code, Group, NativeSelect, SimpleGrid, Stack, TextInput } from '@mantine/core';
import { useState } from 'react';
import {
  type ApiInput,
  type BmcSettings,
  displayName,
  formatCpuList,
  ipsOf,
  type MachineView,
  MiB,
  urlHost,
} from '@softmetal/contracts';
import { call, useLoaded } from '../cluster/api';
import { useSession } from '../cluster/session';
import { labelsOf } from '../hosts/hosts-page';
import { refOf } from '../machines/machine-actions';
import { Action, attempt } from '../parts/actions';
import { Copy, Panel, paths, Quiet, Rows, sizeOf, State, To } from '../parts/layout';

const SLOTS = [
  ['cd', 'CD'],
  ['usb', 'USB'],
] as const;

type Change = Omit<ApiInput<'machine.configure'>, 'name'>;

function Bmc({ machine }: { machine: MachineView }) {
  const { readOnly } = useSession();
  const [isShown, setShown] = useState(false);
  const { data: login } = useLoaded(
    (signal) => (readOnly ? undefined : call('machine.credentials', refOf(machine), signal)),
    [machine, readOnly],
  );
  const { redfish, ipmi } = machine.bmc ?? {};
  const facts = Object.entries({
    Redfish: redfish,
    IPMI: ipmi && `${urlHost(ipmi.host)}:${ipmi.port}`,
    User: login?.username,
    Password: login?.password,
  });
  const rows = facts.flatMap(([name, value]) => {
    if (value === undefined) return [];
    const shown = name === 'Password' && !isShown ? '••••••••' : value;
    return [[name, <Code className="wrapping">{shown}</Code>, <Copy value={value} what={name} />]];
  });
  const toggle = (
    <Button size="compact-xs" variant="subtle" onClick={() => setShown(!isShown)}>
      {isShown ? 'Hide password' : 'Show password'}
    </Button>
  );
  return (
    <Panel title="BMC" aside={login && toggle}>
      <Rows rows={rows} none="Its host has not made it yet." />
    </Panel>
  );
}

function Medium(props: {
  title: string;
  url: string | undefined;
  change: (url: string | null) => Promise<unknown>;
}) {
  const { title, url, change } = props;
  const [typed, setTyped] = useState('');
  const { readOnly } = useSession();
  return (
    <Group gap="xs" align="end" wrap="nowrap">
      <TextInput
        size="xs"
        flex={1}
        label={`${title} image`}
        placeholder="http://…"
        readOnly={readOnly || url !== undefined}
        value={url ?? typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      <Action
        w={72}
        disabled={url === undefined && typed.trim() === ''}
        aria-label={`${url ? 'Eject' : 'Insert'} ${title}`}
        run={() => change(url ? null : typed.trim())}
      >
        {url ? 'Eject' : 'Insert'}
      </Action>
    </Group>
  );
}

function BootAndMedia({
  settings,
  change,
}: {
  settings: BmcSettings;
  change: (wanted: Change) => Promise<unknown>;
}) {
  const { readOnly } = useSession();
  const { boot, bootDevices, media } = settings;
  const choices = [
    { label: 'Its own boot order', boot: { device: null, lasts: 'disabled' } as const },
    ...bootDevices.flatMap((device) => [
      { label: `${device}, next boot only`, boot: { device, lasts: 'once' } as const },
      { label: `${device}, always`, boot: { device, lasts: 'continuous' } as const },
    ]),
  ];
  const current = choices.find(
    (each) => each.boot.device === boot.device && each.boot.lasts === boot.lasts,
  );
  return (
    <Stack gap="xs">
      <NativeSelect
        size="xs"
        label="Boot from"
        disabled={readOnly}
        data={choices.map(({ label }) => label)}
        value={(current ?? choices[0])?.label}
        onChange={({ target }) => {
          const wanted = choices[target.selectedIndex]?.boot;
          void attempt(() => change({ boot: wanted }));
        }}
      />
      {SLOTS.map(([slot, title]) => (
        <Medium
          key={slot}
          title={title}
          url={media[slot]?.url}
          change={(url) => change({ medium: { slot, url } })}
        />
      ))}
    </Stack>
  );
}

/** `lastChange` rises when the trace shows a change, and the settings are then loaded again. */
export function Summary({ machine, lastChange }: { machine: MachineView; lastChange: number }) {
  const ref = refOf(machine);
  const [changes, setChanges] = useState(0);
  const { data: settings, error } = useLoaded(
    (signal) => call('machine.settings', ref, signal),
    [machine, lastChange, changes],
  );
  const change = (wanted: Change) =>
    call('machine.configure', { ...wanted, ...ref }).finally(() => setChanges((n) => n + 1));
  const fleet = { namespace: machine.namespace, name: machine.fleet };
  const nics = machine.interfaces.map((nic) => {
    const isDown = machine.linksDown?.includes(nic.name) ?? false;
    const run = () =>
      call('machine.link', { ...ref, interface: nic.name, state: isDown ? 'up' : 'down' });
    const cable = (
      <Group gap="xs" wrap="nowrap">
        <Action size="compact-xs" run={run}>
          {isDown ? 'Plug in' : 'Unplug'}
        </Action>
        <State is={isDown && 'Link down'} />
      </Group>
    );
    return [nic.name, nic.network, nic.mac, ipsOf(nic).join(', '), cable];
  });
  return (
    <SimpleGrid cols={{ base: 1, md: 2 }}>
      <Bmc machine={machine} />
      <Panel title="Boot and media">
        {settings ? (
          <BootAndMedia settings={settings} change={change} />
        ) : (
          <Quiet>{error ?? 'Loading…'}</Quiet>
        )}
      </Panel>
      <Panel title="Placement">
        <Rows
          rows={[
            [
              'Fleet',
              <>
                <To href={paths.fleet(fleet)}>{displayName(fleet)}</To>, set {machine.set}
              </>,
            ],
            [
              'Host',
              <>
                <To href={paths.host(machine.host)}>{machine.host}</To>, cell {machine.cell}
              </>,
            ],
            ['CPUs', formatCpuList(machine.cpus)],
            ['Memory', sizeOf(machine.memoryMiB)],
            ['VFs', machine.vfs.join(', ')],
            ['Labels', labelsOf(machine).join(', ')],
            ['UUID', machine.uuid],
          ].filter(([, value]) => value)}
        />
      </Panel>
      <Panel title="Disks and NICs">
        <Stack gap="xs">
          <Rows
            head={['Disk', 'Bus', 'Size', 'Serial']}
            none={settings && 'It has no disk.'}
            rows={(settings?.drives ?? []).map(({ id, bus, bytes, serial }) => [
              id,
              bus,
              bytes && sizeOf(bytes / MiB),
              serial,
            ])}
          />
          <Rows head={['NIC', 'Network', 'MAC', 'IP', 'Cable']} rows={nics} none="It has no NIC." />
        </Stack>
      </Panel>
    </SimpleGrid>
  );
}
