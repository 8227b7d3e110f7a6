/** How a machine's BMC presents itself, and how it misbehaves for as long as the machine exists. */
import * as z from 'zod';
import { QUIRK_NAMES, QUIRKS, VENDOR_NAMES, VENDORS } from '@softmetal/quirks';
import { duration } from './scalars';

const delay = duration('1h');

export const BmcProfile = z
  .strictObject({
    vendor: z
      .enum(VENDOR_NAMES)
      .describe(
        "Sets the BMC's identity, paths and usual quirks, and the guest's SMBIOS. Default: generic.",
      ),
    quirks: z.array(z.enum(QUIRK_NAMES)).describe("Quirks besides the vendor's."),
    powerOnDelay: delay.describe('How long the machine is PoweringOn, such as 20s. Default: 0.'),
    powerOffDelay: delay.describe('How long it is PoweringOff. Default: 0.'),
    resetTime: delay.describe('How long the BMC is away after a reset. Default: 0.'),
  })
  .partial()
  .describe('Makes the BMC [misbehave](../concepts/bad-bmcs.md) as real ones do.');
export type BmcProfile = z.infer<typeof BmcProfile>;

export const QuirkView = z.object({
  name: z.string(),
  seenOn: z.string(),
  behaviour: z.string(),
  source: z.string(),
  handledBy: z.string().optional(),
  /** The vendors that have it without being asked. */
  vendors: z.array(z.string()),
});
export type QuirkView = z.infer<typeof QuirkView>;

export const listQuirks = (): QuirkView[] =>
  QUIRK_NAMES.toSorted().map((name) => {
    const vendors = VENDOR_NAMES.filter((vendor) => VENDORS[vendor]?.quirks.includes(name));
    return QuirkView.parse({ name, ...QUIRKS[name], vendors });
  });
