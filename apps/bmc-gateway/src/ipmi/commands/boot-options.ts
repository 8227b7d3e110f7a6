/**
 * Set and Get System Boot Options (sections 28.12 and 28.13). Option 5, the boot flags, holds the
 * override (table 28-14).
 */
import { NO_OVERRIDE, type BootDevice, type BootOverride, type Firmware } from '../../bmc';
import { Completion, NetFn } from '../message';
import { Privilege } from '../sessions';
import { command } from './command';
import { NO_SUCH_PARAMETER, setInProgress, setParameter, type Parameter } from './parameters';

const VALID = 0x80;
const PERSISTENT = 0x40;
const EFI = 0x20;

/** A device that has several selectors reads back as the first of them. */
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
  // IPMI has no selector for HTTP boot, so it reads as a network boot.
  [0x04, 'http'],
];

function encodeBootFlags({ device, lasts }: BootOverride, mode: Firmware['mode']): number[] {
  const validity = { disabled: 0, once: VALID, continuous: VALID | PERSISTENT }[lasts];
  const selector = SELECTORS.find(([, named]) => named === device)?.[0] ?? 0;
  return [validity | (mode === 'uefi' ? EFI : 0), validity && selector, 0, 0, 0];
}

/**
 * Returns undefined if the flags ask for something that no machine can do. A clear EFI bit changes
 * nothing, because clients send it when their user names no firmware, and a UEFI machine must stay
 * UEFI.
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

const PARAMETER_VERSION = 0x01;

/**
 * Each bit stops an event from clearing the override. Here only a boot clears it, so all bits read
 * as set.
 */
const validBitClearing: Parameter = { get: () => [0x1f], set: () => Completion.ok };

const bootInfoAcknowledge: Parameter = {
  get: ({ registers }) => [0, registers.bootInfoAcknowledged],
  set(value, { registers }) {
    const mask = value.readUInt8(0);
    registers.bootInfoAcknowledged =
      (registers.bootInfoAcknowledged & ~mask) | (value.readUInt8(1) & mask);
    return Completion.ok;
  },
};

const bootFlags: Parameter = {
  get: ({ bmc }) => encodeBootFlags(bmc.boot, bmc.firmware.mode),
  async set(value, { bmc }) {
    const change = decodeBootFlags(value);
    if (!change) return Completion.invalidField;
    await bmc.configure(change);
    return Completion.ok;
  },
};

const PARAMETERS = new Map([
  [0, setInProgress('boot')],
  [3, validBitClearing],
  [4, bootInfoAcknowledge],
  [5, bootFlags],
]);

const setBootOptions = command(NetFn.chassis, 0x08, Privilege.operator, {
  minBytes: 1,
  // The top bit would lock the parameter, which is not supported either.
  run: (data, context) => setParameter(PARAMETERS, data, context),
});

const getBootOptions = command(NetFn.chassis, 0x09, Privilege.operator, {
  minBytes: 3,
  run(data, context) {
    const selector = data.readUInt8(0) & 0x7f;
    const value = PARAMETERS.get(selector)?.get(context);
    return value ? [Completion.ok, PARAMETER_VERSION, selector, ...value] : [NO_SUCH_PARAMETER];
  },
});

export const bootOptionCommands = [setBootOptions, getBootOptions];
