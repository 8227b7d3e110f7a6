import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { Hypervisor, StoredMachine } from '@softmetal/simulator';
import {
  ConflictError,
  type DomainControl,
  type MediaSlot,
  type Power,
  type StartSettings,
  type StopCause,
  UnavailableError,
  UnsupportedError,
} from '../bmc';
import type { AttachedImage } from '../bmc/media';
import type { MachineSource } from '../machines/source';
import { Guest, type GuestParts, settingsOf } from './guest';

/** What all simulated machines of a gateway share. */
export interface Surroundings extends GuestParts {
  events: Pick<MachineSource, 'emit'>;
  /** The guests that run, by their machines' UUIDs. */
  guests: Map<string, Guest>;
}

/** A reboot waits this long, so that the BMC can first replace a guest that needs other settings. */
const RESET_MS = 200;
/** What a guest's processors are always doing, which the sensors show. */
const LOAD = 0.1;

export function reach<T>(hypervisor: Hypervisor, work: () => T): Promise<T> {
  return Promise.resolve().then(() => {
    if (!hypervisor.isServing) throw new UnavailableError('the simulator is starting');
    return work();
  });
}

/** Fails as libvirt's source does for a machine that has been removed. */
export function onMachine<T>(
  hypervisor: Hypervisor,
  uuid: string,
  work: (machine: StoredMachine) => T,
): Promise<T> {
  return reach(hypervisor, () => {
    const machine = hypervisor.machines.get(uuid);
    if (!machine) throw new UnavailableError(`the machine ${uuid} has been removed`);
    return work(machine);
  });
}

export class SimulatedDomain implements DomainControl {
  constructor(
    private readonly uuid: string,
    private readonly around: Surroundings,
  ) {}

  power(): Promise<Power> {
    return this.#on(({ guest }) => (guest ? 'On' : 'Off'));
  }

  start(settings: StartSettings, { paused }: { paused: boolean }): Promise<void> {
    return this.#on(({ definition: { name, hardware }, guest, media }) => {
      if (guest) throw new ConflictError(`${name} is running already`);
      for (const image of Object.values<AttachedImage | undefined>(settings.images))
        if (image && !media[image.path]) throw new Error(`${image.path} does not exist`);
      const { hypervisor, events } = this.around;
      hypervisor.change(this.uuid, { guest: { id: randomUUID(), hardware, settings } });
      const started = this.beginGuest();
      events.emit('stateChanged', this.uuid);
      events.emit('started', this.uuid);
      if (!paused) started.run();
    });
  }

  resume(): Promise<void> {
    return this.#inGuest((guest) => guest.run());
  }

  destroy(): Promise<void> {
    return this.#on(() => this.#stop('killed'));
  }

  askShutdown(): Promise<void> {
    return this.#inGuest((guest) => guest.shutDown());
  }

  askReboot(): Promise<void> {
    return this.#inGuest((guest) => {
      guest.reboot(RESET_MS);
      this.around.events.emit('rebooted', this.uuid);
    });
  }

  injectNmi(): Promise<void> {
    return this.#inGuest((guest) => guest.say('NMI received.'));
  }

  pressKey(key: string): Promise<void> {
    return this.#inGuest((guest) => guest.say(`${key} pressed.`));
  }

  sendBreak(): Promise<void> {
    return this.#inGuest((guest) => guest.say('Break received.'));
  }

  /** A simulated guest has no saved memory. */
  discardStaleMemory(): Promise<void> {
    return Promise.resolve();
  }

  /** It cannot reboot while the gateway is down, so it needs neither an order nor a mark for that. */
  setRebootOrder(): Promise<void> {
    return Promise.resolve();
  }

  leaveMark(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  hasResetSince(): Promise<boolean> {
    return Promise.resolve(false);
  }

  cpuTime(): Promise<{ usedMs: number; vcpus: number }> {
    return this.#on(({ definition, guest }) => {
      const { vcpus } = guest?.hardware ?? definition.hardware;
      return { usedMs: performance.now() * vcpus * LOAD, vcpus };
    });
  }

  startedWith(): Promise<StartSettings | undefined> {
    return this.#on(({ guest }) => guest && settingsOf(guest));
  }

  changeMedium(slot: MediaSlot, image: AttachedImage | undefined): Promise<void> {
    return this.#changeSettings(({ images }) => {
      const { [slot]: held, ...others } = images;
      if (held?.path === image?.path) return undefined;
      return { images: image ? { ...others, [slot]: image } : others };
    });
  }

  setLink(mac: string, up: boolean): Promise<void> {
    return this.#changeSettings(({ linksDown = [] }) => ({
      linksDown: [...linksDown.filter((each) => each !== mac), ...(up ? [] : [mac])],
    }));
  }

  diskCapacities(): Promise<Record<string, number>> {
    return this.#on(({ definition }) =>
      Object.fromEntries(definition.hardware.disks.map(({ id, bytes }) => [id, bytes])),
    );
  }

  openConsole(): Promise<Duplex> {
    return this.#on(({ definition }) => {
      const guest = this.around.guests.get(this.uuid);
      if (!guest) throw new ConflictError(`${definition.name} is off`);
      return guest.openConsole();
    });
  }

  openScreen(): Promise<Duplex> {
    return Promise.reject(new UnsupportedError('a simulated machine has no screen'));
  }

  beginGuest(): Guest {
    const guest = new Guest(this.uuid, this.around, {
      powerOff: () => this.#stop('shutdown'),
      note: (message) => this.around.events.emit('noted', this.uuid, message),
    });
    this.around.guests.set(this.uuid, guest);
    return guest;
  }

  endGuest(): void {
    this.around.guests.get(this.uuid)?.end();
    this.around.guests.delete(this.uuid);
  }

  #stop(cause: StopCause): void {
    const { hypervisor, events } = this.around;
    if (!hypervisor.machines.get(this.uuid)?.guest) return;
    hypervisor.change(this.uuid, { guest: undefined });
    this.endGuest();
    events.emit('stateChanged', this.uuid);
    events.emit('stopped', this.uuid, Promise.resolve(cause));
  }

  #on<T>(work: (machine: StoredMachine) => T): Promise<T> {
    return onMachine(this.around.hypervisor, this.uuid, work);
  }

  #inGuest(work: (guest: Guest) => void): Promise<void> {
    return this.#on(() => {
      const guest = this.around.guests.get(this.uuid);
      if (guest) work(guest);
    });
  }

  #changeSettings(change: (now: StartSettings) => Partial<StartSettings> | undefined) {
    return this.#on(({ guest }) => {
      const changed = guest && change(settingsOf(guest));
      if (!changed) return;
      const settings = { ...settingsOf(guest), ...changed };
      this.around.hypervisor.change(this.uuid, { guest: { ...guest, settings } });
    });
  }
}
