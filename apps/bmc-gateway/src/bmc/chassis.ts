import { effectiveBios, firmwareOf } from './bios';
import { afterBoot } from './boot-override';
import { ConsoleHub } from './console-hub';
import type { BmcContext } from './context';
import { ConflictError } from './errors';
import type { DomainControl, StartSettings } from './machine';
import {
  isStartPending,
  shutdownAfter,
  stepsFor,
  type PendingShutdown,
  type Power,
  type PowerAction,
  type PowerStep,
} from './power';
import { enterSetup } from './setup-key';
import { isSameBoot, nextStart, type RepeatedBoot } from './start-settings';
import type { BmcState } from './state';
import { completePending } from './tasks';

/** `lost` means that nobody asked for the stop: the process failed, or the host is going down. */
export type StopCause = 'shutdown' | 'killed' | 'lost';

const REQUESTS: Record<PowerAction, string> = {
  on: 'Power on',
  forceOff: 'Forced power off',
  gracefulShutdown: 'Graceful shutdown',
  forceRestart: 'Forced restart',
  gracefulRestart: 'Graceful restart',
  cycle: 'Power cycle',
  nmi: 'Diagnostic interrupt',
};

/**
 * Carries out power requests, follows the guest's own starts and stops, and restores power after a
 * reboot of the host.
 */
export class Chassis {
  readonly console = new ConsoleHub(async () =>
    (await this.domain.power()) === 'On' ? this.domain.openConsole() : undefined,
  );

  /** Counts the starts and the reboots that this gateway has seen. */
  boots = 0;
  /** When the power last changed, by performance.now(). */
  changedAtMs = -Infinity;

  #cachedPower: Promise<Power> | undefined;
  #announced: Power | undefined;
  #shutdown: PendingShutdown | undefined;
  #starts = 0;
  /** The ID of the host boot for which the restore policy has not yet succeeded. */
  #restoring: string | undefined;
  #replacing = false;
  #setup: AbortController | undefined;

  constructor(
    private readonly context: BmcContext,
    private readonly domain: DomainControl,
    private readonly onChange: (power: Power) => void,
    private readonly onBoot: (first: StartSettings['first']) => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Reads the domain's power once, and caches it until `invalidatePower`. */
  power(): Promise<Power> {
    if (this.#replacing) return Promise.resolve('On');
    this.#cachedPower ??= this.domain.power().catch((error: unknown) => {
      this.invalidatePower();
      throw error;
    });
    return this.#cachedPower;
  }

  /** Call this on each of the domain's lifecycle events, and when events may have been missed. */
  invalidatePower(): void {
    this.#cachedPower = undefined;
  }

