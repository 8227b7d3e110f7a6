import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import * as z from 'zod';
import { RequestError, type SimulatedPorts } from '@softmetal/contracts';
import { Journal } from './journal';
import { PortPool, type PortRange } from './port-pool';
import { Definition, Hardware, hypervisorSocket, type MachineState } from './protocol';

/** A disk holds no bytes, only the name of the image that was written to it. */
const Disks = z.object({
  /** By a drive's ID or a volume's path. An erased disk has null, and an untouched one no entry. */
  images: z.record(z.string(), z.string().nullable()),
  /** The size of each RAID volume, by its path. */
  volumes: z.record(z.string(), z.number()),
});
const NEW_DISKS: z.infer<typeof Disks> = { images: {}, volumes: {} };

const StoredMachine = z.object({
  definition: Definition,
  port: z.int().optional(),
  disks: Disks,
  snapshots: z.record(z.string(), Disks),
  /** All that is kept of each medium, by its path: its name, and the agent's kernel arguments in it. */
  media: z.record(z.string(), z.object({ name: z.string(), arguments: z.string().optional() })),
  leasedAtMs: z.number().optional(),
  /** The gateway gives `settings` and `memory` their meaning. */
  guest: z
    .object({
      id: z.string(),
      hardware: Hardware,
      settings: z.unknown(),
      memory: z.unknown().optional(),
    })
    .optional(),
});
export type StoredMachine = z.infer<typeof StoredMachine>;

export interface HypervisorOptions {
  folder: string;
  bind: string;
  redfishPort: number;
  ipmiPorts: PortRange;
}

const CHANGES_WAIT_MS = 60_000;

/** A vendor's paths, and some quirks, work only on a port that shows one machine alone. */
const needsRedfishPort = ({ profile: { vendor = 'generic', quirks = [] } = {} }: Definition) =>
  vendor !== 'generic' || quirks.length > 0;

/**
 * Stands where libvirtd does for real hosts: it stores the machines of every simulated host, the agents
 * define them through its socket, and the gateway starts and stops them.
 */
