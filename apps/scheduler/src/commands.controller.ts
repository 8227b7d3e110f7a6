import { Controller } from '@nestjs/common';
import { EventPattern } from '@nestjs/microservices';
import { Data } from '@softmetal/bus/nest';
import { api, type ApiRequest, subjects } from '@softmetal/contracts';
import { Fleets } from './fleets/fleets';
import { Machines } from './fleets/machines';

/** The durable form of the requests that change something. A refusal becomes command.rejected. */
@Controller()
export class CommandsController {
  constructor(
    private readonly fleets: Fleets,
    private readonly machines: Machines,
  ) {}

  @EventPattern(subjects.command('fleet.apply'))
  async apply(@Data(api['fleet.apply'].request) manifest: unknown): Promise<void> {
    await this.fleets.apply(manifest);
  }

  @EventPattern(subjects.command('fleet.delete'))
  async delete(@Data(api['fleet.delete'].request) ref: ApiRequest<'fleet.delete'>): Promise<void> {
    await this.fleets.delete(ref);
  }

  @EventPattern(subjects.command('machine.power'))
  async power(
    @Data(api['machine.power'].request) request: ApiRequest<'machine.power'>,
  ): Promise<void> {
    await this.machines.power(request);
  }
}
