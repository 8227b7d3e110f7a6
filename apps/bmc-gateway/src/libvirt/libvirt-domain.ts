import { once } from 'node:events';
import { connect } from 'node:net';
import { posix } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import {
  buildXml,
  editXml,
  ErrorCode,
  isLibvirtError,
  LibvirtError,
  parseXml,
  readDomain,
  readMachineMark,
  readNetworkMark,
  type DomainRef,
  type Libvirt,
  type XmlElement,
} from '@softmetal/libvirt';
import {
  ConflictError,
  UnavailableError,
  UnsupportedError,
  type DomainControl,
  type Power,
  type StartSettings,
} from '../bmc';
import type { AttachedImage, MediaSlot } from '../bmc/media';
import { driveOf, isCdDrive, isEmpty, load, usbDrive } from './drives';
import { readMachine } from './hardware';
import { isDiscOf, type HostFiles } from './host-files';
import { orUnavailable } from './media-pool';
import { adaptToLibvirt, macOf, otherFirmware, overlay, setLink, settingsOf } from './overlay';
import { hasResetSince, leaveMark, setRebootOrder } from './reboot-order';

const logger = new Logger('Bmc');

const KEY_CODES = { Esc: 1, F2: 60 };

type Domains = Libvirt['domains'];

const hardwareOf = (definition: string) => readMachineMark(definition)?.hardware;

const fileOf = (drive: XmlElement | undefined) => drive?.child('source')?.attribute('file');

/** Controls a domain, but never defines it. Only the agent defines domains. */
export class LibvirtDomain implements DomainControl {
  constructor(
    private readonly libvirt: Libvirt,
    private readonly ref: DomainRef,
    private readonly files: Pick<HostFiles, 'nvramPath'>,
  ) {}

  power(): Promise<Power> {
    return this.call(async (domains) =>
      (await domains.getState(this.ref)) === 'shut-off' ? 'Off' : 'On',
    );
  }

  start(settings: StartSettings, { paused }: { paused: boolean }): Promise<void> {
    return this.call(async (domains) => {
      const definition = await domains.getXml(this.ref, { inactive: true, secure: true });
      const asDefined = Object.keys(settings.bios).length === 0 && !settings.keys;
      const firmware = asDefined ? undefined : otherFirmware(parseXml(definition), settings);
      const nvram =
        firmware?.mode === 'uefi' ? await this.files.nvramPath(firmware, settings.keys) : undefined;
      const version = await this.libvirt.host.getVersion();
      const xml = adaptToLibvirt(overlay(definition, settings, nvram), version);
      // Saved memory goes only once the start has succeeded, and before the guest can write to a disk.
      const isSaved = await domains.hasManagedSave(this.ref);
      await startAcrossNetworkRestarts(this.libvirt, definition, () =>
        domains.createXml(xml, { paused: paused || isSaved }),
      );
      // If the domain was undefined since we read it, it would live on as a guest that nobody owns.
      if (!(await domains.isPersistent(this.ref))) {
        await this.destroy();
        throw this.removed();
      }
      // If the domain was resized since we read it, the guest would run on CPUs that the agent
      // counts as free.
      const now = await domains.getXml(this.ref, { inactive: true, secure: true });
      if (now !== definition && hardwareOf(now) !== hardwareOf(definition)) {
        await this.destroy();
        await this.start(settings, { paused });
      } else if (isSaved && !paused) await this.resume();
    });
  }

  resume(): Promise<void> {
    return this.call(async (domains) => {
      const isSaved = await domains.hasManagedSave(this.ref);
      if ((await domains.getState(this.ref)) !== 'paused') return;
      if (isSaved) await this.discardSavedMemory();
      await domains.resume(this.ref);
    });
  }

  discardStaleMemory(): Promise<void> {
    return this.call(async (domains) => {
      // In this order, a save that ends between the two calls is not taken for a stale one.
      if (!(await domains.hasManagedSave(this.ref))) return;
      if ((await domains.getState(this.ref)) === 'running') await this.discardSavedMemory();
    });
  }

  destroy(): Promise<void> {
    return this.unlessOff((domains) => domains.destroy(this.ref));
  }

  askShutdown(): Promise<void> {
    return this.unlessOff((domains) => domains.shutdown(this.ref));
  }

  askReboot(): Promise<void> {
    return this.call((domains) => domains.reboot(this.ref));
  }

  injectNmi(): Promise<void> {
    return this.call((domains) => domains.injectNmi(this.ref));
  }

  pressKey(key: keyof typeof KEY_CODES): Promise<void> {
    return this.unlessOff((domains) => domains.sendKey(this.ref, [KEY_CODES[key]]));
  }

