/** Checks and carries out changes of the boot override and the firmware settings. */
import { splitCredentials } from '../media/image-url';
import { changedBios, effectiveBios, type BiosAttributes } from './bios';
import { mergeBios } from './bios-rules';
import { mergeOverride, nextBootDevice, type BootOverride } from './boot-override';
import type { Chassis } from './chassis';
import type { BmcContext } from './context';
import { UnsupportedError } from './errors';
import type { Machine } from './machine';
import type { Image } from './media';
import { withImage, type MediaBay } from './media-bay';
import type { BmcState } from './state';

export type Configuration = Pick<BmcState, 'boot' | 'bios' | 'hasFiles'>;

export interface Change {
  boot: Partial<BootOverride>;
  bios: Partial<BiosAttributes>;
}

function applyChange(machine: Machine, now: Configuration, change: Change): Configuration {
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

const override = ({ boot }: Configuration): string =>
  nextBootDevice(boot) ? `Boot override: ${boot.device ?? ''}, ${boot.lasts}` : 'No boot override';

/** Describes a change for the log. The text is empty if nothing has changed. */
function describe(machine: Machine, before: Configuration, after: Configuration): string {
  const biosOf = ({ bios }: Configuration) => effectiveBios(machine.bios, bios);
  return [
    ...(override(before) === override(after) ? [] : [override(after)]),
    ...Object.entries(changedBios(biosOf(before), biosOf(after))).map((pair) => pair.join(': ')),
  ].join('; ');
}

/** OVMF cannot be given an HTTP boot URI from outside, so a change that sets one fetches its image. */
export class Configurator {
  constructor(
    private readonly context: BmcContext,
    private readonly bay: MediaBay,
    private readonly chassis: Chassis,
  ) {}

  async change({ boot, bios }: Change): Promise<void> {
    if (!boot.httpUri) return this.context.serialize(() => this.#apply({ boot, bios }));

    const { machine, state } = this.context;
    const change = { boot: { ...boot, httpUri: splitCredentials(boot.httpUri).url }, bios };
    // A change that will be refused is not worth a download.
    const next = applyChange(machine, state, change).boot;
    // Clients send back the URI that they read along with other changes.
    const echoed = nextBootDevice(next) !== 'http' && next.httpUri === state.boot.httpUri;
    if (echoed) return this.context.serialize(() => this.#apply(change));
    // Only an identical request may share the download.
    const request = { url: boot.httpUri, change };
    await this.bay.fetch('http', request, (image) => this.#apply(change, image));
  }

  async #apply(change: Change, fetched?: Image): Promise<void> {
    const { machine, state } = this.context;
    const next = applyChange(machine, state, change);
    const old = state.images.http;
    const http = next.boot.httpUri ? (fetched ?? old) : undefined;
    const message = describe(machine, state, next);
    await this.context.save(
      { ...next, images: withImage(state.images, 'http', http) },
      message ? { kind: 'boot', device: next.boot.device ?? undefined, message } : undefined,
    );
    if (override(state) !== override(next)) await this.chassis.prepareReboot();
    if (old && old !== http) await this.bay.discard(old);
  }
}
