import { Logger } from '@nestjs/common';
import { type DomainRef, ErrorCode, isLibvirtError, type Libvirt } from '@softmetal/libvirt';
import { domainDefinition, type Platform } from '../definitions/domain';
import { volumesOf } from '../definitions/storage';
import type { Domain, DomainCache } from '../inventory/domains';
import type { Assignment } from '../placement/assignments';
import type { Ledger } from '../placement/ledger';
import type { Storage } from './storage';

const logger = new Logger('machines');

/** Each step looks before it acts, so a pass cut short anywhere is finished by the next. */
export class Machines {
  constructor(
    private readonly parts: {
      libvirt: Libvirt;
      cache: DomainCache;
      ledger: Ledger;
      storage: Storage;
      platform: Platform;
      poolDir: string;
    },
  ) {}

  /** Volumes first, then the domain: a domain that exists has had all its disks. */
  async ensure(
    assignment: Assignment,
    domain: Domain | undefined,
    { tested }: { tested: boolean },
  ): Promise<{ commissioned: boolean }> {
    const { libvirt, cache, ledger, storage, platform, poolDir } = this.parts;
    const { uuid, name } = assignment.machine;
    const done = ledger.get(uuid);
    const commissioned = [tested, done?.commissioned, domain?.mark?.commissioned].includes(true);

    const volumes = volumesOf(assignment, poolDir);
    for (const [index, volume] of volumes.entries()) {
      const attached = domain?.facts.disks.some(({ file }) => file?.endsWith(`/${volume.name}`));
      if (attached === true || index < (done?.disks ?? 0)) await storage.expect(volume);
      else await storage.create(volume);
    }

    const diskPaths = volumes.map(({ path }) => path);
    const wanted = domainDefinition(assignment, platform, { diskPaths, commissioned });
    if (!domain?.persistent || domain.mark?.revision !== wanted.revision) {
      await libvirt.domains.define(wanted.xml(), { validate: true });
      cache.forget(uuid);
      logger.log(`${domain ? 'updated' : 'defined'} ${name}`);
    }
    ledger.set(uuid, { disks: volumes.length, commissioned });
    return { commissioned };
  }

  async remove(assignment: Assignment): Promise<void> {
    const { libvirt, ledger, storage, poolDir } = this.parts;
    const { uuid, name } = assignment.machine;
    // The gateway may start the guest again between any two steps, until it is undefined.
    for (let domain; (domain = await libvirt.domains.lookupByUuid(uuid));) {
      await this.removeDomain(domain).catch((error: unknown) => {
        if (!isLibvirtError(error, ErrorCode.noDomain)) throw error;
      });
      logger.log(`removed ${name}`);
    }
    for (const volume of volumesOf(assignment, poolDir)) await storage.remove(volume);
    ledger.delete(uuid);
  }

  private async removeDomain(domain: DomainRef): Promise<void> {
    const { domains } = this.parts.libvirt;
    // libvirt removes NVRAM only with a definition, so a guest that has lost its own gets one.
    if (!(await domains.isPersistent(domain))) await domains.define(await domains.getXml(domain));
    await domains.destroy(domain).catch((error: unknown) => {
      if (!isLibvirtError(error, ErrorCode.operationInvalid)) throw error;
    });
    await domains.undefine(domain, { nvram: true, managedSave: true, snapshotMetadata: true });
  }
}
