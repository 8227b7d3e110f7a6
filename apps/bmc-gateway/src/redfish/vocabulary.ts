/** Redfish's words for the model's. What is advertised and what is accepted both come from here. */
import type { BootDevice, BootOverride, Machine, PowerAction } from '../bmc';

export const RESET_TYPES = new Map<string, PowerAction>([
  ['On', 'on'],
  ['ForceOn', 'on'],
  ['ForceOff', 'forceOff'],
  ['GracefulShutdown', 'gracefulShutdown'],
  ['ForceRestart', 'forceRestart'],
  ['GracefulRestart', 'gracefulRestart'],
  ['PowerCycle', 'cycle'],
]);

export const OVERRIDE_SPANS = new Map<string, BootOverride['lasts']>([
  ['Disabled', 'disabled'],
  ['Once', 'once'],
  ['Continuous', 'continuous'],
]);

const TARGETS: Record<BootDevice, string> = { network: 'Pxe', disk: 'Hdd' };

export const targetName = (device: BootDevice | null): string =>
  device ? TARGETS[device] : 'None';

export function targetsOf({ bootDevices }: Machine): Map<string, BootDevice | null> {
  return new Map([null, ...bootDevices].map((device) => [targetName(device), device]));
}

export const spanName = (lasts: BootOverride['lasts']): string | undefined =>
  [...OVERRIDE_SPANS].find(([, span]) => span === lasts)?.[0];

export const modeOf = ({ firmware }: Machine): string => (firmware === 'uefi' ? 'UEFI' : 'Legacy');
