import { createHash, randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type * as z from 'zod';
import { Bus, HandledCommands } from '@softmetal/bus';
import type { Delivery } from '@softmetal/bus/nest';
import {
  api,
  type ApiName,
  type ApiReply,
  type ApiRequest,
  type FleetRef,
} from '@softmetal/contracts';
import type { Order } from '../operations/operations';
import { Scheduler } from '../schedule/scheduler';
import type { Requester } from './admission';
import { Fleets, type Precondition } from './fleets';
import { Machines } from './machines';

/** CloudEvents makes `source` and `id` together unique. */
const commandKey = ({ source, id }: { source?: string; id?: string }): string =>
  createHash('sha256')
    .update(JSON.stringify([source, id]))
    .digest('hex');

/** Another replica has carried out a copy of the command. */
class AlreadyHandled extends Error {}

/**
 * Carries out each command once, however often it arrives and whether as a request or from the
 * stream.
 */
@Injectable()
export class Commands {
  private readonly handled: HandledCommands;
  private readonly running = new Map<string, Promise<unknown>>();

  constructor(
    bus: Bus,
    private readonly scheduler: Scheduler,
    private readonly fleets: Fleets,
    private readonly machines: Machines,
  ) {
    this.handled = new HandledCommands(bus);
  }

  apply(
    manifest: unknown,
    delivery: Delivery,
    requester: Requester = {},
  ): Promise<ApiReply<'fleet.apply'>> {
    return this.plan('fleet.apply', delivery, ({ precondition }) =>
      this.fleets.apply(manifest, requester, precondition),
    );
  }

  delete(
    ref: ApiRequest<'fleet.delete'>,
    delivery: Delivery,
    requester: Requester = {},
  ): Promise<ApiReply<'fleet.delete'>> {
    return this.plan('fleet.delete', delivery, ({ precondition }) =>
      this.fleets.delete(ref, requester, precondition),
    );
  }

  rotate(ref: FleetRef, delivery: Delivery): Promise<ApiReply<'fleet.rotate'>> {
    return this.plan('fleet.rotate', delivery, ({ precondition }) =>
      this.fleets.rotate(ref, precondition),
    );
  }

  /**
   * Stores the reply even if the command found nothing to change. A copy of it that another replica
   * reads late would otherwise undo what its sender has changed since.
   */
  async run<N extends ApiName>(
    name: N,
    delivery: Delivery,
    work: (order: Order) => Promise<object>,
  ): Promise<ApiReply<N>> {
    const reply = await this.once(delivery, async (key, precondition) => ({
      reply: await work({ key, precondition }),
      acted: true,
    }));
    const schema: z.ZodType = api[name].reply;
    // TypeScript does not carry N through the lookup of the schema.
    return schema.parse(reply) as ApiReply<N>;
  }

  /** Like `run`, but the reply waits until the change is planned. */
  plan<N extends ApiName>(
    name: N,
    delivery: Delivery,
    work: (order: Order) => Promise<object>,
  ): Promise<ApiReply<N>> {
    return this.scheduler.afterPlan(this.run(name, delivery, work));
  }

  /**
   * The agent remembers the key too, in case the scheduler dies after the action and before it
   * stores the reply.
   */
  async power(
    request: ApiRequest<'machine.power'>,
    delivery: Delivery,
  ): Promise<ApiReply<'machine.power'>> {
    const reply = await this.once(delivery, async (key) => ({
      reply: await this.machines.power(request, key),
      acted: request.action !== 'status',
    }));
    return api['machine.power'].reply.parse(reply);
  }

  /**
   * The reply of a command that failed or only asked for the power state is not stored, so the command
   * may be sent again.
   */
  private once(
    { event, requireCurrent }: Delivery,
    work: (key: string, precondition: Precondition) => Promise<{ reply: object; acted: boolean }>,
  ): Promise<unknown> {
    // A request with an empty body has no ID, so it is never a copy of another.
    const key = commandKey(event ?? { id: randomUUID() });
    // Another replica may have handled a copy of this command, and its sender may have made a newer
    // change since. This copy must not undo that change.
    const precondition = async (): Promise<void> => {
      await requireCurrent?.();
      if ((await this.handled.replyTo(key)) !== undefined) throw new AlreadyHandled();
    };
    const run = async (): Promise<unknown> => {
      const earlier = await this.handled.replyTo(key);
      if (earlier !== undefined) return earlier;
      try {
        const { reply, acted } = await work(key, precondition);
        if (acted) await this.handled.remember(key, reply);
        return reply;
      } catch (error) {
        if (error instanceof AlreadyHandled) return run();
        throw error;
      }
    };
    const running = this.running.get(key) ?? run().finally(() => this.running.delete(key));
    this.running.set(key, running);
    return running;
  }
}
