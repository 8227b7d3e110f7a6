import { Alert, Stack } from '@mantine/core';
import { call } from '../cluster/api';
import { machinesOn, useCluster } from '../cluster/cluster';
import { MachineTable } from '../machines/machine-table';
import { Action, count, namesOf } from '../parts/actions';
import { Heading, Missing, Panel, Rows } from '../parts/layout';
import { HostStates, labelsOf } from './hosts-page';
import { NumaMap } from './numa-map';

export function HostPage({ name }: { name: string }) {
  const cluster = useCluster();
  const host = cluster.host.get(name);
  if (!host) return <Missing>There is no host {name}.</Missing>;
  const machines = machinesOn(name, cluster.machine);
  const loss = {
    action: `Retire ${name}`,
    text: `Its ${count(machines.length, 'machine')} will be made anew on other hosts, with empty disks: ${namesOf(machines)}`,
  };
  return (
    <>
      <Heading title={name} badges={<HostStates host={host} />}>
        <Action run={() => call('host.cordon', { name, cordoned: !host.cordoned })}>
          {host.cordoned ? 'Uncordon' : 'Cordon'}
        </Action>
        {host.phase === 'Silent' && (
          <Action loss={loss} run={() => call('host.retire', { name })}>
            Retire
          </Action>
        )}
      </Heading>
      <Stack>
        {host.unavailable && (
          <Alert color="red" title="It takes no new machine">
            {host.unavailable}
          </Alert>
        )}
        <Panel title="NUMA map">
          <NumaMap host={host} />
        </Panel>
        <Panel title="Machines">
          <MachineTable machines={machines} />
        </Panel>
        <Panel title="Facts and checks">
          <Rows
            rows={[
              ['address', '', host.address],
              ['labels', '', labelsOf(host).join(', ')],
              ...host.checks.map((check) => [
                check.name,
                check.result,
                [check.detail, check.remedy].filter(Boolean).join(': '),
              ]),
            ]}
          />
        </Panel>
      </Stack>
    </>
  );
}
