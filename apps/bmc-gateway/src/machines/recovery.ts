import { Injectable, Logger } from '@nestjs/common';
import pLimit from 'p-limit';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import type { Bmc } from '../bmc';
import { UnavailableError } from '../bmc/errors';
import { MachineSource } from './source';

/** Leaves room among the connection's open calls for power queries. */
const CONCURRENCY = 2;

/** Brings BMCs up to date after events may have been missed, and retries those that fail. */
@Injectable()
export class Recovery {
  private readonly logger = new Logger('Recovery');
  private readonly pending = new Set<Bmc>();
  private lastProblem = '';
  private readonly loop = new Loop({
    pass: () => this.pass(),
    periodMs: 60_000,
    onError: (error) => {
      const problem = messageOf(error);
      // Discovery logs a lost connection. It does not hear of virtstoraged's outage.
      const logged = error instanceof UnavailableError && !this.source.connected;
      if (logged || problem === this.lastProblem) return;
      this.lastProblem = problem;
      this.logger.warn(`${problem}; trying again`);
    },
  });

  constructor(private readonly source: MachineSource) {
    // A machine cannot start before its networks have.
    source.on('networkChanged', this.loop.wake);
  }

  add(bmc: Bmc): void {
    this.pending.add(bmc);
    this.loop.wake();
  }

  stop(): Promise<void> {
    this.pending.clear();
    return this.loop.stop();
  }

  private async pass(): Promise<void> {
    if (this.pending.size === 0) return;
    const hostBoot = await this.source.hostBoot();
    const failures: string[] = [];
    await pLimit(CONCURRENCY).map([...this.pending], async (bmc) => {
      // The BMC is removed first, so that another outage during this work adds it again.
      if (!this.pending.delete(bmc) || bmc.retired) return;
      try {
        await bmc.chassis.restore(hostBoot);
        bmc.powerDelay.resume();
        await bmc.links.apply();
        await bmc.updater.resume();
        await bmc.raid.sweep();
        await bmc.sweepMedia();
        await bmc.attachMedia();
      } catch (error) {
        this.pending.add(bmc);
        failures.push(`cannot restore ${bmc.machine.name}: ${messageOf(error)}`);
      }
    });
    if (failures.length > 0) throw new Error(failures.sort().join('; '));
    this.lastProblem = '';
  }
}
