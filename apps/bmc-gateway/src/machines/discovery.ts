import {
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import pLimit from 'p-limit';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import type { Bmc } from '../bmc';
import { UnavailableError } from '../bmc/errors';
import { Settings } from '../settings';
import { BmcFactory } from './bmc-factory';
import { Recovery } from './recovery';
import { Registry } from './registry';
import { type Definition, MachineSource } from './source';

/** Bounds how long a change that raises no lifecycle event, such as `virsh metadata`, goes unseen. */
const FULL_PASS_MS = 60_000;
/** An agent deletes a machine's disks just after its domain, and that raises no event either. */
const DISKS_GONE_MS = 5000;

/**
 * Keeps the registry in step with the source's machines, and passes each machine's events on to its
 * BMC.
 */
@Injectable()
export class Discovery implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger('Discovery');
  /** The UUIDs whose definitions have changed. */
  private readonly changed = new Set<string>();

  private readonly marked = new Map<string, Definition>();
  private missedEvents = true;
  private fullPassAtMs = 0;
  private readonly serialize = pLimit(1);
  private readonly loop = new Loop({
    pass: () => this.settle(),
    periodMs: FULL_PASS_MS,
    onError: (error) => {
      if (!(error instanceof UnavailableError)) this.logger.error(messageOf(error));
    },
  });

  constructor(
    private readonly source: MachineSource,
    private readonly registry: Registry,
    private readonly bmcs: BmcFactory,
    private readonly recovery: Recovery,
    private readonly settings: Settings,
  ) {
    source
      .on('connectionChanged', () => this.resync())
      .on('stateChanged', (uuid) => registry.get(uuid)?.chassis.invalidatePower())
      .on('started', (uuid) =>
        this.notify(uuid, (bmc) =>
          bmc.chassis
            .onStarted()
            .then(() => bmc.attachMedia())
            .then(() => bmc.links.apply()),
        ),
      )
      .on('stopped', (uuid, cause) =>
        this.notify(uuid, (bmc) => bmc.chassis.onStopped(cause).then(() => bmc.raid.sweep())),
      )
      .on('rebooted', (uuid) => this.notify(uuid, (bmc) => bmc.chassis.onReboot()))
      .on('noted', (uuid, message) => registry.get(uuid)?.emit('noted', message))
      .on('changed', (uuid) => this.onChanged(uuid));
  }

  onApplicationBootstrap(): void {
    this.loop.wake();
  }

  /** Resolves once the registry shows every change that the source has announced. */
  settle(): Promise<void> {
    return this.serialize(() => this.pass());
  }

  /** Reads every machine now. Call this when `enrol` may decide differently. */
  refresh(): Promise<void> {
    return this.serialize(() => {
      this.missedEvents = true;
      return this.pass();
    });
  }

  /** Runs `enrol` again on the last definition of each marked machine, without asking the source. */
  enrolAgain(): Promise<void> {
    return this.serialize(async () => {
      for (const [uuid, definition] of this.marked) {
        // A machine that this fails for fails in the next pass too, which logs why.
        await this.serve(uuid, definition).catch(() => this.onChanged(uuid));
      }
    });
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop.stop();
    await this.recovery.stop();
    // A start that is cut short would leave its guest paused.
    await Promise.all(this.registry.all().map(({ bmc }) => bmc.retire()));
  }

  private onChanged(uuid: string): void {
    this.changed.add(uuid);
    this.loop.wake();
  }

  private resync(): void {
    for (const { bmc } of this.registry.all()) {
      bmc.chassis.invalidatePower();
      this.recovery.add(bmc);
    }
    this.missedEvents = true;
    this.loop.wake();
  }

  private notify(uuid: string, react: (bmc: Bmc) => Promise<void>): void {
    const bmc = this.registry.get(uuid);
    if (!bmc) return;
    react(bmc).catch((error: unknown) => {
      if (!bmc.retired) this.logger.error(`${bmc.machine.name}: ${messageOf(error)}`);
    });
  }

  private async pass(): Promise<void> {
    const isDue = !this.source.announcesEveryChange && performance.now() >= this.fullPassAtMs;
    const full = this.missedEvents || isDue;
    if (full) this.fullPassAtMs = performance.now() + FULL_PASS_MS;
    const changed = [...this.changed];
    this.changed.clear();
    this.missedEvents = false;
    try {
      const failures: string[] = [];
      for (const uuid of full ? await this.everyUuid() : changed) {
        await this.update(uuid).catch((error: unknown) => {
          if (error instanceof UnavailableError) throw error;
          failures.push(`cannot serve domain ${uuid}: ${messageOf(error)}`);
        });
      }
      this.registry.complete ||= full;
      if (failures.length > 0) throw new Error(failures.join('; '));
    } catch (error) {
      this.missedEvents = true;
      throw error;
    }
  }

  private async everyUuid(): Promise<Set<string>> {
    const served = this.registry.all().map(({ bmc }) => bmc.machine.uuid);
    return new Set([...(await this.source.list()), ...served, ...(await this.bmcs.uuids())]);
  }

  private async update(uuid: string): Promise<void> {
    const definition = await this.source.describe(uuid);
    if (definition?.mark && !this.settings.mode.source) this.marked.set(uuid, definition);
    else this.marked.delete(uuid);
    await this.serve(uuid, definition);
  }

  private async serve(uuid: string, definition: Definition | undefined): Promise<void> {
    const enrolment = definition && this.settings.mode.enrol(definition);
    let bmc = this.registry.get(uuid);
    if (!enrolment) {
      this.registry.delete(uuid);
      await bmc?.retire();
      if (bmc) this.logger.log(`no longer serving ${bmc.machine.name}`);
      // A domain that exists but is not ours keeps its state, because the cluster key may be the
      // wrong one.
      const isKept = definition === undefined && !(await this.bmcs.remove(uuid));
      if (isKept && bmc) setTimeout(() => this.onChanged(uuid), DISKS_GONE_MS).unref();
      return;
    }

    const { machine, login, endpoints } = enrolment;
    if (bmc) {
      await bmc.update(machine, login);
    } else {
      bmc = await this.bmcs.create(machine, login);
      this.recovery.add(bmc);
    }
    this.registry.set({ bmc, ...endpoints });
  }
}
