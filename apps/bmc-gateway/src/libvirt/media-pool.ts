import { constants, open } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Writable } from 'node:stream';
import pLimit from 'p-limit';
import { MiB } from '@softmetal/contracts';
import {
  buildXml,
  LibvirtError,
  LibvirtUnavailableError,
  mediaPoolNameOf,
  parseXml,
  readDomain,
  type DomainRef,
  type Libvirt,
  type PoolRef,
  type VolumeRef,
} from '@softmetal/libvirt';
import { UnavailableError } from '../bmc/errors';
import { emptyVolumeXml, isShared, SharedImages, unclaimedAmong } from './shared-images';

/**
 * The folder of the gateway's files, reached through libvirt: the gateway may not share its file
 * system or its user. The pool is transient and made on demand, so that only the files last.
 */
export class MediaPool {
  readonly folder: string;
  readonly shared: SharedImages;
  readonly #name: string;
  /** libvirt refuses to refresh a pool while a volume is being made. */
  readonly #serialize = pLimit(1);

  constructor(
    private readonly libvirt: Libvirt,
    folder: string,
  ) {
    this.folder = posix.resolve(folder);
    this.#name = mediaPoolNameOf(folder);
    this.shared = new SharedImages(libvirt, (work) => this.use(work));
  }

  /** Creates the folder, and returns the path of a file that libvirt will make there. */
  pathFor(name: string): Promise<string> {
    return this.use(() => Promise.resolve(posix.join(this.folder, name)));
  }

  create(name: string): Promise<VolumeRef> {
    return this.use((pool) => this.libvirt.volumes.createXml(pool, emptyVolumeXml(name)));
  }

  /** Also removes the shared copies that nobody claims any more. */
  remove(unwanted: (name: string) => boolean): Promise<void> {
    const { pools, volumes } = this.libvirt;
    return this.use(async (pool) => {
      await pools.refresh(pool);
      const all = await pools.listVolumes(pool);
      const kept = all.filter(({ name }) => isShared(name) || !unwanted(name));
      const unclaimed = unclaimedAmong(kept.map(({ name }) => name));
      this.shared.forget(unclaimed);
      for (const volume of all) {
        if (!kept.includes(volume) || unclaimed.includes(volume.name)) await volumes.delete(volume);
      }
    });
  }

  use<T>(use: (pool: PoolRef) => Promise<T>): Promise<T> {
    const { pools } = this.libvirt;
    const xml = buildXml({
      pool: { '@type': 'dir', name: this.#name, target: { path: this.folder } },
    });
    return this.#serialize(async () =>
      use((await pools.lookupByName(this.#name)) ?? (await pools.createXml(xml, { build: true }))),
    );
  }
}

/**
 * Opens a volume that libvirt has just made as a local file, or returns undefined if we cannot see
 * or write it. Its name is random, so a file of that name is that volume.
 */
export async function localFile(path: string): Promise<Writable | undefined> {
  const file = await open(path, constants.O_WRONLY | constants.O_NOFOLLOW).catch(() => undefined);
  // What arrives during one write is gathered into the next.
  return file?.createWriteStream({ highWaterMark: 2 * MiB });
}

/**
 * The names of the files that a domain's guest, its snapshots and its saved memory have in a drive.
 * libvirt can neither revert to a snapshot nor restore saved memory if one of them is missing.
 */
export async function imagesInUse({ domains }: Libvirt, uuid: string): Promise<Set<string>> {
  const domain = await domains.lookupByUuid(uuid);
  if (!domain) return new Set();
  // The guest comes first, so that one which is saved meanwhile is seen in either place.
  const documents = [
    await domains.getXml(domain),
    ...(await savedXml(domains, domain)),
    ...(await domains.getSnapshotXmls(domain)).flatMap(
      (xml) => parseXml(xml).child('domain') ?? [],
    ),
  ];
  const disks = documents.flatMap((document) => readDomain(document).disks);
  return new Set(disks.flatMap(({ file }) => (file === undefined ? [] : posix.basename(file))));
}

async function savedXml(domains: Libvirt['domains'], domain: DomainRef): Promise<string[]> {
  if (!(await domains.hasManagedSave(domain))) return [];
  try {
    return [await domains.getManagedSaveXml(domain)];
  } catch (error) {
    // A save that was cut short cannot be read, and libvirt never restores it.
    if (error instanceof LibvirtError) return [];
    throw error;
  }
}

/** Turns an outage of libvirt into an UnavailableError, whose message any client may see. */
export async function orUnavailable<T>(work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (cause) {
    if (!(cause instanceof LibvirtUnavailableError)) throw cause;
    throw new UnavailableError('libvirt cannot be reached', { cause });
  }
}
