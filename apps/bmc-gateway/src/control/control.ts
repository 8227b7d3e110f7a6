import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { type ControlHandlers, gatewaySocket } from '@softmetal/bmc-control';
import { type BmcStatus, type ControlReply, RequestError } from '@softmetal/contracts';
import { type Bmc, ConflictError, MediaError, UnavailableError, UnsupportedError } from '../bmc';
import { Registry } from '../machines/registry';
import { Settings } from '../settings';
import { Tracer } from '../trace/tracer';

/** This also bounds how long a fault whose time is up is still reported. */
const STATUS_WAIT_MS = 1000;

/** Answers the agent, or the command line of a standalone gateway, on the control socket. */
@Injectable()
export class Control implements OnModuleInit, OnModuleDestroy {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  /** The BMCs that may have something to report, which are few. */
  private readonly marked = new Set<Bmc>();
  private readonly watched = new WeakSet<Bmc>();
  private last = { text: '', version: '' };
  private stop: (() => void) | undefined;

  private readonly handlers: ControlHandlers = {
    status: async ({ since }) => {
      if (this.status().version === since) {
        const signal = AbortSignal.timeout(STATUS_WAIT_MS);
        await once(this.changes, 'status', { signal }).catch(() => undefined);
      }
      return this.status();
    },
    'fault.add': ({ machines, id, rule }) =>
      this.count(machines, (bmc) => bmc.faults.add(id, rule)),
    'fault.clear': ({ machines = this.registry.all().map(({ bmc }) => bmc.machine.uuid) }) =>
      this.count(machines, (bmc) => bmc.faults.clear()),
    link: ({ machine, mac, up }) => this.count([machine], (bmc) => bmc.links.set(mac, up)),
    settings: ({ machine, boot, medium }) =>
      this.on(machine, async (bmc) => {
        if (medium?.url === null) await bmc.ejectMedia(medium.slot);
        else if (medium) await bmc.insertMedia(medium.slot, { url: medium.url });
        if (boot) await bmc.configure({ boot });
        if (boot ?? medium)
          bmc.emit('noted', 'An operator has changed the boot device or a medium');
        const { cd, usb } = bmc.media;
        const media = { ...(cd && { cd }), ...(usb && { usb }) };
        const bootDevices = [...bmc.machine.bootDevices];
        return { boot: bmc.boot, bootDevices, media, drives: await bmc.raid.drives() };
      }),
    trace: ({ machine, after }) => this.tracer.read(this.find(machine), after),
    'operation.begin': ({ machine, operation }) =>
      this.on(machine, async (bmc) => ({
        outcome: await bmc.resetter.begin(operation),
        mediaDirs: bmc.mediaDirs,
        files: bmc.resetter.filesIn(operation.snapshot),
      })),
    'operation.finish': ({ machine, operation, powerOn, ...saved }) =>
      this.on(machine, async (bmc) => {
        const outcome = await bmc.resetter.finish(operation, saved);
        if (powerOn && outcome.error === undefined) await bmc.act('on', { atOnce: true });
        return outcome;
      }),
    'snapshot.forget': ({ machine, snapshot }) =>
      this.on(machine, (bmc) => bmc.resetter.forget(snapshot).then(() => ({}))),
  };

  constructor(
    private readonly registry: Registry,
    private readonly tracer: Tracer,
    private readonly settings: Settings,
  ) {
    registry.on('served', (bmc) => {
      if (this.watched.has(bmc)) return;
      this.watched.add(bmc);
      const onChange = (): void => void this.changes.emit('status', this.marked.add(bmc));
      bmc.on('status', onChange).once('retired', onChange);
      onChange();
    });
  }

  async onModuleInit(): Promise<void> {
    this.stop = await gatewaySocket.serve(this.settings.mode.folder, this.handlers);
  }

  onModuleDestroy(): void {
    this.stop?.();
  }

  private status(): ControlReply<'status'> {
    this.requireMachinesKnown();
    const machines: Record<string, BmcStatus & { name: string }> = {};
    for (const bmc of this.marked) {
      const { status, machine } = bmc;
      if (bmc.retired || Object.keys(status).length === 0) this.marked.delete(bmc);
      else machines[machine.uuid] = { name: machine.name, ...status };
    }
    const text = JSON.stringify(machines);
    if (text !== this.last.text) this.last = { text, version: randomUUID() };
    return { version: this.last.version, machines };
  }

  private requireMachinesKnown(): void {
    if (!this.registry.complete)
      throw new RequestError('Unavailable', 'the gateway has not yet listed its machines');
  }

  private find(machine: string): Bmc {
    const bmc = this.registry.find(machine);
    if (bmc) return bmc;
    this.requireMachinesKnown();
    throw new RequestError('NotFound', `the gateway has no BMC for ${machine}`);
  }

  private async on<T>(machine: string, work: (bmc: Bmc) => Promise<T>): Promise<T> {
    try {
      return await work(this.find(machine));
    } catch (error) {
      if (error instanceof UnavailableError) throw new RequestError('Unavailable', error.message);
      if (
        error instanceof ConflictError ||
        error instanceof UnsupportedError ||
        error instanceof MediaError
      )
        throw new RequestError('Refused', error.message);
      throw error;
    }
  }

  /** If one of the machines does not exist, none is changed. */
  private async count(machines: string[], change: (bmc: Bmc) => Promise<number | boolean>) {
    const uuids = new Set(machines.map((machine) => this.find(machine).machine.uuid));
    const changes = await Promise.all([...uuids].map((uuid) => this.on(uuid, change)));
    return { changed: changes.reduce<number>((sum, each) => sum + Number(each), 0) };
  }
}
