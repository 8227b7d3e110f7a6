import { Injectable, Logger } from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus } from '@softmetal/bus';
import { type ApiReply, Placement, RequestError, subjects } from '@softmetal/contracts';
import { Scheduler } from '../schedule/scheduler';
import { aheadOf } from './hold';
import { recoveredRecords } from './records';

@Injectable()
export class Recovery {
  private readonly logger = new Logger('recovery');

  constructor(
    private readonly scheduler: Scheduler,
    private readonly bus: Bus,
  ) {}

  /** Takes the placements of the hosts that are ahead of the store. If cut short, it can be run again. */
  async recover(): Promise<ApiReply<'store.recover'>> {
    await this.scheduler.settled();
    return this.scheduler.transact(async (store, { hosts, placements, hold }) => {
      const ahead = aheadOf(hosts, store.policies);
      if (ahead.length === 0) {
        if (hold !== undefined) throw new RequestError('Unavailable', hold);
        return { hosts: 0, fleets: 0 };
      }
      const held = await pLimit(16).map(ahead, (name) => this.placementOf(name));

      // The fleets first: once the last placement is in, planning goes on.
      const all = new Map([
        ...placements,
        ...held.map((placement) => [placement.host, placement] as const),
      ]);
      const records = recoveredRecords(store.fleets, [...all.values()]);
      for (const record of records) await store.putFleet(record);
      for (const placement of held) {
        const generation =
          Math.max(placement.generation, placements.get(placement.host)?.generation ?? 0) + 1;
        await store.putPlacement({ ...placement, generation });
      }
      this.logger.log(`took the placements of ${held.length} hosts`);
      return { hosts: held.length, fleets: records.length };
    });
  }

  private async placementOf(host: string): Promise<Placement> {
    const who = `the agent of ${host}, which must be started or retired first,`;
    const to = { subject: subjects.hostPlacement(host), name: 'placement', who, timeoutMs: 10_000 };
    const placement = await this.bus.request(to, {}, Placement);
    if (placement.host === host) return placement;
    throw new RequestError(
      'Refused',
      `the agent of ${host} sent the placement of ${placement.host}`,
    );
  }
}
