import type { BootDevice } from './boot-override';
import type { Power } from './power';

/** What a machine's definition says, read once for each change so that polls cost nothing. */
export interface Machine {
  uuid: string;
  name: string;
  firmware: 'uefi' | 'bios';
  vcpus: number;
  memoryMiB: number;
  bootDevices: readonly BootDevice[];
}

/** All that a BMC does to its domain. Each call fails with UnavailableError while libvirt is away. */
export interface DomainControl {
  power(): Promise<Power>;
  /** Starts a process whose guest does not run until `resume`. The definition is left alone. */
  startPaused(first: BootDevice | null): Promise<void>;
  /** Does nothing to a guest that is running. */
  resume(): Promise<void>;
  destroy(): Promise<void>;
  askShutdown(): Promise<void>;
  askReboot(): Promise<void>;
  /** Whether the running process has the boot order that `startPaused(first)` would give it. */
  runsWith(first: BootDevice | null): Promise<boolean>;
}
