/** Processors, memory and NICs, as the guest has them. */
import type { Bmc } from '../../bmc';
import { partsOfMachine, type Route } from '../http/route';
import { ENABLED, resource, type Resource } from '../schemas';
import { CHASSIS, SYSTEM } from './paths';

function processors({ startedMachine }: Bmc, path: string): Resource[] {
  const { sockets, cores, threads } = startedMachine.topology;
  return Array.from({ length: sockets }, (_, socket) =>
    resource('Processor', `${path}/CPU${socket}`, `Processor ${socket}`, {
      Socket: `CPU ${socket}`,
      ProcessorType: 'CPU',
      ProcessorArchitecture: 'x86',
      InstructionSet: 'x86-64',
      TotalCores: cores,
      TotalThreads: cores * threads,
      Status: ENABLED,
    }),
  );
}

function memory({ machine }: Bmc, path: string): Resource[] {
  const properties = { MemoryType: 'DRAM', CapacityMiB: Math.floor(machine.memoryMiB) };
  return [resource('Memory', `${path}/DIMM0`, 'Main memory', { ...properties, Status: ENABLED })];
}

/** Ironic counts a NIC only if it is enabled and healthy, so that holds while power is off too. */
function nics({ machine, links }: Bmc, path: string, { byMac = false } = {}): Resource[] {
  return machine.nics.map((nic, index) =>
    resource(
      'EthernetInterface',
      `${path}/${byMac ? nic.mac : `NIC${index}`}`,
      `Network interface ${index}`,
      {
        MACAddress: nic.mac,
        PermanentMACAddress: nic.mac,
        MTUSize: nic.mtu,
        InterfaceEnabled: true,
        LinkStatus: links.isUp(nic) ? 'LinkUp' : 'LinkDown',
        Status: ENABLED,
      },
    ),
  );
}

function adapters({ machine, updater }: Bmc, path: string): Resource[] {
  return machine.nics.map(({ mac, model }, index) =>
    resource('NetworkAdapter', `${path}/NIC${index}`, `Network adapter ${index}`, {
      Model: model ?? null,
      SerialNumber: mac.replaceAll(':', ''),
      Controllers: [{ FirmwarePackageVersion: updater.versions.nic }],
      Status: ENABLED,
    }),
  );
}

export const hardwareRoutes: Route[] = [
  ...partsOfMachine('NetworkAdapter', `${CHASSIS}/NetworkAdapters`, adapters),
  ...partsOfMachine('Processor', `${SYSTEM}/Processors`, processors),
  ...partsOfMachine('Memory', `${SYSTEM}/Memory`, memory),
  ...partsOfMachine('EthernetInterface', `${SYSTEM}/EthernetInterfaces`, nics, (bmc, path) =>
    nics(bmc, path, { byMac: true }),
  ),
];
