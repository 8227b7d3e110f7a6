import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { BmcStatus } from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import type { BmcFacts } from '@softmetal/quirks';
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
import { Faults } from './faults';
import { Links } from './links';
import type { DomainControl, Machine } from './machine';
import type { Image, MachineFiles, MediaRequest, MediaSlot, MediaTrust, Medium } from './media';
import { MediaBay } from './media-bay';
import type { Power, PowerAction, RestorePolicy } from './power';
import { PowerDelay } from './power-delay';
import type { Profile } from './profile';
import { RaidController } from './raid-controller';
import { Resetter, type SnapshotStore } from './resetter';
import { Sensors } from './sensors';
import { bootProgress, type BootProgress } from './start-settings';
import type { BmcState, LogEntry, StateStore } from './state';
import { MAX_SUBSCRIPTIONS, type Subscription } from './subscriptions';
import type { Task } from './tasks';
import { Updater } from './updater';

/** How long a BMC is away after an update of its own firmware, unless its profile has a reset time. */
const RESTART_MS = 5000;

const REPORTED = ['faults', 'linksDown', 'snapshots'] as const;

const IN_POST: BootProgress[] = ['processors', 'memory', 'devices'];

export type Indicator = 'off' | 'lit' | 'blinking';

export interface BmcEvents {
  /** This is emitted for each real change, whoever caused it. */
  power: [power: Power];
  logged: [entry: LogEntry];
  /** The machine has done something that only its trace shows. */
  noted: [message: string];
  /** `status` may be different now. */
  status: [];
  reset: [];
  login: [];
  retired: [];
}

export interface BmcParts {
  domain: DomainControl;
  files: MachineFiles;
  store: Pick<StateStore, 'write'> & SnapshotStore;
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
  readonly faults: Faults;
  readonly links: Links;
  readonly powerDelay: PowerDelay;
  readonly resetter: Resetter;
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
    this.#context = new BmcContext(machine, state, store, policy, (before, entries) => {
      const now = this.#context.state;
      for (const entry of entries) this.emit('logged', entry);
      if (REPORTED.some((field) => before[field] !== now[field])) this.emit('status');
    });
    const note = (message: string): void => void this.emit('noted', message);
    this.chassis = new Chassis(
      this.#context,
      domain,
      (power) => this.emit('power', power),
      (first) =>
        note(`Booting ${first && first !== 'any' ? `from ${first}` : 'in its own boot order'}`),
      onError,
    );
    this.#bay = new MediaBay(this.#context, domain, files, onError);
    this.#configurator = new Configurator(this.#context, this.#bay, this.chassis);
    this.raid = new RaidController(this.#context, domain, files, onError);
    this.sensors = new Sensors(domain, () => this.power());
    const restartBmc = () => this.#restart(this.profile.resetMs || RESTART_MS);
    this.updater = new Updater(this.#context, {
      chassis: this.chassis,
      bay: this.#bay,
      files,
      restartBmc,
      onError,
    });
    this.faults = new Faults(state.faults, async (faults) => {
      if (!this.retired) await this.#context.save({ faults });
    });
    this.links = new Links(this.#context, domain, note);
    this.powerDelay = new PowerDelay(this.#context, this.chassis, onError);
    this.resetter = new Resetter(this.#context, {
      store,
      domain,
      bay: this.#bay,
      raid: this.raid,
      switchOff: async () => {
        if ((await domain.power()) === 'On') await this.chassis.act('forceOff');
      },
      cancelDownloads: () => this.#cancelDownloads('the machine is being reset'),
      onReplaced: async () => {
        note('Its disks and settings were replaced');
        this.#restart(0);
        await this.update(this.machine, this.#account.given);
      },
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

  /** `atOnce` is for our own services, which the profile's delays do not hold up. */
  act(action: PowerAction, options?: { atOnce: boolean }): Promise<void> {
    if (this.#context.policy.refusePowerOff && ['forceOff', 'gracefulShutdown'].includes(action)) {
      return Promise.reject(new UnsupportedError("the gateway's configuration disables power-off"));
    }
    return this.powerDelay.act(action, options);
  }

  get profile(): Profile {
    return this.#context.profile;
  }

  /** What quirks depend on. */
  async facts(): Promise<BmcFacts> {
    // A request that needs libvirt fails by itself.
    const power = await this.power().catch(() => 'Off' as const);
    return {
      isOn: power === 'On',
      isInPost: IN_POST.includes(this.bootProgress(power)),
      msSincePowerChange: performance.now() - this.chassis.changedAtMs,
      msSinceVolumeDeletion: performance.now() - this.raid.deletedAtMs,
    };
  }

  get status(): BmcStatus {
    const [faults, { linksDown, snapshots }] = [this.faults.live, this.#context.state];
    const sizes = Object.entries(snapshots).map(([id, { bytes }]) => [id, bytes] as const);
    return {
      ...(faults.length > 0 && { faults }),
      ...(linksDown.length > 0 && { linksDown }),
      ...(sizes.length > 0 && { snapshots: Object.fromEntries(sizes) }),
    };
  }

  /** The folders in which the gateway may have files of this machine. */
  get mediaDirs(): string[] {
    const { hasFiles, mediaDirs } = this.#context.state;
    return hasFiles ? mediaDirs : [];
  }

  get console(): Pick<ConsoleHub, 'attach'> {
    return this.chassis.console;
  }

  openScreen(): ReturnType<DomainControl['openScreen']> {
    return this.#domain.openScreen();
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

  /** The firmware of the last start. Without keys, Secure Boot checks nothing, and so counts as off. */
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
    this.#restart(this.profile.resetMs);
  }

  /** While this is true, the BMC is restarting: Redfish answers 503, and IPMI does not answer. */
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

  #restart(awayMs: number): void {
    this.#awayUntilMs = awayMs && performance.now() + awayMs;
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
