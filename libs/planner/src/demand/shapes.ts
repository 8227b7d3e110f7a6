import { mebibytes, type HugepageSize, type MachineSet, type Shape } from '@softmetal/contracts';
import { sum } from '../collections';

export function shapeOfSet({ name, replicas, perHost, labels, ...shape }: MachineSet): Shape {
  return shape;
}

/** A machine on hugepages takes no ordinary memory. */
export interface Footprint {
  memoryMiB: number;
  hugepages?: { size: HugepageSize; count: number };
  diskMiB: number;
}

export function footprintOf({ memory, hugepages: size, disks }: Shape): Footprint {
  const memoryMiB = mebibytes(memory);
  const diskMiB = sum(disks, (disk) => mebibytes(disk.size));
  if (!size) return { memoryMiB, diskMiB };
  const count = Math.ceil(memoryMiB / mebibytes(size));
  return { memoryMiB: 0, hugepages: { size, count }, diskMiB };
}
