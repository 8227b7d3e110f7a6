/** How BIOS attributes change what a guest sees, and which changes a machine accepts. */
import { type BiosAttributes, effectiveBios } from './bios';
import { UnsupportedError } from './errors';
import type { Machine } from './machine';

/** Switching threads off removes each core's siblings. Switching them on pairs the defined cores. */
export function topologyUnder(
  { LogicalProc }: BiosAttributes,
  defined: Machine['topology'],
): Machine['topology'] {
  if (LogicalProc === 'Disabled') return { ...defined, threads: 1 };
  const canPair = defined.threads === 1 && defined.cores % 2 === 0;
  return canPair ? { ...defined, cores: defined.cores / 2, threads: 2 } : defined;
}

/** Returns the machine as its guest sees it with these attributes. */
export function machineUnder(bios: BiosAttributes, machine: Machine): Machine {
  const topology = topologyUnder(bios, machine.topology);
  const { sockets, cores, threads } = topology;
  const vcpus = Math.min(machine.vcpus, sockets * cores * threads);
  return { ...machine, serial: bios.SerialNumber, topology, vcpus };
}

export function mergeBios(
  machine: Machine,
  set: Partial<BiosAttributes>,
  change: Partial<BiosAttributes>,
): Partial<BiosAttributes> {
  const { name, topology } = machine;
  const unknown = Object.keys(change).find((attribute) => !(attribute in machine.bios));
  if (unknown) throw new UnsupportedError(`${name} has no BIOS attribute ${unknown}`);
  const merged = { ...set, ...change };
  const bios = effectiveBios(machine.bios, merged);
  if (change.LogicalProc && change.LogicalProc !== machine.bios.LogicalProc) {
    if (!machine.canChangeThreads) {
      throw new UnsupportedError(`the definition of ${name} depends on the numbers of its vCPUs`);
    }
    if (topologyUnder(bios, topology) === topology) {
      throw new UnsupportedError(`threads come in pairs, and ${name} has an odd number of cores`);
    }
  }
  if (change.SecureBoot !== 'Enabled') return merged;
  if (bios.BootMode === 'Legacy') {
    throw new UnsupportedError(`Secure Boot needs UEFI, and ${name} is set to legacy boot`);
  }
  requireSecureBoot(machine);
  return merged;
}

export function requireSecureBoot({ name, canSecureBoot }: Machine): void {
  if (!canSecureBoot)
    throw new UnsupportedError(`Secure Boot needs the q35 chipset, which ${name} lacks`);
}
