import { Controller } from '@nestjs/common';
import { EventPattern, MessagePattern } from '@nestjs/microservices';
import { Data } from '@softmetal/bus/nest';
import { HostPowerRequest, Placement, type Power } from '@softmetal/contracts';
import { Agent } from './agent';
import { relayPower } from './commission/power';

/** In these patterns, "*" is this host. */
@Controller()
export class AgentController {
  constructor(private readonly agent: Agent) {}

  @EventPattern('softmetal.state.placement.*')
  placement(@Data(Placement) placement: Placement): Promise<void> {
    return this.agent.offer(placement);
  }

  @MessagePattern('softmetal.host.*.power')
  power(@Data(HostPowerRequest) request: HostPowerRequest): Promise<{ power: Power }> {
    return relayPower(this.agent, request);
  }
}
