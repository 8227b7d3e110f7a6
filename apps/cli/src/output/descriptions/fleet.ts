import { displayName, type FleetView, type MachineView } from '@softmetal/contracts';
import { machineColumns } from '../columns';
import { table } from '../table';
import { facts, paragraphs } from './layout';

export function fleetText({ metadata, spec, status }: FleetView, machines: MachineView[]): string {
  const networks = table(spec.networks, [
    { title: 'NETWORK', value: ({ name }) => name },
    { title: 'MODE', value: ({ mode }) => mode },
    { title: 'SUBNET', value: ({ subnet }) => subnet },
    { title: 'UPLINK', value: ({ uplink }) => uplink, optional: true },
  ]);
  const sets = table(spec.machineSets, [
    { title: 'SET', value: ({ name }) => name },
    {
      title: 'COUNT',
      value: ({ replicas = 1, perHost }) =>
        perHost === undefined ? replicas : `${perHost} per host`,
    },
    { title: 'VCPUS', value: ({ vcpus, cpuPolicy }) => `${vcpus} ${cpuPolicy}` },
    { title: 'MEMORY', value: ({ memory }) => memory },
    { title: 'DISKS', value: ({ disks }) => disks.map(({ size }) => size).join() },
    { title: 'FIRMWARE', value: ({ firmware }) => firmware },
  ]);
  return paragraphs(
    facts({
      Fleet: displayName(metadata),
      Phase: status.phase,
      Message: status.message,
      Machines: `${status.ready} Ready, ${status.placed} placed, ${status.desired} wanted`,
      Generation: status.generation,
    }),
    spec.networks.length > 0 && networks,
    sets,
    machines.length > 0 && table(machines, machineColumns),
  );
}