  act(action: PowerAction): Promise<void> {
    return this.context.serialize(async () => {
      const power = await this.domain.power();
      if (action !== 'forceOff') this.context.requireUnlocked();
      if (action === 'nmi' && power === 'Off') {
        throw new ConflictError(`${this.context.machine.name} is off, so it takes no interrupt`);
      }
      this.#announced ??= power;
      const off = action === 'forceOff' || (action === 'gracefulShutdown' && power === 'Off');
      // A request to power off also cancels a restore that is still being retried.
      const hostBoot = this.#restoring ?? this.context.state.hostBoot;
      const desired = off ? ({ wantedPower: 'Off', hostBoot } as const) : {};
      const recorded = this.#record(desired, {
        kind: 'action',
        action,
        message: `${REQUESTS[action]} requested`,
      });
      // The desired power is saved before it is acted on. A log entry alone is written while QEMU
      // starts.
      if (off) await recorded;
      await this.#run(stepsFor(action, power)).finally(() => recorded);
      this.#shutdown = shutdownAfter(action, power, this.#shutdown, performance.now());
    });
  }

  /** A guest's reboot keeps its QEMU process, so other settings need another process. */
  onReboot(): Promise<void> {
    const startsThen = this.#starts;
    return this.context.serialize(async () => {
      // One reboot can raise several events. Those from a process that has since been replaced are
      // ignored.
      if (this.#starts !== startsThen || (await this.domain.power()) === 'Off') return;
      const { machine, state } = this.context;
      const running = state.hasStarted ? await this.domain.startedWith() : undefined;
      const same = isSameBoot(machine, running, nextStart(this.context));
      // Only a start uses up a Once override. Otherwise the second of those events would undo it.
      if (same && state.boot.lasts !== 'once')
        await this.#record(this.#beginBoot(running?.first ?? null));
      else await this.#replaceProcess();
    });
  }

  /**
   * Begins the current boot again, from the same device, so that a task which came too late for it
   * completes. The override is left for the boot that it was set for.
   */
  repeatBoot(taskId: number): Promise<void> {
    return this.context.serialize(async () => {
      const task = this.context.state.tasks.find(({ id }) => id === taskId);
      if (task?.state !== 'pending' || (await this.domain.power()) === 'Off') return;
      await this.#replaceProcess({ first: (await this.domain.startedWith())?.first ?? null });
    });
  }

  /**
   * Makes the guest's next reboot follow the override, even if the gateway is down by then. Call this
   * inside `serialize`. A failure is only logged, because the gateway itself applies the override too.
   */
  async prepareReboot(): Promise<void> {
    const { state } = this.context;
    try {
      if ((await this.domain.power()) === 'Off') return;
      const settings = nextStart(this.context);
      const isOnce = state.boot.lasts === 'once';
      // Any other target may need a new process, so its override waits for the gateway.
      const isReady = isOnce && ['network', 'disk', 'cd'].includes(settings.first ?? '');
      await this.domain.setRebootOrder(
        isOnce && !isReady ? { ...settings, first: null } : settings,
      );
      await this.context.save({ rebootMark: isReady ? await this.domain.leaveMark() : undefined });
    } catch (error) {
      this.onError(error);
    }
  }

  onStarted(): Promise<void> {
    return this.context.serialize(async () => {
      if ((await this.domain.power()) === 'On') await this.#adoptRunning();
    });
  }

  /** A guest that was killed stays off, whatever was requested before. */
  onStopped(cause: StopCause | Promise<StopCause>): Promise<void> {
    const startsThen = this.#starts;
    return this.context.serialize(async () => {
      if (this.#starts !== startsThen || (await this.domain.power()) === 'On') return;
      const why = await cause;
      const isStartDue = why === 'shutdown' && isStartPending(this.#shutdown, performance.now());
      this.#shutdown = undefined;
      await this.#announce('Off');
      if (isStartDue) await this.#run(['start']);
      else if (why !== 'lost') await this.#record({ wantedPower: 'Off' });
    });
  }

  /**
   * Catches up after events may have been missed. Only a reboot of the host changes power, and each
   * call retries that start until it has succeeded.
   */
  restore(hostBoot: string): Promise<void> {
    return this.context.serialize(async () => {
      const { machine, state } = this.context;
      const { restorePolicy, wantedPower } = state;
      const rebooted = state.hostBoot !== undefined && state.hostBoot !== hostBoot;
      const wantsOn =
        restorePolicy === 'last-state' ? wantedPower === 'On' : restorePolicy === 'always-on';
      if ((await this.domain.power()) === 'On') {
        // Process IDs start again after a reboot of the host.
        const mark = rebooted ? undefined : state.rebootMark;
        if (mark && (await this.domain.hasResetSince(mark))) {
          await this.context.save({ boot: afterBoot(state.boot), rebootMark: undefined });
          await this.prepareReboot();
        }
        await this.#adoptRunning();
      } else {
        await this.#announce('Off');
        this.#restoring = hostBoot;
        if (rebooted && wantsOn && machine.commissioned) await this.#run(['start']);
        else await this.#record({ wantedPower: 'Off' });
      }
      await this.context.save({ hostBoot });
      this.#restoring = undefined;
    });
  }

  close(): void {
    this.#setup?.abort();
    this.console.close();
  }

  async #adoptRunning(): Promise<void> {
    const { bios: startedBios = {}, keys: startedKeys } = (await this.domain.startedWith()) ?? {};
    const isNew = this.#announced === 'Off';
    const lastBoot = isNew ? { timeMs: Date.now(), isSetup: false } : this.context.state.lastBoot;
    await this.#record({ wantedPower: 'On', startedBios, startedKeys, lastBoot });
    await this.#announce('On');
    void this.console.connect();
    await this.domain.discardStaleMemory();
  }

  async #run(steps: readonly PowerStep[]): Promise<void> {
    try {
      for (const step of steps) {
        await (step === 'start' ? this.#start() : this.domain[step]());
        if (step === 'start' || step === 'destroy')
          await this.#announce(step === 'start' ? 'On' : 'Off');
      }
    } finally {
      // libvirt's reply can overtake its event.
      this.invalidatePower();
    }
  }

  /** A reboot does not cut power, so polls read On throughout and no event is emitted. */
  async #replaceProcess(repeated?: RepeatedBoot): Promise<void> {
    this.#replacing = true;
    try {
      this.#setup?.abort();
      await this.domain.destroy();
      await this.#start(repeated);
    } finally {
      this.#replacing = false;
      this.invalidatePower();
    }
  }

  async #start(repeated?: RepeatedBoot): Promise<void> {
    this.context.requireUnlocked();
    this.#setup?.abort();
    const { machine, state } = this.context;
    const settings = nextStart(this.context, repeated);
    await this.console.release();
    // A paused start costs a second call, so it is used only if something must happen before the
    // guest runs.
    const paused =
      state.boot.lasts === 'once' || settings.first === 'setup' || this.console.isWatched;
    await this.domain.start(settings, { paused });
    this.#starts++;
    try {
      // This is saved before the guest runs, so that a crash cannot make a Once override last for
      // two boots.
      if (state.boot.lasts === 'once' && !repeated) {
        await this.context.save({ boot: afterBoot(state.boot) });
        await this.prepareReboot();
      }
      const device = settings.first === 'any' ? undefined : (settings.first ?? undefined);
      await this.#record(
        {
          ...this.#beginBoot(settings.first),
          startedBios: settings.bios,
          startedKeys: settings.keys,
          rebootMark: undefined,
          wantedPower: 'On',
          hasStarted: true,
        },
        device && { kind: 'boot', device, message: `Booting with ${device} first` },
      );
      if (repeated) await this.prepareReboot();
      if (settings.first === 'setup') {
        const { signal } = (this.#setup = new AbortController());
        const { mode } = firmwareOf(effectiveBios(machine.bios, settings.bios));
        enterSetup(mode, { domain: this.domain, console: this.console, signal }).catch(
          (error: unknown) => signal.aborted || this.onError(error),
        );
      }
      await this.console.reconnect();
    } finally {
      if (paused) await this.domain.resume();
    }
  }

  #beginBoot(first: StartSettings['first']): Partial<BmcState> {
    const isSetup = first === 'setup';
    this.boots++;
    this.onBoot(first);
    return { ...completePending(this.context.state), lastBoot: { timeMs: Date.now(), isSetup } };
  }

  async #announce(power: Power): Promise<void> {
    const before = this.#announced;
    this.#announced = power;
    if (power === 'Off') this.#setup?.abort();
    if (before === undefined || before === power) return;
    this.changedAtMs = performance.now();
    this.invalidatePower();
    await this.#record({}, { kind: 'power', power, message: `Power is ${power.toLowerCase()}` });
    this.onChange(power);
  }

  /** A failed save is only logged, so that power control still works on a full disk. */
  async #record(...change: Parameters<BmcContext['save']>): Promise<void> {
    await this.context.save(...change).catch(this.onError);
  }
}
