import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Login } from '@softmetal/credentials';
import { Account, type BmcKey } from './account';
import {
  attributesOf,
  changedBios,
  effectiveBios,
  firmwareOf,
  type BiosAttributes,
  type Firmware,
} from './bios';
import { machineUnder, requireSecureBoot } from './bios-rules';
import type { BootOverride } from './boot-override';
import { Chassis } from './chassis';
import { Configurator } from './configurator';
import type { ConsoleHub } from './console-hub';
import { BmcContext, DEFAULT_POLICY, type BmcPolicy } from './context';
import { ConflictError, UnsupportedError } from './errors';
import type { DomainControl, Machine } from './machine';
import type { Image, MachineFiles, MediaRequest, MediaSlot, MediaTrust, Medium } from './media';
import { MediaBay } from './media-bay';
import type { Power, PowerAction, RestorePolicy } from './power';
import { RaidController } from './raid-controller';
import { Sensors } from './sensors';
import { bootProgress, type BootProgress } from './start-settings';
import type { BmcState, LogEntry, StateStore } from './state';
import { MAX_SUBSCRIPTIONS, type Subscription } from './subscriptions';
import type { Task } from './tasks';
import { Updater } from './updater';

/** How long a BMC is away after an update of its own firmware. */
const RESTART_MS = 5000;

export type Indicator = 'off' | 'lit' | 'blinking';

export interface BmcEvents {
  /** This is emitted for each real change, whoever caused it. */
  power: [power: Power];
  logged: [entry: LogEntry];
  reset: [];
  login: [];
  retired: [];
}

export interface BmcParts {
  domain: DomainControl;
  files: MachineFiles;
  store: Pick<StateStore, 'write'>;
  key: BmcKey;
  policy?: BmcPolicy;
  /** Receives the failures that happen outside any request. */
  onError: (error: unknown) => void;
}

/** One machine's BMC, behind both protocols. Changes run one at a time; reads never wait for them. */
export class Bmc extends EventEmitter<BmcEvents> {
  /** Discovery passes the domain's events on to the chassis. */
  readonly chassis: Chassis;
  readonly raid: RaidController;
  readonly sensors: Sensors;
  readonly updater: Updater;
  readonly #context: BmcContext;
  readonly #account: Account;
  readonly #bay: MediaBay;
  readonly #configurator: Configurator;
  readonly #domain: DomainControl;
  readonly #key: BmcKey;
  #awayUntilMs = 0;
  #started: { from: [Machine, BmcState['startedBios']]; machine: Machine } | undefined;
  #identifyUntilMs = 0;
  #blinks = false;

