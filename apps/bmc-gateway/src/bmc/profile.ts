/** A BMC's profile in the form that the model and the codecs read. */
import { type BmcProfile, millisecondsOf } from '@softmetal/contracts';
import { QUIRK_NAMES, type QuirkName, type Vendor, VENDORS } from '@softmetal/quirks';

export interface Profile {
  vendor: Vendor | undefined;
  /** The vendor's and the user's, in the order in which they apply. */
  quirks: readonly QuirkName[];
  powerOnMs: number;
  powerOffMs: number;
  resetMs: number;
}

export function profileOf({
  vendor: name = 'generic',
  quirks = [],
  ...times
}: BmcProfile): Profile {
  const vendor = VENDORS[name];
  return {
    vendor,
    quirks: QUIRK_NAMES.filter((quirk) => quirks.includes(quirk) || vendor?.quirks.includes(quirk)),
    powerOnMs: millisecondsOf(times.powerOnDelay ?? '0'),
    powerOffMs: millisecondsOf(times.powerOffDelay ?? '0'),
    resetMs: millisecondsOf(times.resetTime ?? '0'),
  };
}

export const GENERIC = profileOf({});
