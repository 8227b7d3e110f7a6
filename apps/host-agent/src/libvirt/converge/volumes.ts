import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Logger } from '@nestjs/common';
import { execa } from 'execa';
import { formatMebibytes, MiB, type CloudInit, type PlacedMachine } from '@softmetal/contracts';
import { parseXml, type Libvirt, type VolumeRef } from '@softmetal/libvirt';
import type { Assignment } from '../../placement/assignments';
import {
  diskXml,
  type MachineVolumes,
  type VolumePlace,
  type WantedDisk,
} from '../definitions/storage';
import type { BaseImages } from '../images/base-images';
import type { Domain } from '../inventory/domains';
import type { MachineEntry } from '../ledger';
import { catchFailure, MachineError, NotReadyError } from './errors';
import type { Storage } from './storage';

const logger = new Logger('volumes');

/** A machine's disks and first-boot files. */
export class Volumes {
  constructor(
    private readonly libvirt: Libvirt,
    private readonly storage: Storage,
    private readonly images: BaseImages,
  ) {}

  async ensureDisks(
    { disks }: MachineVolumes,
    domain: Domain | undefined,
    done: MachineEntry | undefined,
  ): Promise<void> {
    for (const [index, disk] of disks.entries()) {
      const knownBytes = done?.diskBytes[index];
      const attached = domain?.definition.disks.some(({ file }) => file?.endsWith(`/${disk.name}`));
      if (knownBytes === undefined && !attached) {
        const failure = await catchFailure(this.create(disk));
        if (!failure) continue;
        // A disk that waits for a download has not failed, and a later pass makes it.
        if (!(failure instanceof NotReadyError)) failure.disksMade = index;
        throw failure;
      }
      const replacement = domain?.definition.disks.find(
        ({ target }) => target === disk.target,
      )?.file;
      if (!attached && replacement !== undefined) {
        // An external snapshot replaces the file. Going back to ours would lose all that was
        // written since.
        const remedy = 'merge it back with "virsh blockcommit --active --pivot", or undo the edit';
        throw new MachineError(
          'DiskReplaced',
          `its disk ${disk.target} is now ${replacement}: ${remedy}`,
        );
      }
      // The disk may hold data, so a blank one must not replace it if it has vanished.
      const volume = (await this.storage.listing(disk.folder)).get(disk.name);
      if (!volume) {
        const remedy = 'restore the file, or remove the machine and add it again';
        throw new MachineError('DiskMissing', `its disk ${disk.path} has vanished: ${remedy}`);
      }
      if (knownBytes !== disk.capacityBytes) await this.grow(disk, volume, domain);
    }
  }

  /**
   * Returns `volumes` with the first-boot files that exist. They are written only for a new
   * machine, because a guest in use would configure itself again if one appeared later.
   */
  async ensureSeeds(
    { machine, shape }: Assignment,
    volumes: MachineVolumes,
    { isNew }: { isNew: boolean },
  ): Promise<MachineVolumes> {
    const ensure = async (
      place: VolumePlace | undefined,
      content: () => Promise<Buffer> | Buffer,
    ): Promise<VolumePlace | undefined> => {
      if (!place) return undefined;
      // An existing file may be left from an interrupted write, so it is replaced.
      if (isNew) await this.storage.write(place.folder, place.name, await content());
      return (await this.storage.find(place.folder, place.name)) && place;
    };
    const { ignition = '', ignitionVolume, cloudInit = {} } = shape;
    return {
      ...volumes,
      ignition: await ensure(volumes.ignition, () =>
        ignitionVolume === undefined
          ? Buffer.from(ignition)
          : this.images.readIgnition(ignitionVolume),
      ),
      cloudInit: await ensure(volumes.cloudInit, () => noCloudImage(cloudInit, machine)),
    };
  }

  async create(disk: WantedDisk): Promise<void> {
    const { volumes } = this.libvirt;
    const existing = await this.storage.find(disk.folder, disk.name);
    if (existing) {
      if (!(await this.isUnfinished(disk, existing))) return this.grow(disk, existing, undefined);
      await volumes.delete(existing);
    }
    const base = disk.image && (await this.images.find(disk.image, this.storage));
    const baseMiB = Math.ceil((base?.capacityBytes ?? 0) / MiB);
    const capacityBytes = disk.capacityBytes || Math.max(baseMiB, 1) * MiB;
    if (baseMiB * MiB > capacityBytes) {
      const needed = formatMebibytes(baseMiB);
      const size = formatMebibytes(disk.capacityBytes / MiB);
      throw new MachineError(
        'ImageUnusable',
        `its image needs a disk of ${needed}, and the disk has ${size}`,
      );
    }
    const pool = await this.storage.pool(disk.folder);
    await volumes.createXml(pool, diskXml({ ...disk, capacityBytes }, base), {
      preallocate: !disk.sparse,
    });
  }

  /** qemu-img writes a header, then the disk's size, and the name of its base image last. */
  private async isUnfinished(disk: WantedDisk, volume: VolumeRef): Promise<boolean> {
    const { volumes } = this.libvirt;
    const { capacityBytes, allocationBytes } = await volumes.getInfo(volume);
    if (capacityBytes < MiB) return true;
    // A clone that was flattened has no base either, but it holds data.
    if (!disk.image || allocationBytes >= MiB) return false;
    return !parseXml(await volumes.getXml(volume))
      .child('backingStore')
      ?.child('path');
  }

  /** Never shrinks a disk, whatever the placement says. */
  private async grow(
    disk: WantedDisk,
    volume: VolumeRef,
    domain: Domain | undefined,
  ): Promise<void> {
    const { volumes, domains } = this.libvirt;
    if ((await volumes.getInfo(volume)).capacityBytes >= disk.capacityBytes) return;
    const isOpen = domain?.running?.disks.some(({ file }) => file === disk.path);
    if (domain && isOpen) await domains.resizeDisk(domain.ref, disk.path, disk.capacityBytes);
    else await volumes.resize(volume, disk.capacityBytes);
    logger.log(`grew ${disk.name}`);
  }
}

/** cloud-init's NoCloud source: any file system with the label cidata. */
async function noCloudImage(documents: CloudInit, { uuid, name }: PlacedMachine): Promise<Buffer> {
  const files = {
    'user-data': documents.userData ?? '',
    'meta-data':
      documents.metaData ?? JSON.stringify({ 'instance-id': uuid, 'local-hostname': name }),
    ...(documents.networkConfig !== undefined && { 'network-config': documents.networkConfig }),
  };
  const folder = await mkdtemp(join(tmpdir(), 'softmetal-seed-'));
  try {
    for (const [file, text] of Object.entries(files)) await writeFile(join(folder, file), text);
    const options = ['-as', 'mkisofs', '-quiet', '-volid', 'cidata', '-joliet', '-rock'];
    await execa('xorriso', [...options, '-output', 'seed.iso', ...Object.keys(files)], {
      cwd: folder,
    });
    return await readFile(join(folder, 'seed.iso'));
  } finally {
    await rm(folder, { recursive: true });
  }
}