  sendBreak(): Promise<void> {
    return this.unlessOff(async (domains) => {
      const serial = parseXml(await domains.getXml(this.ref))
        .child('devices')
        ?.child('serial');
      const id = `char${serial?.child('alias')?.attribute('name') ?? 'serial0'}`;
      await domains.askQemu(this.ref, 'chardev-send-break', { id });
    });
  }

  setRebootOrder(settings: StartSettings): Promise<void> {
    return this.unlessOff(async (domains) => {
      const definition = await domains.getXml(this.ref, { inactive: true });
      await setRebootOrder(domains, this.ref, overlay(definition, settings));
    });
  }

  leaveMark(): Promise<string | undefined> {
    return this.call((domains) => leaveMark(domains, this.ref));
  }

  hasResetSince(mark: string): Promise<boolean> {
    return this.call((domains) => hasResetSince(domains, this.ref, mark));
  }

  async cpuTime(): Promise<{ usedMs: number; vcpus: number }> {
    const { cpuNs, vcpus } = await this.call((domains) => domains.getInfo(this.ref));
    return { usedMs: cpuNs / 1e6, vcpus };
  }

  openConsole(): Promise<Duplex> {
    return this.call((domains) => domains.openConsole(this.ref));
  }

  async openScreen(): Promise<Duplex> {
    const running = parseXml(await this.call((domains) => domains.getXml(this.ref)));
    const vnc = running
      .child('devices')
      ?.children('graphics')
      .find((each) => each.attribute('type') === 'vnc');
    if (!vnc)
      throw new UnsupportedError('it has no screen: give its set "vnc: true", and start it again');
    const port = Number(vnc.attribute('port'));
    if (!(port > 0)) throw new ConflictError('it is off');
    const socket = connect({ host: vnc.attribute('listen'), port, noDelay: true });
    await once(socket, 'connect');
    return socket;
  }

  startedWith(): Promise<StartSettings | undefined> {
    return this.call(async (domains) => settingsOf(parseXml(await domains.getXml(this.ref))));
  }

  diskCapacities(): Promise<Record<string, number>> {
    return this.call(async (domains) => {
      const definition = parseXml(await domains.getXml(this.ref, { inactive: true }));
      const hidden = (await this.startedWith())?.volumes?.flatMap(({ drives }) => drives) ?? [];
      const capacities: Record<string, number> = {};
      for (const { id } of readMachine(definition).disks) {
        // libvirt cannot find a running guest's NVMe disk in QEMU, and a drive under a RAID volume
        // is not there. So their pool is asked instead.
        const inPool = () => this.volumeInfo(definition, id);
        const asked = hidden.includes(id)
          ? inPool()
          : domains.getBlockInfo(this.ref, id).catch(inPool);
        const info = await asked.catch((error: unknown) => {
          if (!(error instanceof LibvirtError)) throw error;
        });
        if (info) capacities[id] = info.capacityBytes;
      }
      return capacities;
    });
  }

  async changeMedium(slot: MediaSlot, image: AttachedImage | undefined): Promise<void> {
    try {
      await this.unlessOff(async (domains) => {
        const devices = parseXml(await domains.getXml(this.ref)).child('devices');
        if (!devices) return;
        await (slot === 'cd' ? this.changeDisc(devices, image) : this.changeStick(devices, image));
      });
    } catch (cause) {
      if (!(cause instanceof LibvirtError)) throw cause;
      const problem = `${this.ref.name} cannot change this medium while it runs: ${cause.message}`;
      throw new ConflictError(problem, { cause });
    }
  }

  setLink(mac: string, up: boolean): Promise<void> {
    return this.unlessOff(async (domains) => {
      const nics = parseXml(await domains.getXml(this.ref))
        .child('devices')
        ?.children('interface');
      const nic = nics?.find((each) => macOf(each) === mac);
      if (!nic || (nic.child('link')?.attribute('state') !== 'down') === up) return;
      await domains.updateDevice(
        this.ref,
        editXml(nic.toXml(), (copy) => setLink(copy, up)),
      );
    });
  }

  private async volumeInfo(definition: XmlElement, id: string) {
    const { pools, volumes } = this.libvirt;
    const file = readDomain(definition).disks.find(({ target }) => target === id)?.file;
    const pool = file && (await pools.lookupByFolder(posix.dirname(file)));
    const volume = pool && (await volumes.lookupByName(pool, posix.basename(file)));
    return volume ? volumes.getInfo(volume) : undefined;
  }

  private async discardSavedMemory(): Promise<void> {
    const { domains } = this.libvirt;
    try {
      await domains.removeManagedSave(this.ref);
      logger.warn(`${this.ref.name} has booted afresh, so its saved memory was discarded`);
    } catch (error) {
      // A restore removes the file itself, a moment after the guest has begun to run.
      if (await domains.hasManagedSave(this.ref)) throw error;
    }
  }