export class Hypervisor extends EventEmitter<{
  defined: [uuid: string];
  changed: [];
  serving: [];
}> {
  /** The gateway fills this in. */
  gateway: {
    /** Resolves once the BMCs match the definitions. */
    settle(): Promise<void>;
    portFailureOf(uuid: string): string | undefined;
  } = { settle: () => Promise.resolve(), portFailureOf: () => undefined };

  readonly #ports: PortPool;
  readonly #byHost = new Map<string, Set<string>>();
  /** For each host, the version at which one of its machines was last announced. */
  readonly #changedAt = new Map<string, number>();
  readonly #serialize = pLimit(1);
  readonly #run = randomUUID();
  #version = 0;
  /** The hosts that have an agent. Until the agents have said so, all count. */
  #hosts: ReadonlySet<string> | undefined;
  #stopServing: (() => void) | undefined;

  private constructor(
    private readonly journal: Journal<StoredMachine>,
    private readonly options: HypervisorOptions,
  ) {
    super();
    this.#ports = new PortPool(options.bind, options.ipmiPorts);
    for (const machine of journal.all.values()) this.#index(machine);
  }

  static async open(options: HypervisorOptions): Promise<Hypervisor> {
    await mkdir(options.folder, { recursive: true, mode: 0o700 });
    const journal = await Journal.open(join(options.folder, 'machines.jsonl'), StoredMachine);
    const hypervisor = new Hypervisor(journal, options);
    // A limit may have been raised for the machines that have no port yet.
    for (const machine of journal.all.values())
      if (machine.port === undefined) await hypervisor.#define(machine.definition);
    return hypervisor;
  }

  get machines(): ReadonlyMap<string, StoredMachine> {
    return this.journal.all;
  }

  get isServing(): boolean {
    return this.#stopServing !== undefined;
  }

  portsOf({ definition, port }: StoredMachine): SimulatedPorts {
    const shared = this.options.redfishPort;
    if (port === undefined || !this.#ports.isOpen(port)) return { redfish: shared };
    return { redfish: needsRedfishPort(definition) ? port : shared, ipmi: port };
  }

  change(uuid: string, change: Partial<Omit<StoredMachine, 'definition' | 'port'>>): void {
    const before = this.#find(uuid);
    const after = { ...before, ...change };
    this.journal.set(uuid, after);
    if (after.guest?.id !== before.guest?.id) this.announce(uuid);
  }

  /** Has the machine's agent look at it again. */
  announce(uuid: string): void {
    const host = this.machines.get(uuid)?.definition.host;
    if (host !== undefined) this.#changedAt.set(host, ++this.#version);
    this.emit('changed');
  }

  /** A host that is no longer simulated is like one that is switched off: its machines stay, and have no BMCs. */
  hasHostOf({ definition }: StoredMachine): boolean {
    return this.#hosts?.has(definition.host) ?? true;
  }

  async serve(): Promise<void> {
    this.#stopServing = await hypervisorSocket.serve(this.options.folder, {
      sync: async ({ host, define, remove }) => {
        if (define.length + remove.length > 0) {
          await this.#serialize(async () => {
            for (const uuid of remove) this.#remove(uuid);
            for (const definition of define) await this.#define(definition);
          });
          await this.gateway.settle();
        }
        const machines = [...(this.#byHost.get(host) ?? [])].map((uuid) => this.#stateOf(uuid));
        return { machines, ipmi: this.#ports.room };
      },
      hosts: ({ names }) => {
        const [before, now] = [this.#hosts, new Set(names)];
        this.#hosts = now;
        for (const [uuid, machine] of this.machines) {
          const { host } = machine.definition;
          if (now.has(host) === (before?.has(host) ?? true)) continue;
          this.#index(machine);
          this.emit('defined', uuid);
        }
        return {};
      },
      inspect: ({ uuid }) => this.#stateOf(uuid),
      changes: async ({ run, version }) => {
        if (run !== this.#run) return { run: this.#run, version: this.#version };
        const signal = AbortSignal.timeout(CHANGES_WAIT_MS);
        if (version === this.#version)
          await once(this, 'changed', { signal }).catch(() => undefined);
        const hosts = [...this.#changedAt].flatMap(([host, at]) => (at > version ? host : []));
        return { run, version: this.#version, hosts };
      },
      'disks.save': ({ uuid, snapshot }) => {
        const { disks, snapshots, definition } = this.#find(uuid);
        this.change(uuid, { snapshots: { ...snapshots, [snapshot]: disks } });
        return { bytes: 0, files: definition.hardware.disks.length };
      },
      'disks.reset': ({ uuid, snapshot }) => {
        const disks = snapshot === undefined ? NEW_DISKS : this.#find(uuid).snapshots[snapshot];
        if (!disks) throw new RequestError('Refused', 'the snapshot has lost its disks');
        this.change(uuid, { disks });
        return {};
      },
    });
    this.emit('serving');
  }

  stopServing(): void {
    this.#stopServing?.();
    this.#stopServing = undefined;
    this.emit('serving');
  }

  #find(uuid: string): StoredMachine {
    const machine = this.machines.get(uuid);
    if (machine) return machine;
    throw new RequestError('NotFound', `there is no simulated machine ${uuid}`);
  }

  #stateOf(uuid: string): MachineState {
    const machine = this.#find(uuid);
    const { definition, guest, leasedAtMs } = machine;
    const { name, installation, commissioned, revision, hardware } = definition;
    const pending =
      guest !== undefined && JSON.stringify(guest.hardware) !== JSON.stringify(hardware);
    const portFailure = this.gateway.portFailureOf(uuid);
    const ports = portFailure ? { redfish: this.options.redfishPort } : this.portsOf(machine);
    const running = { ports, portFailure, guest: guest?.id, pending, leasedAtMs };
    return { uuid, name, installation, commissioned, revision, ...running };
  }

  async #define(definition: Definition): Promise<void> {
    const { uuid, snapshots: kept } = definition;
    const port = this.machines.get(uuid)?.port ?? (await this.#ports.take());
    const before = this.machines.get(uuid);
    if (before?.definition === definition && port === undefined) return;
    const saved = Object.entries(before?.snapshots ?? {});
    const snapshots = Object.fromEntries(saved.filter(([id]) => kept?.includes(id) ?? true));
    const machine = { disks: NEW_DISKS, media: {}, ...before, definition, port, snapshots };
    this.journal.set(uuid, machine);
    this.#index(machine);
    this.emit('defined', uuid);
  }

  #index(machine: StoredMachine): void {
    const { definition, port } = machine;
    const { host, uuid } = definition;
    this.#byHost.set(host, (this.#byHost.get(host) ?? new Set()).add(uuid));
    const sockets = needsRedfishPort(definition) ? 2 : 1;
    if (port !== undefined) this.#ports.use(port, this.hasHostOf(machine) ? sockets : 0);
  }

  #remove(uuid: string): void {
    const machine = this.machines.get(uuid);
    if (!machine) return;
    this.journal.set(uuid, undefined);
    this.#byHost.get(machine.definition.host)?.delete(uuid);
    if (machine.port !== undefined) this.#ports.release(machine.port);
    this.emit('defined', uuid);
  }
}
