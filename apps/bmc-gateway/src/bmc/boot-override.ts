import * as z from 'zod';
import { BootChoice, BootDevice } from '@softmetal/contracts';

export { BootDevice };

export const BootOverride = BootChoice.extend({
  /**
   * The URI that `http` boots. It is kept after a Once boot, as it is on hardware. In a change,
   * null clears it.
   */
  httpUri: z.string().nullish(),
});
export type BootOverride = z.infer<typeof BootOverride>;

export const NO_OVERRIDE: BootOverride = { device: null, lasts: 'disabled' };

/** The device that the next boot tries first, or null for the machine's own order. */
export function nextBootDevice({ device, lasts }: BootOverride): BootDevice | null {
  return lasts === 'disabled' ? null : device;
}

export function afterBoot(override: BootOverride): BootOverride {
  return override.lasts === 'once' ? { ...override, ...NO_OVERRIDE } : override;
}

/** A device that is given alone switches a disabled override on, and then holds until it is changed. */
export function mergeOverride(current: BootOverride, change: Partial<BootOverride>): BootOverride {
  const switchesOn = change.device && current.lasts === 'disabled';
  return {
    device: change.device === undefined ? current.device : change.device,
    lasts: change.lasts ?? (switchesOn ? 'continuous' : current.lasts),
    httpUri: change.httpUri === undefined ? current.httpUri : (change.httpUri ?? undefined),
  };
}
