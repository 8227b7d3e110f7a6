import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { millisecondsOf, type Simulation } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import type { Hypervisor, StoredMachine } from '@softmetal/simulator';
import type { StartSettings } from '../bmc';
import type { MediaSettings } from '../media/settings';
import { boot } from './firmware';
import { type GuestView, guestViewOf } from './hardware';
import { IronicAgent } from './ironic-agent/agent';
import { AgentMemory } from './ironic-agent/memory';
import type { AgentServer } from './ironic-agent/server';
import { type Computer, request } from './computer';

export interface GuestParts {
  hypervisor: Hypervisor;
  agents: AgentServer;
  media: MediaSettings;
}

/** What a guest that has booted needs in order to go on in the gateway's next process. */
const Memory = z.object({ screen: z.array(z.string()), agent: AgentMemory.optional() });

const SCREEN_LINES = 40;
const MAX_LINE_LENGTH = 300;

/** The hypervisor stores these without a schema, and only `SimulatedDomain` writes them. */
export const settingsOf = ({ settings }: { settings?: unknown }) => settings as StartSettings;

/** A simulated machine while it is on: its console, its firmware, and whatever that has booted. */
export class Guest implements Computer {
  readonly #consoles = new Set<Duplex>();
  #screen: string[] = [];
  #boot = new AbortController();
  #hasRun = false;
  #onCommissioned: (() => void) | undefined;

  constructor(
    readonly uuid: string,
    private readonly parts: GuestParts,
    private readonly chassis: { powerOff: () => void; note: (message: string) => void },
  ) {}

  get signal(): AbortSignal {
    return this.#boot.signal;
  }

  get settings(): StartSettings {
    return settingsOf(this.#stored.guest ?? {});
  }

  get view(): GuestView {
    return guestViewOf(this.#stored, this.settings);
  }

  get simulation(): Simulation {
    return this.#stored.definition.simulation ?? {};
  }

  get ownBootOrder(): StoredMachine['definition']['hardware']['boot'] {
    return (this.#stored.guest ?? this.#stored.definition).hardware.boot;
  }

  mediumAt(path: string): StoredMachine['media'][string] | undefined {
    return this.#stored.media[path];
  }

  /** Does nothing to a guest that runs. */
  run(delayMs = 0): void {
    if (this.#hasRun) return;
    this.#hasRun = true;
    const { signal } = this;
    this.#run(delayMs, signal).catch((error: unknown) => {
      if (!signal.aborted) this.announce(`The guest has crashed: ${messageOf(error)}`);
    });
  }

  reboot(delayMs: number): void {
    this.say('Rebooting.');
    this.#remember(undefined);
    this.#boot.abort();
    [this.#boot, this.#hasRun] = [new AbortController(), false];
    this.run(delayMs);
  }

  shutDown(): void {
    this.say('Powering off.');
    // The console, and whoever has asked, hear of it first.
    sleep(0, undefined, { signal: this.signal })
      .then(this.chassis.powerOff)
      .catch(() => undefined);
  }

  end(): void {
    this.#boot.abort();
    for (const console of this.#consoles) console.push(null);
    this.#consoles.clear();
  }

  onDefined(): void {
    if (this.#stored.definition.commissioned) this.#onCommissioned?.();
  }

  /** A boot takes no time, so a console starts with what the guest has printed so far. */
  openConsole(): Duplex {
    const console: Duplex = new Duplex({
      read: () => undefined,
      write: (bytes: Buffer, _encoding, done) => {
        if (bytes.includes('\r') || bytes.includes('\n'))
          this.#print('This machine is simulated, and has no shell.');
        done();
      },
    });
    for (const line of this.#screen) console.push(`${line}\r\n`);
    this.#consoles.add(console.once('close', () => this.#consoles.delete(console)));
    return console;
  }

  /** A line may quote a server or a file's name, so it loses its control codes. */
  say(text: string): void {
    const line = text.replace(/\p{Cc}+/gu, ' ').slice(0, MAX_LINE_LENGTH);
    this.#screen = [...this.#screen, line].slice(-SCREEN_LINES);
    this.#print(line);
  }

  announce(text: string): void {
    this.say(text);
    this.chassis.note(text);
  }

  wait(duration: string | undefined): Promise<void> {
    return sleep(millisecondsOf(duration ?? '0s'), undefined, { signal: this.signal });
  }

  async askForAddress(): Promise<void> {
    const { signal } = this;
    this.parts.hypervisor.change(this.uuid, { leasedAtMs: Date.now() });
    // A self-test switches a real machine off before it has fetched anything.
    if (!this.#stored.definition.commissioned)
      await new Promise<void>((resolve) => (this.#onCommissioned = resolve));
    signal.throwIfAborted();
  }

  request: Computer['request'] = (url, options) => {
    if (!this.view.nics.some(({ hasCarrier }) => hasCarrier))
      return Promise.reject(new Error('no interface has a link'));
    return request(url, { ...options, ca: this.parts.media.mediaCaFile, signal: this.signal });
  };

  write(keys: string[], image: string | null): void {
    const { disks } = this.#stored;
    const images = { ...disks.images, ...Object.fromEntries(keys.map((key) => [key, image])) };
    this.parts.hypervisor.change(this.uuid, { disks: { ...disks, images } });
  }

  get #stored(): StoredMachine {
    const stored = this.parts.hypervisor.machines.get(this.uuid);
    if (!stored) throw new Error('its machine has been removed');
    return stored;
  }

  async #run(delayMs: number, signal: AbortSignal): Promise<void> {
    let memory = Memory.safeParse(this.#stored.guest?.memory).data;
    if (memory) {
      this.#screen = memory.screen;
    } else {
      if (delayMs > 0) await sleep(delayMs, undefined, { signal });
      const kernelArguments = await boot(this);
      signal.throwIfAborted();
      const agent = kernelArguments === undefined ? undefined : { kernelArguments, commands: [] };
      this.#remember((memory = { screen: this.#screen, agent }));
    }
    if (!memory.agent) return;
    const save = (agent: AgentMemory) => {
      signal.throwIfAborted();
      this.#remember({ screen: this.#screen, agent });
    };
    await new IronicAgent(this, memory.agent, { save, server: this.parts.agents }).run();
  }

  #remember(memory: z.infer<typeof Memory> | undefined): void {
    const { guest } = this.#stored;
    if (guest) this.parts.hypervisor.change(this.uuid, { guest: { ...guest, memory } });
  }

  #print(line: string): void {
    for (const console of this.#consoles) console.push(`${line}\r\n`);
  }
}
