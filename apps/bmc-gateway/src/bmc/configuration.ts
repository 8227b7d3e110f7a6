/** The rules for a change of boot override and firmware settings. */
import { BIOS_ATTRIBUTES, type BiosAttributes, effectiveBios, mergeBios } from './bios';
import { type BootOverride, mergeOverride, nextBootDevice } from './boot-override';
import { UnsupportedError } from './errors';
import type { Machine } from './machine';
import type { BmcState } from './state';

export type Configuration = Pick<BmcState, 'boot' | 'bios' | 'hasFiles'>;

export interface Change {
  boot: Partial<BootOverride>;
  bios: Partial<BiosAttributes>;
}

export function configured(machine: Machine, now: Configuration, change: Change): Configuration {
  const { name, bootDevices } = machine;
  if (change.boot.device && !bootDevices.includes(change.boot.device)) {
    throw new UnsupportedError(`${name} has no ${change.boot.device} device to boot from`);
  }
  const boot = mergeOverride(now.boot, change.boot);
  const bios = mergeBios(machine, now.bios, change.bios);
  const { BootMode, SecureBoot } = effectiveBios(machine.bios, bios);
  if (nextBootDevice(boot) === 'http' && BootMode === 'Legacy') {
    throw new UnsupportedError(`HTTP boot needs UEFI, and ${name} is set to legacy boot`);
  }
  // Firmware other than the definition's keeps its variables in a file of ours.
  const other = BootMode !== machine.bios.BootMode || SecureBoot !== machine.bios.SecureBoot;
  return { boot, bios, hasFiles: now.hasFiles || other };
}

/** For the log. Empty if nothing has changed. */
export function describe(machine: Machine, before: Configuration, after: Configuration): string {
  const override = ({ boot }: Configuration) =>
    nextBootDevice(boot)
      ? `Boot override: ${boot.device ?? ''}, ${boot.lasts}`
      : 'No boot override';
  const settings = (configuration: Configuration) => {
    const bios = effectiveBios(machine.bios, configuration.bios);
    return [
      override(configuration),
      ...BIOS_ATTRIBUTES.map(({ name }) => `${name}: ${bios[name]}`),
    ];
  };
  const old = settings(before);
  return settings(after)
    .filter((setting) => !old.includes(setting))
    .join('; ');
}
