import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, MessagePattern } from '@nestjs/microservices';
import { Data, type Delivery } from '@softmetal/bus/nest';
import { api, type ApiReply, type ApiRequest, subjects } from '@softmetal/contracts';
import { Commands } from './fleets/commands';

/** Each command is taken durably, where a refusal becomes command.rejected, and as a request. */
@Controller()
export class CommandsController {
  constructor(private readonly commands: Commands) {}

  @MessagePattern(subjects.api('fleet.apply'))
  apply(
    @Data(api['fleet.apply'].request) data: ApiRequest<'fleet.apply'>,
    @Ctx() delivery: Delivery,
  ): Promise<ApiReply<'fleet.apply'>> {
    return this.commands.apply(data, delivery);
  }

  @EventPattern(subjects.command('fleet.apply'))
  applyDurably(
    @Data(api['fleet.apply'].request) data: ApiRequest<'fleet.apply'>,
    @Ctx() delivery: Delivery,
  ): Promise<unknown> {
    return this.commands.apply(data, delivery);
  }

  @MessagePattern(subjects.api('fleet.delete'))
  delete(
    @Data(api['fleet.delete'].request) data: ApiRequest<'fleet.delete'>,
    @Ctx() delivery: Delivery,
  ): Promise<ApiReply<'fleet.delete'>> {
    return this.commands.delete(data, delivery);
  }

  @EventPattern(subjects.command('fleet.delete'))
  deleteDurably(
    @Data(api['fleet.delete'].request) data: ApiRequest<'fleet.delete'>,
    @Ctx() delivery: Delivery,
  ): Promise<unknown> {
    return this.commands.delete(data, delivery);
  }

  @MessagePattern(subjects.api('machine.power'))
  power(
    @Data(api['machine.power'].request) data: ApiRequest<'machine.power'>,
    @Ctx() delivery: Delivery,
  ): Promise<ApiReply<'machine.power'>> {
    return this.commands.power(data, delivery);
  }

  @EventPattern(subjects.command('machine.power'))
  powerDurably(
    @Data(api['machine.power'].request) data: ApiRequest<'machine.power'>,
    @Ctx() delivery: Delivery,
  ): Promise<unknown> {
    return this.commands.power(data, delivery);
  }
}
