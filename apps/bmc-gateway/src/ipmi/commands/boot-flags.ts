/** Boot option 5, the five bytes that hold the override (table 28-14). */
import {
  type BootDevice,
  type BootOverride,
  type Machine,
  nextBootDevice,
  NO_OVERRIDE,
} from '../../bmc';

const VALID = 0x80;
const PERSISTENT = 0x40;
const EFI = 0x20;

const SELECTORS = new Map<BootDevice | null, number>([
  [null, 0x00],
  ['network', 0x04],
  ['disk', 0x08],
]);

export function encodeBootFlags(boot: BootOverride, firmware: Machine['firmware']): number[] {
  const lasts = { disabled: 0, once: VALID, continuous: VALID | PERSISTENT }[boot.lasts];
  return [
    lasts | (firmware === 'uefi' ? EFI : 0),
    SELECTORS.get(nextBootDevice(boot)) ?? 0,
    0,
    0,
    0,
  ];
}

/**
 * Undefined if the flags ask for what the machine cannot do. A clear EFI bit asks for nothing:
 * it is what clients send when their user names no firmware.
 */
export function decodeBootFlags(
  flags: Buffer,
  firmware: Machine['firmware'],
): BootOverride | undefined {
  const first = flags.readUInt8(0);
  if (!(first & VALID)) return NO_OVERRIDE;
  if (first & EFI && firmware !== 'uefi') return undefined;
  const device = [...SELECTORS].find(([, selector]) => selector === flags[1])?.[0];
  if (device === undefined || flags.subarray(2).some((byte) => byte !== 0)) return undefined;
  if (device === null) return NO_OVERRIDE;
  return { device, lasts: first & PERSISTENT ? 'continuous' : 'once' };
}
