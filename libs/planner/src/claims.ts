import type { Claims, PlacedFleet, PlacedMachine } from '@softmetal/contracts';

/** What a machine is defined with, then all that it may still run with (invariant 4). */
export const claimsOf = (machine: PlacedMachine): Claims[] => [machine, ...(machine.held ?? [])];

export const vfsOf = ({ interfaces }: Claims): string[] =>
  interfaces.flatMap(({ vfs = [] }) => vfs);

/** Whether the machine runs, or may still run, on its fleet's shared CPUs. */
export const floats = (machine: PlacedMachine): boolean =>
  claimsOf(machine).some(({ cpus }) => !cpus);

/** The fleet with these machines, and with only the networks, shapes and pools that they use. */
export function withMachines(fleet: PlacedFleet, machines: PlacedMachine[]): PlacedFleet {
  const claims = machines.flatMap(claimsOf);
  const networks = new Set(claims.flatMap(({ interfaces }) => interfaces.map((i) => i.network)));
  const shapes = new Set(claims.map(({ shape }) => shape));
  const cells = new Set(machines.filter(floats).map(({ cell }) => String(cell)));
  return {
    ...fleet,
    networks: fleet.networks.filter(({ name }) => networks.has(name) || name === fleet.bmcNetwork),
    shapes: pick(fleet.shapes, shapes),
    sharedCpus: pick(fleet.sharedCpus, cells),
    machines,
  };
}

function pick<T>(record: Record<string, T>, keys: ReadonlySet<string>): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => keys.has(key)));
}