  /**
   * A guest that somebody else started lacks our drive, so its own drive is used, or one is added
   * on USB.
   */
  private async changeDisc(devices: XmlElement, image: AttachedImage | undefined): Promise<void> {
    const { domains } = this.libvirt;
    const drives = devices.children().filter(isCdDrive);
    const holdsOurs = (drive: XmlElement) => isDiscOf(this.ref.uuid, fileOf(drive) ?? '');
    const loaded = drives.find(holdsOurs);
    if (fileOf(loaded) === image?.path) return;
    const drive = loaded ?? driveOf(drives, 'cd') ?? drives.find(isEmpty) ?? drives[0];
    if (drive) {
      const xml = editXml(drive.toXml(), (copy) => load(copy, image));
      await domains.updateDevice(this.ref, xml, { force: true });
    } else if (image) {
      await domains.attachDevice(this.ref, buildXml({ disk: usbDrive(devices, 'cd', image) }));
    }
  }

  private async changeStick(devices: XmlElement, image: AttachedImage | undefined): Promise<void> {
    const { domains } = this.libvirt;
    const stick = driveOf(devices.children(), 'usb');
    if (fileOf(stick) === image?.path) return;
    if (stick) await domains.detachDevice(this.ref, stick.toXml());
    if (!image) return;
    await domains.attachDevice(this.ref, buildXml({ disk: usbDrive(devices, 'usb', image) }));
  }

  /** Ignores a refusal if the guest has just stopped by itself. */
  private async unlessOff(use: (domains: Domains) => Promise<void>): Promise<void> {
    try {
      await this.call(use);
    } catch (error) {
      const wrongState = isLibvirtError(error, ErrorCode.operationInvalid);
      if (!wrongState || (await this.power()) === 'On') throw error;
    }
  }

  private async call<T>(use: (domains: Domains) => Promise<T>): Promise<T> {
    try {
      return await orUnavailable(use(this.libvirt.domains));
    } catch (error) {
      throw isLibvirtError(error, ErrorCode.noDomain) ? this.removed() : error;
    }
  }

  private removed(): UnavailableError {
    return new UnavailableError(`${this.ref.name} has been removed`);
  }
}

/** The agent restarts a network in less than a second. If it takes this long, it is down or cannot start the network. */
const RESTART_TIMEOUT_MS = 15_000;
const POLL_MS = 100;

/** How many network events each connection has had. */
const eventCounters = new WeakMap<Libvirt, { events: number }>();

function eventCounterOf(libvirt: Libvirt): { events: number } {
  const known = eventCounters.get(libvirt);
  if (known) return known;
  const counter = { events: 0 };
  libvirt.on('networkLifecycle', () => counter.events++);
  eventCounters.set(libvirt, counter);
  return counter;
}

/**
 * The agent applies a network's pending change by restarting it when its last guest has stopped, and
 * a power cycle starts that guest again at the same moment.
 *
 * This calls `start` again if libvirt refused it while a network stopped or started. The error's code
 * cannot tell: it depends on the step at which the start met the missing bridge.
 */
async function startAcrossNetworkRestarts(
  libvirt: Libvirt,
  definition: string,
  start: () => Promise<unknown>,
): Promise<void> {
  const counter = eventCounterOf(libvirt);
  let deadlineMs: number | undefined;
  for (;;) {
    const eventsBefore = counter.events;
    try {
      await start();
      return;
    } catch (cause) {
      if (!(cause instanceof LibvirtError)) throw cause;
      deadlineMs ??= performance.now() + RESTART_TIMEOUT_MS;
      let hasWaited = false;
      for (let name; (name = await stoppedNetworkOf(libvirt, definition)); hasWaited = true) {
        if (performance.now() > deadlineMs) {
          const problem = `the network ${name} is not running, and the host agent has not started it`;
          throw new UnavailableError(problem, { cause });
        }
        await sleep(POLL_MS);
      }
      if (hasWaited) continue;
      if (counter.events === eventsBefore || performance.now() > deadlineMs) throw cause;
    }
  }
}

/** Only a network with an agent's mark counts, because nothing would start any other. */
async function stoppedNetworkOf(
  { networks }: Libvirt,
  definition: string,
): Promise<string | undefined> {
  const { interfaces } = readDomain(definition);
  if (!interfaces.some(({ network, bridge }) => network ?? bridge)) return undefined;
  for (const network of await networks.list()) {
    if (await networks.isActive(network)) continue;
    const xml = parseXml(await networks.getXml(network));
    const bridge = xml.child('bridge')?.attribute('name');
    const isUsed = interfaces.some((nic) => nic.network === network.name || nic.bridge === bridge);
    if (bridge !== undefined && isUsed && readNetworkMark(xml)) return network.name;
  }
  return undefined;
}
