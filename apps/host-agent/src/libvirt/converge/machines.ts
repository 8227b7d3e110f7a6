import { Logger } from '@nestjs/common';
import { formatCpuList, type MachineSecrets } from '@softmetal/contracts';
import { ErrorCode, isLibvirtError, type DomainRef, type Libvirt } from '@softmetal/libvirt';
import type { Assignment } from '../../placement/assignments';
import { domainDefinition, domainRefOf, type Platform } from '../definitions/domain';
import { volumesOf } from '../definitions/storage';
import type { Domain, DomainCache } from '../inventory/domains';
import type { Ledger } from '../ledger';
import { removeBmcAddress } from '../wiring/machine-links';
import { MachineError, NotReadyError } from './errors';
import type { Storage } from './storage';
import type { Volumes } from './volumes';

const logger = new Logger('machines');

const ignoreCode = (code: number) => (error: unknown) => {
  if (!isLibvirtError(error, code)) throw error;
};

/**
 * Defines and removes domains. Each step checks the state first, so the next pass finishes an
 * interrupted one.
 */
export class Machines {
  /**
   * Validation against libvirt's schema costs more than the define, so only the first domain of
   * each shape is validated.
   */
  private readonly validated = new Set<Assignment['shape']>();

  constructor(
    private readonly parts: {
      libvirt: Libvirt;
      cache: DomainCache;
      ledger: Ledger;
      storage: Storage;
      volumes: Volumes;
      platform: Platform;
      poolDir: string;
      secretsOf: (assignment: Assignment) => MachineSecrets | undefined;
    },
  ) {}

  /** Makes the volumes before the domain, so that a domain which exists has had all its disks. */
  async ensure(
    assignment: Assignment,
    domain: Domain | undefined,
    { tested }: { tested: boolean },
  ): Promise<{ commissioned: boolean }> {
    const { libvirt, cache, ledger, platform } = this.parts;
    const { uuid, name } = assignment.machine;
    const vncPassword = this.parts.secretsOf(assignment)?.vncPassword;
    if (vncPassword === undefined)
      throw new NotReadyError('AwaitingSecrets', 'the scheduler has not sent its password yet');
    const done = ledger.machines.get(uuid);
    const { poolDir } = done ?? this.parts;
    if (domain) await this.restoreName(assignment, domain);
    const found = domain?.persistent ? domain.definition : undefined;
    // The mark is used if the ledger is lost, or is older than the definition.
    const ledgerIsCurrent = done !== undefined && done.printed === found?.digest;
    const marked = !ledgerIsCurrent && domain?.definition.mark?.commissioned;
    const commissioned = [tested, done?.commissioned, marked].includes(true);

    const planned = volumesOf(assignment, poolDir);
    await this.parts.volumes.ensureDisks(planned, domain, done);
    const volumes = await this.parts.volumes.ensureSeeds(assignment, planned, {
      isNew: !domain && !done,
    });

    // `commissioned` in the mark keeps a second self-test from power-cycling a machine that is in use.
    // If the test never changes the power, it is set from the start, which saves a define.
    const { shape } = assignment;
    const isNeverSwitched = shape.selfTest === 'none' && shape.power === 'off';
    const wanted = domainDefinition(assignment, platform, {
      volumes,
      vncPassword,
      commissioned: commissioned || isNeverSwitched,
    });
    let printed = found?.mark?.revision === wanted.revision ? found.digest : undefined;
    if (printed === undefined || printed !== done?.printed) {
      const validate = !this.validated.has(shape);
      const ref = await libvirt.domains.define(wanted.xml(), { validate });
      this.validated.add(shape);
      cache.invalidate(uuid);
      printed = (await cache.describe(ref, 'definition')).digest;
      logger.log(`${domain ? 'updated' : 'defined'} ${name}`);
    }
    await this.ensureAutostart(assignment);
    const diskBytes = volumes.disks.map(({ capacityBytes }) => capacityBytes);
    ledger.machines.set(uuid, { diskBytes, poolDir, commissioned, printed });
    return { commissioned };
  }

  /**
   * Moves a running guest on shared CPUs, after CPUs of its cell have been dedicated or given back.
   */
  async repin({ fleet, machine }: Assignment, { ref, running }: Domain): Promise<void> {
    const cpus = fleet.sharedCpus[machine.cell];
    if (!running?.floats || !cpus || formatCpuList(cpus) === formatCpuList(running.pinnedCpus))
      return;
    // The guest may have stopped since the pass read it.
    await this.parts.libvirt.domains
      .confine(ref, running.vcpus, cpus)
      .catch(ignoreCode(ErrorCode.operationInvalid));
    this.parts.cache.invalidate(ref.uuid);
    logger.log(`moved ${machine.name} to the CPUs ${formatCpuList(cpus)}`);
  }

  async remove(assignment: Assignment): Promise<void> {
    const { libvirt, ledger, storage } = this.parts;
    const { uuid, name } = assignment.machine;
    const { poolDir } = ledger.machines.get(uuid) ?? this.parts;
    // The gateway may start the guest again between any two steps, until it is undefined.
    for (let domain; (domain = await libvirt.domains.lookupByUuid(uuid));) {
      await this.removeDomain(domain).catch(ignoreCode(ErrorCode.noDomain));
      logger.log(`removed ${name}`);
    }
    const { prefix, disks } = volumesOf(assignment, poolDir);
    for (const folder of new Set([poolDir, ...disks.map((disk) => disk.folder)])) {
      await storage.removeAll(folder, prefix);
    }
    await removeBmcAddress(uuid, ledger);
    ledger.machines.delete(uuid);
  }

  private async ensureAutostart(assignment: Assignment): Promise<void> {
    const { autostart } = assignment.shape;
    if (autostart === undefined) return;
    const { domains } = this.parts.libvirt;
    const ref = domainRefOf(assignment);
    if ((await domains.getAutostart(ref)) !== autostart) await domains.setAutostart(ref, autostart);
  }

  private async restoreName(assignment: Assignment, { ref, running }: Domain): Promise<void> {
    const { name } = domainRefOf(assignment);
    if (ref.name === name) return;
    if (running)
      throw new MachineError('Renamed', `its domain is now called ${ref.name}: power it off`);
    await this.parts.libvirt.domains.rename(ref, name);
  }

  private async removeDomain(domain: DomainRef): Promise<void> {
    const { domains } = this.parts.libvirt;
    // libvirt removes NVRAM only with a definition, so a guest that has lost its own gets one.
    if (!(await domains.isPersistent(domain))) await domains.define(await domains.getXml(domain));
    await domains.destroy(domain).catch(ignoreCode(ErrorCode.operationInvalid));
    await domains.undefine(domain, {
      nvram: true,
      managedSave: true,
      snapshotMetadata: true,
      checkpointMetadata: true,
    });
  }
}
