import type { Duplex } from 'node:stream';
import type { BiosAttributes, SecureBootKeys } from './bios';
import type { BootDevice } from './boot-override';
import type { AttachedImage, ImageSlot, MediaSlot } from './media';
import type { Power } from './power';
import type { Profile } from './profile';
import type { AttachedVolume, MachineDisk } from './raid';

export interface MachineNic {
  mac: string;
  /** Such as virtio. A VF has none. */
  model: string | undefined;
  mtu: number | undefined;
  linkUp: boolean;
  /** Whether it is a real device that the guest is given, such as a VF. */
  isPassedThrough?: boolean;
}

/**
 * What a machine's definition says. It is read when the definition changes, and never for a poll.
 */
export interface Machine {
  uuid: string;
  name: string;
  /** The name within its namespace, if an agent has made the machine. */
  plainName: string | undefined;
  /** These four are as in the guest's SMBIOS. */
  serial: string;
  manufacturer: string;
  product: string;
  biosVersion: string;

  /** The attributes in the definition. `Bmc.bios` has those that are in force. */
  bios: BiosAttributes;
  canSecureBoot: boolean;
  canChangeThreads: boolean;
  vcpus: number;
  /** Cores in each socket, and threads in each core. */
  topology: { sockets: number; cores: number; threads: number };
  memoryMiB: number;
  disks: readonly MachineDisk[];
  nics: readonly MachineNic[];
  bootDevices: readonly BootDevice[];
  /** This is false until the machine has passed its self-test. */
  commissioned: boolean;
  /** The default is a generic BMC that does everything at once. */
  profile?: Profile;
}

/** What a process is started with, and keeps until it ends. */
export interface StartSettings {
  /** With `any` there is no boot order, and the firmware's own boot manager chooses. */
  first: BootDevice | 'any' | null;
  bios: Partial<BiosAttributes>;
  images: Partial<Record<ImageSlot, AttachedImage>>;
  /** Each of these three is left out until a client has changed it. */
  biosVersion?: string;
  keys?: SecureBootKeys;
  volumes?: AttachedVolume[];
  /** These two are left out unless a cable is pulled, or the BMC imitates a vendor. */
  linksDown?: string[];
  identity?: Pick<Machine, 'manufacturer' | 'product'>;
}

/**
 * All that a BMC does to its domain. Each call fails with UnavailableError while the hypervisor
 * cannot be reached.
 */
export interface DomainControl {
  power(): Promise<Power>;
  /**
   * Starts a process. If `paused`, its guest does not run until `resume`. The definition is left
   * alone. Memory that libvirt has saved is discarded before the guest runs.
   */
  start(settings: StartSettings, options: { paused: boolean }): Promise<void>;
  /** Does nothing to a guest that is running. */
  resume(): Promise<void>;
  /** Discards saved memory that a running guest was not restored from, and whose disks it changes. */
  discardStaleMemory(): Promise<void>;
  destroy(): Promise<void>;
  askShutdown(): Promise<void>;
  askReboot(): Promise<void>;
  injectNmi(): Promise<void>;
  pressKey(key: 'Esc' | 'F2'): Promise<void>;
  /** Sends a break on the serial port. */
  sendBreak(): Promise<void>;
  /**
   * Gives the running process the boot order of `settings` from its next reset, so that a reboot needs
   * no gateway. A device that the process lacks is left out.
   */
  setRebootOrder(settings: StartSettings): Promise<void>;
  /** Returns a mark that the guest's next reset removes, or undefined if it cannot carry one. */
  leaveMark(): Promise<string | undefined>;
  /** Whether the process that was given this mark still runs, and has been reset since. */
  hasResetSince(mark: string): Promise<boolean>;
  /** The processor time that the running process has used, on all of its vCPUs together. */
  cpuTime(): Promise<{ usedMs: number; vcpus: number }>;
  /** Returns undefined if somebody else started the running process from its definition. */
  startedWith(): Promise<StartSettings | undefined>;
  /** Changes what a running guest has in a slot. */
  changeMedium(slot: MediaSlot, image: AttachedImage | undefined): Promise<void>;
  /** Plugs or pulls the cable of a running guest's NIC. */
  setLink(mac: string, up: boolean): Promise<void>;
  /** Returns each disk's size in bytes, by its ID. */
  diskCapacities(): Promise<Record<string, number>>;
  openConsole(): Promise<Duplex>;
  /** Connects to the running guest's VNC server, or fails with UnsupportedError if it has none. */
  openScreen(): Promise<Duplex>;
}
