import { Alert } from '@mantine/core';
import { useMemo } from 'react';
import { displayName } from '@softmetal/contracts';
import { useCluster } from '../cluster/cluster';
import { count } from '../parts/actions';
import { Heading, paths, To } from '../parts/layout';
import { MachineTable } from './machine-table';

export function MachinesPage() {
  const { machine, unplaced } = useCluster();
  const machines = useMemo(() => [...machine.values()], [machine]);
  const [first] = unplaced.values();
  return (
    <>
      <Heading title="Machines" />
      {first && (
        <Alert color="orange" mb="md">
          No host takes {count(unplaced.size, 'machine')}, such as{' '}
          <To href={paths.machine(first)}>{displayName(first)}</To>.
        </Alert>
      )}
      <MachineTable machines={machines} />
    </>
  );
}
