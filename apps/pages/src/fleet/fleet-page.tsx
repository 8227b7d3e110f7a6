import { Alert, Progress, Stack } from '@mantine/core';
import { useMemo } from 'react';
import { useLocation } from 'wouter';
import { displayName, type FleetRef, keyOf } from '@softmetal/contracts';
import { call } from '../cluster/api';
import { useCluster } from '../cluster/cluster';
import { MachineTable } from '../machines/machine-table';
import { Action, count, namesOf } from '../parts/actions';
import { Heading, Missing, Panel, paths, Quiet, Rows, State, To, Views } from '../parts/layout';
import { Editor } from './editor';
import { Snapshots } from './snapshots';

const MAX_UNPLACED = 10;

function StoredFleet({ fleetRef: ref, tab }: { fleetRef: FleetRef; tab?: string }) {
  const cluster = useCluster();
  const [, navigate] = useLocation();
  const isOwn = ({ namespace, fleet }: { namespace: string; fleet: string }) =>
    namespace === ref.namespace && fleet === ref.name;
  const machines = useMemo(() => [...cluster.machine.values()].filter(isOwn), [cluster.machine]);
  const unplaced = [...cluster.unplaced.values()].filter(isOwn);
  const fleet = cluster.fleet.get(keyOf(ref));
  if (!fleet) return <Missing>There is no fleet {displayName(ref)}.</Missing>;

  const { phase, ready, desired, message, owner } = fleet.status;
  const loss = {
    action: `Delete the fleet ${displayName(ref)}`,
    text: `This removes its snapshots and ${count(machines.length, 'machine')}, disks and all: ${namesOf(machines)}. It cannot be undone.`,
  };
  const views = {
    Machines: (
      <Stack>
        {unplaced.length > 0 && (
          <Panel title={`No host takes ${count(unplaced.length, 'machine')}`}>
            <Rows
              rows={unplaced
                .slice(0, MAX_UNPLACED)
                .map((each) => [<To href={paths.machine(each)}>{each.name}</To>, each.message])}
            />
          </Panel>
        )}
        <div>
          <MachineTable machines={machines} />
        </div>
      </Stack>
    ),
    Edit: <Editor fleet={fleet} />,
    Snapshots: <Snapshots fleet={fleet} machines={machines} />,
  };
  return (
    <>
      <Heading
        title={displayName(ref)}
        badges={[phase, owner && 'Kubernetes'].map((is, index) => (
          <State key={index} is={is} />
        ))}
      >
        {!owner && (
          <Action loss={loss} run={() => call('fleet.delete', ref).then(() => navigate('/'))}>
            Delete
          </Action>
        )}
      </Heading>
      {owner && (
        <Alert mb="md" title="Kubernetes owns this fleet">
          To change or delete it, edit the {owner} resource {keyOf(ref)} with kubectl.
        </Alert>
      )}
      <Stack gap={4} mb="md">
        <Progress
          value={desired === 0 ? 100 : (100 * ready) / desired}
          color={phase === 'Ready' ? 'teal' : undefined}
          aria-label="Machines ready"
        />
        <Quiet>{`${ready} of ${count(desired, 'machine')} ready${message ? `: ${message}` : ''}`}</Quiet>
      </Stack>
      <Views base={paths.fleet(ref)} tab={tab} views={views} />
    </>
  );
}

export default function FleetPage({ fleetRef, tab }: { fleetRef?: FleetRef; tab?: string }) {
  if (fleetRef) return <StoredFleet fleetRef={fleetRef} tab={tab} />;
  return (
    <>
      <Heading title="New fleet" />
      <Editor />
    </>
  );
}
