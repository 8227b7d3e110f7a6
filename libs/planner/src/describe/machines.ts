import {
  cpusOf,
  mebibytes,
  shapeOf,
  type Placement,
  type PlannedMachine,
} from '@softmetal/contracts';

/** `tombstone` is present only on a machine that is being removed. */
export type DescribedMachine = PlannedMachine & { tombstone?: number };

export function describeMachines({ host, fleets }: Placement): DescribedMachine[] {
  return fleets.flatMap((fleet) =>
    fleet.machines.map((machine) => ({
      name: machine.name,
      namespace: fleet.namespace,
      uuid: machine.uuid,
      fleet: fleet.name,
      set: machine.set,
      host,
      cell: machine.cell,
      cpus: cpusOf(fleet, machine),
      memoryMiB: mebibytes(shapeOf(fleet, machine).memory),
      vfs: machine.interfaces.flatMap(({ vfs = [] }) => vfs),
      interfaces: machine.interfaces.map(({ vfs, ...nic }) => nic),
      ...(machine.tombstone !== undefined && { tombstone: machine.tombstone }),
    })),
  );
}
