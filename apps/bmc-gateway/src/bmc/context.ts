import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { ConflictError, UnavailableError } from './errors';
import type { Machine } from './machine';
import { GENERIC, type Profile } from './profile';
import {
  LOG_CAPACITY,
  type BmcState,
  type LogEntry,
  type LogEvent,
  type StateStore,
} from './state';
import { describeTask } from './tasks';

/** What the operator of a gateway has decided for all of its BMCs. */
export interface BmcPolicy {
  /** Whether a slot verifies an image server's certificate, until a client sets that for the slot. */
  verifyMedia: boolean;
  /** An insert replaces what the slot holds, and a CD that is asked to be writable goes in read-only. */
  lenientInsert: boolean;
  /** An override removes the boot order, so that the firmware's own boot manager chooses. */
  ignoreBootDevice: boolean;
  /** A request to power off is refused, as on a server whose BMC needs the host's NIC. */
  refusePowerOff: boolean;
  /** Without this, an update takes the name in its URL on trust, as sushy-emulator does. */
  fetchFirmware: boolean;
}

export const DEFAULT_POLICY: BmcPolicy = {
  verifyMedia: true,
  lenientInsert: false,
  ignoreBootDevice: false,
  refusePowerOff: false,
  fetchFirmware: true,
};

/** What the parts of one BMC share: its machine, its stored state, its policy, and the queue of changes. */
export class BmcContext {
  readonly #queue = pLimit(1);
  readonly #writes = pLimit(1);
  #retired = false;

  constructor(
    public machine: Machine,
    public state: BmcState,
    private readonly store: Pick<StateStore, 'write'>,
    readonly policy: BmcPolicy,
    private readonly onSaved: (before: BmcState, entries: LogEntry[]) => void,
  ) {}

  get retired(): boolean {
    return this.#retired;
  }

  get profile(): Profile {
    return this.machine.profile ?? GENERIC;
  }

  /** Nothing may open or make a machine's disks while the agent copies or replaces them. */
  requireUnlocked(): void {
    if (this.state.lockedFor !== undefined)
      throw new ConflictError(`${this.machine.name} is being wiped, saved or restored`);
  }

  serialize<T>(change: () => T | Promise<T>): Promise<T> {
    return this.#queue(() => {
      if (this.#retired) throw new UnavailableError(`${this.machine.name} is no longer served`);
      return change();
    });
  }

  /** Call this inside `serialize`. Readers see the change only once it is on disk. Each change of a task is logged, unless the log is replaced too. */
  save(change: Partial<BmcState>, event?: LogEvent): Promise<void> {
    return this.#writes(() => this.#write(change, event));
  }

  async #write(change: Partial<BmcState>, event?: LogEvent): Promise<void> {
    const state = { ...this.state, ...change };
    const moved = state.tasks
      .filter((task) => change.log === undefined && !this.state.tasks.includes(task))
      .map((task): LogEvent => {
        return {
          kind: 'task',
          message: describeTask(task),
          task: { id: task.id, state: task.state },
        };
      });
    const time = new Date().toISOString();
    const entries = [...(event ? [event] : []), ...moved].map((each) => ({
      id: state.nextLogId++,
      time,
      ...each,
    }));
    if (entries.length > 0) state.log = [...state.log, ...entries].slice(-LOG_CAPACITY);
    if (isDeepStrictEqual(state, this.state)) return;
    await this.store.write(this.machine.uuid, state);
    const before = this.state;
    this.state = state;
    this.onSaved(before, entries);
  }

  /** Refuses all changes from now on. Resolves when the one under way has ended. */
  retire(): Promise<void> {
    this.#retired = true;
    return this.#queue(() => undefined);
  }
}
