import { existsSync } from 'node:fs';
import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import { execa } from 'execa';
import {
  buildXml,
  ErrorCode,
  isLibvirtError,
  Libvirt,
  LibvirtUnavailableError,
  parseXml,
  readMachineMark,
  type DomainEvent,
} from '@softmetal/libvirt';
import type { StopCause } from '../bmc/chassis';
import { UnavailableError } from '../bmc/errors';
import type { DomainControl, Machine } from '../bmc/machine';
import type { MachineFiles } from '../bmc/media';
import { MachineSource, type Definition } from '../machines/source';
import { Settings } from '../settings';
import { readMachine } from './hardware';
import { HostFiles } from './host-files';
import { LibvirtDomain } from './libvirt-domain';
import { MediaPool } from './media-pool';

const BOOT_MARKER = { name: 'softmetal-boot', target: { path: '/run/libvirt/softmetal-boot' } };

/** Finds machines among libvirt's domains, and translates libvirt's events. */
@Injectable()
export class LibvirtSource extends MachineSource implements OnApplicationShutdown {
  private readonly libvirt: Libvirt;
  private readonly pools = new Map<string, MediaPool>();
  /** The UUIDs of guests whose QEMU was told to end by a signal from the host. */
  private readonly signalled = new Set<string>();

  constructor(private readonly settings: Settings) {
    super();
    const logger = new Logger('Discovery');
    this.libvirt = new Libvirt(settings.libvirtUri, { allowSsh: settings.standalone })
      .on('domainLifecycle', (event) => this.onLifecycle(event))
      .on('domainReboot', ({ uuid }) => this.emit('rebooted', uuid))
      .on('networkLifecycle', () => this.emit('networkChanged'))
      .on('connected', () => {
        logger.log('connected to libvirt');
        this.emit('connectionChanged');
      })
      .on('disconnected', (error) => {
        logger.warn(error.message);
        this.emit('connectionChanged');
      });
  }

  get connected(): boolean {
    return this.libvirt.connected;
  }

  async list(): Promise<string[]> {
    const domains = await this.libvirt.domains.list({ persistent: true }).catch(rethrow);
    return domains.map(({ uuid }) => uuid);
  }

  /** A guest that runs on after its definition has gone does not count as a machine. */
  async describe(uuid: string): Promise<Definition | undefined> {
    const { domains } = this.libvirt;
    const ref = { uuid, name: uuid };
    try {
      const domain = parseXml(await domains.getXml(ref, { inactive: true }));
      if (!(await domains.isPersistent(ref))) return undefined;
      return { machine: readMachine(domain), mark: readMachineMark(domain) };
    } catch (error) {
      return isLibvirtError(error, ErrorCode.noDomain) ? undefined : rethrow(error);
    }
  }

  open(machine: Machine, mediaDir: string): { domain: DomainControl; files: MachineFiles } {
    const files = this.filesOf(machine.uuid, mediaDir);
    return { domain: new LibvirtDomain(this.libvirt, machine, files), files };
  }

  hasVolume(uuid: string, mediaDir: string, path: string): Promise<boolean> {
    return this.filesOf(uuid, mediaDir).hasVolume(path);
  }

  async removeFiles(uuid: string, mediaDir: string, volumes: string[] = []): Promise<void> {
    const files = this.filesOf(uuid, mediaDir);
    for (const path of volumes) await files.removeVolume(path);
    await files.removeAll().catch(rethrow);
  }

  /**
   * The ID is the random UUID of an empty, transient pool. That pool lives in libvirt's run directory,
   * so it outlasts the daemon and the gateway's container, but not a reboot.
   */
  async hostBoot(): Promise<string> {
    const { pools } = this.libvirt;
    const xml = buildXml({ pool: { '@type': 'dir', ...BOOT_MARKER } });
    const found = await pools.lookupByName(BOOT_MARKER.name).catch(rethrow);
    return (found ?? (await pools.createXml(xml, { build: true }).catch(rethrow))).uuid;
  }

  onApplicationShutdown(): void {
    this.libvirt.close();
  }

  private filesOf(uuid: string, mediaDir: string): HostFiles {
    const pool = this.pools.get(mediaDir) ?? new MediaPool(this.libvirt, mediaDir);
    this.pools.set(mediaDir, pool);
    return new HostFiles(uuid, this.libvirt, pool, this.settings.media);
  }

  private onLifecycle({ domain: { uuid }, type, detail }: DomainEvent): void {
    this.emit('stateChanged', uuid);
    if (type === 'started') this.emit('started', uuid);
    if (type === 'shutdown' && detail === 'host') this.signalled.add(uuid);
    if (type === 'stopped')
      this.emit('stopped', uuid, causeOf(detail, { signalled: this.signalled.delete(uuid) }));
    if (type === 'defined' || type === 'undefined') this.emit('changed', uuid);
  }
}

/** Only the operator sees these errors, so they keep the message that names libvirt's socket. */
function rethrow(cause: unknown): never {
  throw cause instanceof LibvirtUnavailableError
    ? new UnavailableError(cause.message, { cause })
    : cause;
}

async function causeOf(
  detail: DomainEvent['detail'],
  { signalled }: { signalled: boolean },
): Promise<StopCause> {
  if (detail !== 'destroyed' && (detail !== 'shutdown' || signalled)) return 'lost';
  if (await hostIsStopping()) return 'lost';
  return detail === 'shutdown' ? 'shutdown' : 'killed';
}

/** Only systemd knows this, so a gateway that does not run under it always gets false. */
async function hostIsStopping(): Promise<boolean> {
  if (!existsSync('/run/systemd/system')) return false;
  const { stdout } = await execa('systemctl', ['is-system-running'], {
    reject: false,
    timeout: 2000,
  });
  return stdout === 'stopping';
}
