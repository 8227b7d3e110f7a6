import { EventEmitter } from 'node:events';
import type { MachineMark } from '@softmetal/contracts';
import type { StopCause } from '../bmc/chassis';
import type { DomainControl, Machine } from '../bmc/machine';
import type { MachineFiles } from '../bmc/media';

/** What a source knows of one machine. */
export interface Definition {
  machine: Machine;
  /** This is set for a machine that an agent has made. */
  mark: Pick<MachineMark, 'cluster' | 'bmc' | 'profile'> | undefined;
}

interface SourceEvents {
  /** The machine has been defined, changed or removed. */
  changed: [uuid: string];
  /** The machine's power may be different now. This comes before `started` and `stopped`. */
  stateChanged: [uuid: string];
  started: [uuid: string];
  stopped: [uuid: string, cause: Promise<StopCause>];
  rebooted: [uuid: string];
  /** The guest has done something that belongs in its trace. */
  noted: [uuid: string, message: string];
  /** A network has started or stopped, so a start that failed may now succeed. */
  networkChanged: [];
  /** The source has become reachable or unreachable, and events may have been lost. */
  connectionChanged: [];
}

/**
 * The gateway's only way to its machines. test/source.fixture.ts has the tests that an implementation
 * must pass. While the source cannot be reached, each call fails with UnavailableError.
 */
export abstract class MachineSource extends EventEmitter<SourceEvents> {
  /** If this is set, the gateway does not read every machine again from time to time. */
  readonly announcesEveryChange: boolean = false;

  abstract get connected(): boolean;

  /** Returns the UUID of every machine, whoever owns it. */
  abstract list(): Promise<string[]>;

  /** Returns undefined for a machine that does not exist. */
  abstract describe(uuid: string): Promise<Definition | undefined>;

  /** Returns what a BMC needs to control the machine, and to keep its files in `mediaDir`. */
  abstract open(machine: Machine, mediaDir: string): { domain: DomainControl; files: MachineFiles };

  /** Whether a RAID volume's file exists, and so does the drive that it lies beside, if any. */
  abstract hasVolume(uuid: string, mediaDir: string, path: string): Promise<boolean>;

  /** Removes the machine's files in `mediaDir`, and the RAID volumes at these paths. */
  abstract removeFiles(uuid: string, mediaDir: string, volumes?: string[]): Promise<void>;

  /** Returns an ID that changes when the host reboots, and at no other time. */
  abstract hostBoot(): Promise<string>;
}
