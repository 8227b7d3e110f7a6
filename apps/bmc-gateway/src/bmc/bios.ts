/** The firmware's settings. */
import * as z from 'zod';

const Switch = z.enum(['Enabled', 'Disabled']);

/** Only this many NICs get a `NicBoot` attribute. */
const MAX_NICS = 16;

export const nicBootName = (index: number) => `NicBoot${index + 1}` as const;

const NicBoot = z.enum(['NetworkBoot', 'Disabled']);

const nicAttributes: Record<`NicBoot${number}`, z.ZodOptional<typeof NicBoot>> = Object.fromEntries(
  Array.from({ length: MAX_NICS }, (_, index) => [
    nicBootName(index),
    NicBoot.optional().describe(`Whether a network boot tries NIC ${index + 1}.`),
  ]),
);

const stored = (help: string): string => `${help} It is only stored.`;

/** QEMU has nothing to honour these with, but provisioners set them. */
const StoredAttributes = z.object({
  ProcTurboMode: Switch.describe(stored('Whether processors may exceed their base frequency.')),
  ProcCStates: Switch.describe(stored('Whether idle processors save power.')),
  SriovGlobalEnable: Switch.describe(stored('Whether devices may offer virtual functions.')),
  EmbeddedSata: z.enum(['Raid', 'Ahci', 'Ata', 'Off']).describe(stored('The SATA mode.')),
  PowerProfile: z
    .enum(['Balanced', 'Performance', 'PowerSaving'])
    .describe(stored('What power management favours.')),
  PowerOnDelaySeconds: z.int().min(0).max(240).describe(stored('The wait after power returns.')),
});

export const STORED_DEFAULTS: z.infer<typeof StoredAttributes> = {
  ProcTurboMode: 'Enabled',
  ProcCStates: 'Enabled',
  SriovGlobalEnable: 'Disabled',
  EmbeddedSata: 'Raid',
  PowerProfile: 'Balanced',
  PowerOnDelaySeconds: 0,
};

const FixedAttributes = z.object({
  BootMode: z
    .enum(['Uefi', 'Legacy'])
    .describe('Whether the machine boots with UEFI or with a legacy BIOS.'),
  SecureBoot: Switch.describe(
    'Whether UEFI refuses boot programs that its enrolled keys have not signed.',
  ),
  BootMenu: Switch.describe(
    'Whether the firmware waits five seconds for Esc, which opens its menu.',
  ),
  ProcVirtualization: Switch.describe(
    "Whether the processors show the host's virtualisation extensions, if any.",
  ),
  LogicalProc: Switch.describe('Whether each core has more than one thread.'),
  // A field of IPMI's FRU holds 63 characters, and libvirt trims spaces.
  SerialNumber: z
    .string()
    .min(1)
    .max(63)
    .regex(/^[!-~]([ -~]*[!-~])?$/, 'Give printable ASCII with no space at either end')
    .describe('The serial number in SMBIOS.'),
  ...StoredAttributes.shape,
});

export type BiosAttributes = z.infer<typeof FixedAttributes> &
  Partial<Record<`NicBoot${number}`, z.infer<typeof NicBoot>>>;

/** The schema of every attribute that any machine has. */
export const BIOS_ATTRIBUTES = { ...FixedAttributes.shape, ...nicAttributes };

export const BiosChange: z.ZodType<Partial<BiosAttributes>> = z.object(BIOS_ATTRIBUTES).partial();

/** Secure Boot's keys, once they have been reset. Each reset starts from new UEFI variables. */
export const SecureBootKeys = z.object({ enrolled: z.boolean(), resets: z.int() });
export type SecureBootKeys = z.infer<typeof SecureBootKeys>;

/** The two BIOS attributes that both protocols also show as boot settings. */
export interface Firmware {
  mode: 'uefi' | 'bios';
  secureBoot: boolean;
}

export const switchOf = (on: boolean): z.infer<typeof Switch> => (on ? 'Enabled' : 'Disabled');

export function firmwareOf(bios: Pick<BiosAttributes, 'BootMode' | 'SecureBoot'>): Firmware {
  const isUefi = bios.BootMode === 'Uefi';
  return { mode: isUefi ? 'uefi' : 'bios', secureBoot: isUefi && bios.SecureBoot === 'Enabled' };
}

export function attributesOf({ mode, secureBoot }: Partial<Firmware>): Partial<BiosAttributes> {
  return {
    ...(mode && { BootMode: mode === 'uefi' ? 'Uefi' : 'Legacy' }),
    ...(secureBoot !== undefined && { SecureBoot: switchOf(secureBoot) }),
  };
}

/**
 * Returns the definition's attributes, overridden by those that have been set. A legacy BIOS has no
 * Secure Boot.
 */
export function effectiveBios(
  defined: BiosAttributes,
  set: Partial<BiosAttributes>,
): BiosAttributes {
  // A NIC may have been removed since its attribute was set.
  const known = Object.entries(set).filter(([name]) => name in defined);
  const bios: BiosAttributes = { ...defined, ...Object.fromEntries(known) };
  return bios.BootMode === 'Legacy' ? { ...bios, SecureBoot: 'Disabled' } : bios;
}

/** Returns the attributes of `after` whose values differ from those in `before`. */
export function changedBios(
  before: BiosAttributes,
  after: BiosAttributes,
): Partial<BiosAttributes> {
  const old = new Map(Object.entries(before));
  const changed = Object.entries(after).filter(([name, value]) => old.get(name) !== value);
  // Object.fromEntries forgets which value belongs to which name.
  return Object.fromEntries(changed) as Partial<BiosAttributes>;
}
