/**
 * Machines that insert the same CD share one copy of it. Each has a claim on the copy: an empty
 * file whose name is its UUID and then the copy's name. A copy goes with its last claim.
 */
import { once } from 'node:events';
import { posix } from 'node:path';
import { buildXml, type Libvirt, type PoolRef } from '@softmetal/libvirt';

export const SHARED_PREFIX = 'shared-cd-';

/** The new volume is empty, and grows as it is written. */
export const emptyVolumeXml = (name: string): string =>
  buildXml({ volume: { name, capacity: 0, target: { format: { '@type': 'raw' } } } });

export const isShared = (name: string): boolean => name.startsWith(SHARED_PREFIX);

/** For a claim, returns the name of its copy. Any other name stands for itself. */
export const copyOf = (name: string): string =>
  name.slice(Math.max(name.indexOf(SHARED_PREFIX), 0));

export function unclaimedAmong(names: string[]): string[] {
  const claimed = new Set(names.filter((name) => !isShared(name)).map(copyOf));
  return names.filter((name) => isShared(name) && !claimed.has(name));
}

export class SharedImages {
  /** Keyed by the image's `versionOf`. `path` resolves with undefined if the download has failed. */
  readonly #copies = new Map<string, { name: string; path: Promise<string | undefined> }>();

  constructor(
    private readonly libvirt: Libvirt,
    private readonly usePool: <T>(work: (pool: PoolRef) => Promise<T>) => Promise<T>,
  ) {}

  has(version: string): boolean {
    return this.#copies.has(version);
  }

  /** Runs `copy` to make the file. The claim comes first, so that the file is never removed as unclaimed. */
  add(version: string, uuid: string, name: string, copy: () => Promise<string>): Promise<string> {
    const claim = emptyVolumeXml(`${uuid}-${name}`);
    const done = this.usePool((pool) => this.libvirt.volumes.createXml(pool, claim)).then(copy);
    const path = done.catch(() => {
      this.forget([name]);
      return undefined;
    });
    this.#copies.set(version, { name, path });
    return done;
  }

  /** Waits for the copy, and claims it. Returns undefined if the machine has to make its own. */
  async claim(version: string, uuid: string, signal: AbortSignal): Promise<string | undefined> {
    signal.throwIfAborted();
    const aborted = once(signal, 'abort').then(() => undefined);
    const path = await Promise.race([this.#copies.get(version)?.path, aborted]);
    signal.throwIfAborted();
    if (path === undefined) return undefined;
    const name = posix.basename(path);
    const { volumes } = this.libvirt;
    return this.usePool(async (pool) => {
      const copy = await volumes.lookupByName(pool, name);
      // Only `getInfo` makes libvirt look at the file, which somebody may have deleted.
      const exists = copy && (await volumes.getInfo(copy).catch(() => undefined));
      // An older claim of this machine's may be about to be removed.
      if (!exists || (await volumes.lookupByName(pool, `${uuid}-${name}`))) {
        this.forget([name]);
        return undefined;
      }
      await volumes.createXml(pool, emptyVolumeXml(`${uuid}-${name}`));
      return path;
    });
  }

  forget(names: string[]): void {
    for (const [version, { name }] of this.#copies)
      if (names.includes(name)) this.#copies.delete(version);
  }
}