  constructor(machine: Machine, login: Login | undefined, state: BmcState, parts: BmcParts) {
    super();
    // Each event stream and console session listens.
    this.setMaxListeners(0);
    const { domain, files, store, key, policy = DEFAULT_POLICY, onError } = parts;
    this.#domain = domain;
    this.#key = key;
    this.#context = new BmcContext(machine, state, store, policy, (entry) =>
      this.emit('logged', entry),
    );
    this.chassis = new Chassis(
      this.#context,
      domain,
      (power) => this.emit('power', power),
      onError,
    );
    this.#bay = new MediaBay(this.#context, domain, files, onError);
    this.#configurator = new Configurator(this.#context, this.#bay, this.chassis);
    this.raid = new RaidController(this.#context, domain, files, onError);
    this.sensors = new Sensors(domain, () => this.power());
    const restartBmc = () => this.#restart();
    this.updater = new Updater(this.#context, {
      chassis: this.chassis,
      bay: this.#bay,
      files,
      restartBmc,
      onError,
    });
    this.#account = new Account(key, machine.uuid);
    this.#account.set(login, state.password);
  }

  get machine(): Machine {
    return this.#context.machine;
  }

  /** The machine as the BIOS attributes of its last start have made it. It stays one object until they change. */
  get startedMachine(): Machine {
    const { machine, state } = this.#context;
    if (this.#started?.from[0] !== machine || this.#started.from[1] !== state.startedBios) {
      this.#started = {
        from: [machine, state.startedBios],
        machine: machineUnder(this.bios, machine),
      };
    }
    return this.#started.machine;
  }

  /** Takes over a changed definition. A new login replaces a changed password. */
  async update(machine: Machine, login: Login | undefined): Promise<void> {
    this.#context.machine = machine;
    const context = this.#context;
    if (this.#account.set(login, context.state.password)) this.emit('login');
    const { password, subscriptions } = context.state;
    if (isDeepStrictEqual(this.#migrated(), { password, subscriptions })) return;
    await context.serialize(() => context.save(this.#migrated()));
  }

  power(): Promise<Power> {
    return this.chassis.power();
  }

  act(action: PowerAction): Promise<void> {
    if (this.#context.policy.refusePowerOff && ['forceOff', 'gracefulShutdown'].includes(action)) {
      return Promise.reject(new UnsupportedError("the gateway's configuration disables power-off"));
    }
    return this.chassis.act(action);
  }

  get console(): Pick<ConsoleHub, 'attach'> {
    return this.chassis.console;
  }

  sendBreak(): Promise<void> {
    return this.#domain.sendBreak();
  }

  bootProgress(power: Power): BootProgress {
    return power === 'Off' ? 'off' : bootProgress(this.#context.state.lastBoot, Date.now());
  }

  get restorePolicy(): RestorePolicy {
    return this.#context.state.restorePolicy;
  }

  setRestorePolicy(restorePolicy: RestorePolicy): Promise<void> {
    return this.#save({ restorePolicy });
  }

  get boot(): BootOverride {
    return this.#context.state.boot;
  }

  /** The firmware that the next boot uses. */
  get firmware(): Firmware {
    const { BootMode, SecureBoot } = this.machine.bios;
    return firmwareOf({ BootMode, SecureBoot, ...this.#context.state.bios });
  }

  /** Without keys, Secure Boot checks nothing. */
  get runningFirmware(): Firmware {
    const { mode, secureBoot } = firmwareOf(this.bios);
    return { mode, secureBoot: secureBoot && this.#context.state.startedKeys?.enrolled !== false };
  }

  get hasSecureBootKeys(): boolean {
    return this.#context.state.keys?.enrolled ?? true;
  }

  /** From the next boot, Secure Boot has the distribution's keys, or none. */
  resetSecureBootKeys({ enrolled }: { enrolled: boolean }): Promise<void> {
    return this.#context.serialize(() => {
      requireSecureBoot(this.machine);
      const keys = { enrolled, resets: (this.#context.state.keys?.resets ?? 0) + 1 };
      const message = `Secure Boot keys ${enrolled ? 'reset' : 'deleted'}`;
      return this.#context.save({ keys, hasFiles: true }, { kind: 'boot', message });
    });
  }

  /** The attributes that the last start applied. */
  get bios(): BiosAttributes {
    return effectiveBios(this.machine.bios, this.#context.state.startedBios);
  }

  /** The attributes that the next boot will change. */
  get pendingBios(): Partial<BiosAttributes> {
    return changedBios(this.bios, effectiveBios(this.machine.bios, this.#context.state.bios));
  }

  changeFirmware(firmware: Partial<Firmware>): Promise<void> {
    return this.configure({ firmware });
  }

  /**
   * Changes both settings or neither. They apply at the next boot of any kind, and power never
   * changes. An `httpUri` is fetched now, and can fail as an insert does.
   */
  configure({
    boot = {},
    firmware = {},
  }: {
    boot?: Partial<BootOverride>;
    firmware?: Partial<Firmware>;
  }): Promise<void> {
    return this.#configurator.change({ boot, bios: attributesOf(firmware) });
  }

  changeBios(bios: Partial<BiosAttributes>): Promise<void> {
    return this.#configurator.change({ boot: {}, bios });
  }

  /** Returns to the definition's attributes at the next boot. */
  resetBios(): Promise<void> {
    return this.#save({ bios: {} }, { kind: 'boot', message: 'BIOS settings reset' });
  }

  get media(): Record<MediaSlot, Medium | undefined> {
    const { cd, usb } = this.#context.state.images;
    return { cd: cd && mediumOf(cd), usb: usb && mediumOf(usb) };
  }

  /**
   * Resolves once the whole image is inserted. A slot that holds another image is a conflict,
   * unless the request says to replace it.
   */
  insertMedia(slot: MediaSlot, request: MediaRequest): Promise<void> {
    if (!this.#context.policy.lenientInsert) return this.#bay.insert(slot, request);
    const writeProtected = slot === 'cd' || request.writeProtected;
    return this.#bay.insert(slot, { ...request, writeProtected, replace: true });
  }

  /** Does nothing to an empty slot. */
  ejectMedia(slot: MediaSlot): Promise<void> {
    return this.#bay.eject(slot);
  }

  mediaTrust(slot: MediaSlot): MediaTrust {
    return this.#bay.trust(slot);
  }

  changeMediaTrust(slot: MediaSlot, change: Partial<MediaTrust>): Promise<void> {
    return this.#bay.changeTrust(slot, change);
  }

  /** Removes the images that a crash or an outage has left behind. */
  sweepMedia(): Promise<void> {
    return this.#bay.sweep();
  }

  /** Attaches the inserted media to a guest that somebody else has started. */
  attachMedia(): Promise<void> {
    return this.#bay.attachAll();
  }

  get identify(): boolean {
    return performance.now() < this.#identifyUntilMs;
  }

  /** The identify light, for a protocol that tells a steady light from a blinking one. */
  get indicator(): Indicator {
    if (!this.identify) return 'off';
    return this.#blinks ? 'blinking' : 'lit';
  }

  setIndicator(indicator: Indicator): void {
    this.setIdentify(indicator !== 'off');
    this.#blinks = indicator === 'blinking';
  }

  /** Turns the light on, off, or on for a number of seconds. */
  setIdentify(on: boolean | number): void {
    this.#blinks = false;
    this.#identifyUntilMs = on === true ? Infinity : performance.now() + Number(on) * 1000;
  }

  /** The oldest entry comes first. */
  get log(): readonly LogEntry[] {
    return this.#context.state.log;
  }

  clearLog(): Promise<void> {
    return this.#save({ log: [] });
  }

  /** The oldest task comes first. */
  get tasks(): readonly Task[] {
    return this.#context.state.tasks;
  }

  get subscriptions(): readonly Subscription[] {
    return this.#context.state.subscriptions;
  }

  subscribe(subscription: Subscription): Promise<void> {
    return this.#context.serialize(() => {
      if (this.subscriptions.length >= MAX_SUBSCRIPTIONS)
        throw new ConflictError(
          `${this.machine.name} has ${MAX_SUBSCRIPTIONS} subscriptions already`,
        );
      return this.#context.save({ subscriptions: [...this.subscriptions, subscription] });
    });
  }

  unsubscribe(id: string): Promise<void> {
    return this.#context.serialize(() =>
      this.#context.save({ subscriptions: this.subscriptions.filter((each) => each.id !== id) }),
    );
  }

  /** This stays the same object until the login changes. */
  get login(): Login | undefined {
    return this.#account.login;
  }

  accepts(loginDigest: Buffer): boolean {
    return this.#account.accepts(loginDigest);
  }

  get operatorDigest(): Buffer | undefined {
    return this.#account.operatorDigest;
  }

  acceptsOperatorToken(token: string): boolean {
    return this.#account.acceptsOperatorToken(token);
  }

  changePassword(text: string): Promise<void> {
    return this.#context.serialize(async () => {
      const password = this.#account.seal(text);
      await this.#context.save({ password }, { kind: 'bmc', message: 'Password changed' });
      if (this.#account.change(password)) this.emit('login');
    });
  }

  /**
   * Cancels downloads, and emits the event that ends sessions. Power and settings do not change.
   */
  async reset(): Promise<void> {
    await this.#cancelDownloads('the BMC was reset');
    await this.#save({}, { kind: 'bmc', message: 'BMC reset' });
    this.setIdentify(false);
    this.emit('reset');
  }

  /** While this is true, the protocols answer no request for this BMC. */
  get isAway(): boolean {
    return this.#awayUntilMs > 0 && performance.now() < this.#awayUntilMs;
  }

  get retired(): boolean {
    return this.#context.retired;
  }

  /** Refuses all changes from now on. Resolves when those under way have ended. */
  async retire(): Promise<void> {
    await Promise.all([this.#context.retire(), this.#cancelDownloads('the BMC is stopping')]);
    this.chassis.close();
    this.emit('retired');
  }

  /** The stored secrets, under the newest key. */
  #migrated(): Pick<BmcState, 'password' | 'subscriptions'> {
    const { password, subscriptions } = this.#context.state;
    return {
      password: password && this.#account.migrate(password),
      subscriptions: subscriptions.map((each) => ({
        ...each,
        sealedHeaders: this.#key.reseal(each.sealedHeaders),
      })),
    };
  }

  #restart(): void {
    this.#awayUntilMs = performance.now() + RESTART_MS;
    this.setIdentify(false);
    this.emit('reset');
  }

  async #cancelDownloads(reason: string): Promise<void> {
    await Promise.all([this.#bay.cancelAll(reason), this.updater.cancel(reason)]);
  }

  #save(...change: Parameters<BmcContext['save']>): Promise<void> {
    return this.#context.serialize(() => this.#context.save(...change));
  }
}

const mediumOf = ({ url, name, writeProtected }: Image): Medium => ({ url, name, writeProtected });
