/** Boot option 5, the five bytes that hold the override (table 28-14). */
import { type BootDevice, type BootOverride, type Firmware, NO_OVERRIDE } from '../../bmc';

const VALID = 0x80;
const PERSISTENT = 0x40;
const EFI = 0x20;

/** A device reads back as the first that names it. */
const SELECTORS: readonly (readonly [number, BootDevice | null])[] = [
  [0x00, null],
  [0x04, 'network'],
  [0x08, 'disk'],
  [0x14, 'cd'],
  [0x18, 'setup'],
  [0x3c, 'usb'],
  // "Remotely connected" removable medium and CD, which is what virtual media are.
  [0x1c, 'usb'],
  [0x20, 'cd'],
  // IPMI has no word for it, and it is a boot from the network.
  [0x04, 'http'],
];

export function encodeBootFlags({ device, lasts }: BootOverride, mode: Firmware['mode']): number[] {
  const validity = { disabled: 0, once: VALID, continuous: VALID | PERSISTENT }[lasts];
  const selector = SELECTORS.find(([, named]) => named === device)?.[0] ?? 0;
  return [validity | (mode === 'uefi' ? EFI : 0), validity && selector, 0, 0, 0];
}

/**
 * Undefined if the flags ask for what no machine can do. A clear EFI bit asks for nothing: it is
 * what clients send when their user names no firmware, and a UEFI machine must not lose its own.
 */
export function decodeBootFlags(
  flags: Buffer,
): { boot: BootOverride; firmware?: { mode: 'uefi' } } | undefined {
  const first = flags.readUInt8(0);
  if (!(first & VALID)) return { boot: NO_OVERRIDE };
  const device = SELECTORS.find(([selector]) => selector === flags[1])?.[1];
  if (device === undefined || flags.subarray(2).some((byte) => byte !== 0)) return undefined;
  // FreeIPMI writes one field at a time, so "persistent" can come before its device.
  const lasts = first & PERSISTENT ? 'continuous' : device ? 'once' : 'disabled';
  return { boot: { device, lasts }, ...(first & EFI ? { firmware: { mode: 'uefi' } } : {}) };
}
