import type { BootOverride, Machine, Power } from '../bmc';
import { modeOf, OVERRIDE_SPANS, RESET_TYPES, spanName, targetName, targetsOf } from './vocabulary';

const ROOT = '/redfish/v1/';
const SYSTEMS = `${ROOT}Systems`;

const systemPath = ({ uuid }: Machine): string => `${SYSTEMS}/${uuid}`;

export const VERSIONS = { v1: ROOT };

export const SERVICE_ROOT = {
  '@odata.id': ROOT,
  '@odata.type': '#ServiceRoot.v1_20_0.ServiceRoot',
  Id: 'RootService',
  Name: 'softmetal',
  RedfishVersion: '1.6.0',
  Vendor: 'softmetal',
  Systems: { '@odata.id': SYSTEMS },
  Links: {},
};

export function systemCollection(machines: readonly Machine[]): object {
  return {
    '@odata.id': SYSTEMS,
    '@odata.type': '#ComputerSystemCollection.ComputerSystemCollection',
    Name: 'Systems',
    'Members@odata.count': machines.length,
    Members: machines.map((machine) => ({ '@odata.id': systemPath(machine) })),
  };
}

export function system(machine: Machine, power: Power, boot: BootOverride): object {
  return {
    '@odata.id': systemPath(machine),
    '@odata.type': '#ComputerSystem.v1_27_0.ComputerSystem',
    Id: machine.uuid,
    Name: machine.name,
    UUID: machine.uuid,
    SystemType: 'Virtual',
    Manufacturer: 'softmetal',
    PowerState: power,
    Status: { State: power === 'On' ? 'Enabled' : 'StandbyOffline', Health: 'OK' },
    ProcessorSummary: { LogicalProcessorCount: machine.vcpus },
    MemorySummary: { TotalSystemMemoryGiB: machine.memoryMiB / 1024 },
    Boot: {
      BootSourceOverrideEnabled: spanName(boot.lasts),
      'BootSourceOverrideEnabled@Redfish.AllowableValues': [...OVERRIDE_SPANS.keys()],
      BootSourceOverrideTarget: targetName(boot.device),
      'BootSourceOverrideTarget@Redfish.AllowableValues': [...targetsOf(machine).keys()],
      BootSourceOverrideMode: modeOf(machine),
      'BootSourceOverrideMode@Redfish.AllowableValues': [modeOf(machine)],
    },
    Actions: {
      '#ComputerSystem.Reset': {
        target: `${systemPath(machine)}/Actions/ComputerSystem.Reset`,
        'ResetType@Redfish.AllowableValues': [...RESET_TYPES.keys()],
      },
    },
  };
}
