import { EventEmitter } from 'node:events';
import type {
  Check,
  Image,
  ImageSize,
  MachineReport,
  PlacedInterface,
  Placement,
  Power,
  Report,
} from '@softmetal/contracts';
import type { Assignment } from './placement/assignments';

export type MachineStatus = Pick<
  MachineReport,
  | 'phase'
  | 'power'
  | 'guest'
  | 'pending'
  | 'disksMade'
  | 'borrowedNetworks'
  | 'ports'
  | 'reason'
  | 'message'
>;

export const RESTART_PENDING = {
  pending: true,
  reason: 'RestartPending',
  message: 'a change is pending: it takes effect at the next stop and start',
};

export interface Goal {
  placement: Placement;
  /** The ID that `findInstallation` must find in the machines afterwards. */
  installation: string;
  /** Whether a machine has just passed its self-test. The backend stores that fact. */
  hasPassed: (uuid: string) => boolean;
  /** Whether a machine's files are being copied or replaced. A pass leaves such a machine alone. */
  isBusy?: (uuid: string) => boolean;
}

export interface HostState extends Pick<
  Report,
  'host' | 'checks' | 'bridges' | 'bridgeIp' | 'failedNetworks'
> {
  /** The status of every machine of the placement, by UUID. */
  machines: ReadonlyMap<string, MachineStatus>;
}

/** A host that does not know its cluster's ID cannot tell its own machines from others'. */
export class NoSecretsError extends Error {
  override readonly message = 'the scheduler has not sent this host its secrets yet';
  readonly check: Check = {
    name: 'secrets',
    result: 'failed',
    detail: this.message,
    remedy: 'if this lasts, upgrade the scheduler, or give this host the cluster key until then',
  };
}

/** A wipe or a snapshot has failed for good, and before it has destroyed anything. */
export class OperationError extends Error {}

export interface SavedFiles {
  bytes: number;
  files: number;
}

/**
 * The agent's only way to its machines. backend.fixture.ts has the tests that an implementation
 * must pass. It emits `changed` when another pass may find something new.
 */
export abstract class HostBackend extends EventEmitter<{ changed: [] }> {
  /**
   * Makes the host match the placement as far as it can, and is safe to repeat after a crash at any
   * step. A machine that exists is Testing until it has passed its self-test, and Ready from then on.
   */
  abstract converge(goal: Goal): Promise<HostState>;

  /** Returns what is still known in an outage, or without secrets. Any other error is thrown again. */
  abstract describeOutage(placement: Placement, error: unknown): Promise<HostState>;

  /** Returns the installation ID that existing machines were made with. */
  abstract findInstallation(): Promise<string | undefined>;

  /** Reads power without the BMC, so that a self-test can compare the two. */
  abstract power(target: Assignment): Promise<Power | 'InTransition'>;

  /** Returns the time in milliseconds at which an interface's DHCP lease expires, if it has one. */
  abstract leaseExpiry(target: Assignment, nic: PlacedInterface): Promise<number | undefined>;

  /** Throws if one of the machine's overlays does not reach from this host to its gateway's. */
  abstract checkOverlays(target: Assignment): Promise<void>;

  /**
   * Copies the disks, UEFI variables and TPM state of a machine that is off. The gateway keeps some of
   * them in `mediaDirs`. `converge` removes the copies once the placement lists no such snapshot.
   */
  abstract saveFiles(
    target: Assignment,
    what: { snapshot: string; mediaDirs: string[] },
  ): Promise<SavedFiles>;

  /** Replaces those files by a snapshot's, or by new ones. It is safe to repeat after a crash at any step. */
  abstract resetFiles(
    target: Assignment,
    what: { from?: { snapshot: string; files: number }; mediaDirs: string[] },
  ): Promise<void>;

  /** Returns the size of a disk that is cloned from the image. */
  abstract measureImage(image: Image): Promise<ImageSize>;
}
