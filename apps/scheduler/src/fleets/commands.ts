import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Bus, HandledCommands } from '@softmetal/bus';
import type { Delivery } from '@softmetal/bus/nest';
import { api, type ApiReply, type ApiRequest } from '@softmetal/contracts';
import { Fleets } from './fleets';
import { Machines } from './machines';

/** CloudEvents makes `source` and `id` together unique. */
const commandKey = ({ source, id }: { source?: string; id?: string }): string =>
  createHash('sha256')
    .update(JSON.stringify([source, id]))
    .digest('hex');

/** The commands, each carried out once however often, and by whichever way, it arrives. */
@Injectable()
export class Commands {
  private readonly handled: HandledCommands;
  private readonly running = new Map<string, Promise<unknown>>();

  constructor(
    bus: Bus,
    private readonly fleets: Fleets,
    private readonly machines: Machines,
  ) {
    this.handled = new HandledCommands(bus);
  }

  async apply(manifest: unknown, delivery: Delivery): Promise<ApiReply<'fleet.apply'>> {
    const reply = await this.once(delivery, async () => {
      const reply = await this.fleets.apply(manifest, {}, delivery.requireCurrent);
      return { reply, acted: reply.fleets.some(({ result }) => result !== 'unchanged') };
    });
    return api['fleet.apply'].reply.parse(reply);
  }

  async delete(
    ref: ApiRequest<'fleet.delete'>,
    delivery: Delivery,
  ): Promise<ApiReply<'fleet.delete'>> {
    const reply = await this.once(delivery, async () => ({
      reply: await this.fleets.delete(ref, {}, delivery.requireCurrent),
      acted: true,
    }));
    return api['fleet.delete'].reply.parse(reply);
  }

  /** The agent remembers the key too, for a scheduler that dies between the action and its note. */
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

  /** A command that failed or changed nothing is not noted, and may be sent again. */
  private once(
    { event }: Delivery,
    work: (key: string) => Promise<{ reply: object; acted: boolean }>,
  ): Promise<unknown> {
    const key = commandKey(event ?? {});
    const run = async (): Promise<unknown> => {
      const earlier = await this.handled.replyTo(key);
      if (earlier !== undefined) return earlier;
      const { reply, acted } = await work(key);
      if (acted) await this.handled.remember(key, reply);
      return reply;
    };
    const running = this.running.get(key) ?? run().finally(() => this.running.delete(key));
    this.running.set(key, running);
    return running;
  }
}
