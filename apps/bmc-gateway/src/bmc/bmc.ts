import { createHash, timingSafeEqual } from 'node:crypto';
import pLimit from 'p-limit';
import type { Login } from '@softmetal/credentials';
import { afterBoot, type BootOverride, mergeOverride, nextBootDevice } from './boot-override';
import { UnavailableError, UnsupportedError } from './errors';
import type { DomainControl, Machine } from './machine';
import {
  owesStart,
  type PendingShutdown,
  type Power,
  type PowerAction,
  type PowerStep,
  shutdownAfter,
  stepsFor,
} from './power';
import type { BmcState, StateStore } from './state';

/** Of one length whatever the login, so that comparing two takes constant time. */
export function digestOf({ username, password }: Login): Buffer {
  return createHash('sha256').update(`${username}\0${password}`).digest();
}

/** One machine's BMC, behind both protocols. Changes run one at a time; reads never wait for them. */
export class Bmc {
  private readonly queue = pLimit(1);
  private loginDigest: Buffer;
  private knownPower: Promise<Power> | undefined;
  private shutdown: PendingShutdown | undefined;
  private starts = 0;
  private retired = false;

  constructor(
    public machine: Machine,
    private currentLogin: Login,
    private state: BmcState,
    private readonly domain: DomainControl,
    private readonly store: StateStore,
  ) {
    this.loginDigest = digestOf(currentLogin);
  }

  /** The same object for as long as the login is the same. */
  get login(): Login {
    return this.currentLogin;
  }

  set login(login: Login) {
    const digest = digestOf(login);
    if (this.accepts(digest)) return;
    this.currentLogin = login;
    this.loginDigest = digest;
  }

  accepts(loginDigest: Buffer): boolean {
    return timingSafeEqual(loginDigest, this.loginDigest);
  }

  get boot(): BootOverride {
    return this.state.boot;
  }

  /** Asks libvirt once, then answers from memory until `forgetPower`. */
  power(): Promise<Power> {
    this.knownPower ??= this.domain.power().catch((error: unknown) => {
      this.forgetPower();
      throw error;
    });
    return this.knownPower;
  }

  /** To be called on each of the domain's lifecycle events, and when events may have been missed. */
  forgetPower(): void {
    this.knownPower = undefined;
  }

  act(action: PowerAction): Promise<void> {
    return this.inTurn(async () => {
      const power = await this.domain.power();
      await this.run(stepsFor(action, power));
      this.shutdown = shutdownAfter(action, power, this.shutdown, performance.now());
    });
  }

  /** Takes effect at the next boot of any kind, and never changes power. */
  changeBoot(change: Partial<BootOverride>): Promise<void> {
    return this.inTurn(async () => {
      const { name, bootDevices } = this.machine;
      if (change.device && !bootDevices.includes(change.device)) {
        throw new UnsupportedError(`${name} has no ${change.device} device to boot from`);
      }
      await this.saveBoot(mergeOverride(this.boot, change));
    });
  }

  /** A guest's reboot keeps its QEMU process, so another boot order needs another process. */
  onReboot(): Promise<void> {
    const startsThen = this.starts;
    return this.inTurn(async () => {
      // One reboot can raise several events. Those of a process since replaced mean nothing.
      if (this.starts !== startsThen || (await this.domain.power()) === 'Off') return;
      const first = nextBootDevice(this.boot);
      // Once is used up only by a start, or the second of those events would undo it.
      if (this.boot.lasts !== 'once' && (await this.domain.runsWith(first))) return;
      await this.run(['destroy', 'start']);
    });
  }

  /** Whoever killed the guest wants it off, whatever was asked before. */
  onStopped(cause: 'shutdown' | 'killed'): Promise<void> {
    return this.inTurn(async () => {
      if (!this.shutdown || (await this.domain.power()) === 'On') return;
      const owed = cause === 'shutdown' && owesStart(this.shutdown, performance.now());
      this.shutdown = undefined;
      if (owed) await this.run(['start']);
    });
  }

  /** Refuses all changes from now on. Resolves when the one under way has ended. */
  retire(): Promise<void> {
    this.retired = true;
    return this.queue(() => undefined);
  }

  private inTurn(change: () => Promise<void>): Promise<void> {
    return this.queue(() => {
      if (this.retired) throw new UnavailableError(`${this.machine.name} is no longer served`);
      return change();
    });
  }

  private async run(steps: readonly PowerStep[]): Promise<void> {
    try {
      for (const step of steps) await (step === 'start' ? this.start() : this.domain[step]());
    } finally {
      // libvirt's reply can overtake its event.
      this.forgetPower();
    }
  }

  private async start(): Promise<void> {
    await this.domain.startPaused(nextBootDevice(this.boot));
    this.starts++;
    // Saved before the guest runs, so that no crash lets Once last for two boots.
    await this.saveBoot(afterBoot(this.boot)).finally(() => this.domain.resume());
  }

  private async saveBoot(boot: BootOverride): Promise<void> {
    if (boot.device === this.boot.device && boot.lasts === this.boot.lasts) return;
    const state = { ...this.state, boot };
    await this.store.write(this.machine.uuid, state);
    this.state = state;
  }
}
