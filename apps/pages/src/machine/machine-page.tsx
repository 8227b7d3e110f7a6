import { Alert, SimpleGrid, Stack } from '@mantine/core';
import { lazy } from 'react';
import {
  type CloudEvent,
  displayName,
  type FleetRef,
  keyOf,
  type MachineView,
  type Unplaced,
} from '@softmetal/contracts';
import { call, request, sleep, useLoaded } from '../cluster/api';
import { useCluster } from '../cluster/cluster';
import { PowerActions, refOf, Wipe } from '../machines/machine-actions';
import {
  Heading,
  Missing,
  Panel,
  paths,
  Quiet,
  Rows,
  State,
  timeOf,
  To,
  Views,
} from '../parts/layout';
import { Faults } from './faults';
import { Summary } from './summary';
import { TraceTable, useTrace } from './trace';

const SerialConsole = lazy(() => import('./serial-console'));
const Screen = lazy(() => import('./screen'));

function WhyUnplaced({ unplaced }: { unplaced: Unplaced }) {
  const { host } = useCluster();
  const { data, error } = useLoaded(
    (signal) => call('machine.describe', refOf(unplaced), signal),
    [unplaced, host],
  );
  const fleet = { namespace: unplaced.namespace, name: unplaced.fleet };
  return (
    <>
      <Heading title={displayName(unplaced)} badges={<State is="Unplaced" />}>
        <To href={`${paths.fleet(fleet)}/edit`}>Edit the fleet {displayName(fleet)}</To>
      </Heading>
      <Alert color="orange" mb="md">
        {unplaced.message}
      </Alert>
      <Panel title="Why each host does not take it">
        <Rows
          head={['Host', 'Cell', 'Reason', 'Message']}
          none={error ?? (data ? 'There is no host.' : 'Loading…')}
          rows={(data?.obstacles ?? []).map((each) => [
            <To href={paths.host(each.host)}>{each.host}</To>,
            each.cell,
            each.reason,
            each.message,
          ])}
        />
      </Panel>
    </>
  );
}

function Events({ machine }: { machine: MachineView }) {
  const query = new URLSearchParams({ ...refOf(machine), limit: '20' }).toString();
  const { data, error } = useLoaded(
    // The scheduler stores an event just after the change that it tells of.
    async (signal) => {
      await sleep(300);
      return request<{ items: CloudEvent[] }>(`/events?${query}`, { signal });
    },
    [machine.phase, machine.power],
  );
  const rows = (data?.items ?? []).toReversed().map(({ time, type, data: about }) => {
    const { power, message } = about as { power?: string; message?: string };
    return [timeOf(time), type.replace('dev.softmetal.', ''), power ?? message];
  });
  return (
    <Panel title="Events">
      <Rows rows={rows} none={error ?? (data ? 'None are recent.' : 'Loading…')} />
    </Panel>
  );
}

function PlacedMachine({ machine, tab }: { machine: MachineView; tab?: string }) {
  const trace = useTrace(refOf(machine));
  const badges = [
    machine.phase,
    machine.power,
    machine.simulated && 'Simulated',
    machine.faults && 'Fault',
  ];
  const views = {
    Summary: (
      <Stack>
        <Summary machine={machine} lastChange={trace.lastChange} />
        <SimpleGrid cols={{ base: 1, md: 2 }}>
          <Faults machine={machine} />
          <Events machine={machine} />
        </SimpleGrid>
      </Stack>
    ),
    Console: <SerialConsole machine={refOf(machine)} />,
    Screen: machine.simulated ? (
      <Quiet>A simulated machine has no screen.</Quiet>
    ) : (
      <Screen machine={refOf(machine)} isOn={machine.power === 'On'} />
    ),
    Trace: <TraceTable trace={trace} />,
  };
  return (
    <>
      <Heading
        title={displayName(machine)}
        badges={badges.map((is, index) => (
          <State key={index} is={is} />
        ))}
      >
        <PowerActions machines={[machine]} />
        <Wipe machines={[machine]} />
      </Heading>
      {(machine.message ?? machine.operation?.error) && (
        <Alert color={machine.phase === 'Failed' ? 'red' : 'orange'} mb="md">
          {machine.message ?? machine.operation?.error}
        </Alert>
      )}
      <Views base={paths.machine(machine)} tab={tab} views={views} />
    </>
  );
}

export function MachinePage({ tab, ...ref }: FleetRef & { tab?: string }) {
  const cluster = useCluster();
  const machine = [...cluster.machine.values()].find(
    ({ name, namespace }) => name === ref.name && namespace === ref.namespace,
  );
  const unplaced = cluster.unplaced.get(keyOf(ref));
  if (machine) return <PlacedMachine key={machine.uuid} machine={machine} tab={tab} />;
  return unplaced ? (
    <WhyUnplaced unplaced={unplaced} />
  ) : (
    <Missing>There is no machine {displayName(ref)}.</Missing>
  );
}
