import { Controller } from '@nestjs/common';
import { EventPattern, MessagePattern } from '@nestjs/microservices';
import { Data } from '@softmetal/bus/nest';
import {
  bmcControl,
  HostBmcRequest,
  HostPowerRequest,
  Image,
  Placement,
  RequestError,
  SealedToHost,
  type ImageSize,
  type Power,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Agent } from './agent';
import { HostBackend } from './backend';
import { Gateway } from './gateway/gateway';
import { AcceptedPlacement } from './placement/accepted-placement';
import { assignmentsOf } from './placement/assignments';
import { Reporter } from './reporter';
import { Secrets } from './secrets';
import { BmcClient } from './self-test/bmc-client';
import { SelfTests } from './self-test/self-tests';

const RESET_TYPES = { on: 'On', off: 'ForceOff', cycle: 'PowerCycle' } as const;
const MAX_CACHED_REPLIES = 1000;

/** In these patterns, "*" stands for this host. */
@Controller()
export class AgentController {
  /** Replies to power requests by their keys, so that a request which is sent again acts only once. */
  private readonly replies = new Map<string, Promise<{ power: Power }>>();

  constructor(
    private readonly agent: Agent,
    private readonly accepted: AcceptedPlacement,
    private readonly backend: HostBackend,
    private readonly selfTests: SelfTests,
    private readonly bmc: BmcClient,
    private readonly secrets: Secrets,
    private readonly gateway: Gateway,
    private readonly reporter: Reporter,
  ) {}

  @EventPattern('softmetal.state.placement.*')
  offer(@Data(Placement) placement: Placement): Promise<void> {
    return this.agent.offer(placement);
  }

  @MessagePattern('softmetal.host.*.placement')
  placement(): Placement {
    return this.accepted.current;
  }

  @MessagePattern('softmetal.host.*.secrets')
  async receiveSecrets(@Data(SealedToHost) message: SealedToHost): Promise<object> {
    await this.secrets.receive(message);
    return {};
  }

  /** A change is reported before it is answered, so that the caller's next list shows it. */
  @MessagePattern('softmetal.host.*.bmc')
  async askGateway(@Data(HostBmcRequest) { name, data }: HostBmcRequest): Promise<object> {
    const reply = await this.gateway.ask(name, bmcControl[name].request.parse(data));
    if (name !== 'trace' && name !== 'settings')
      await this.gateway.refresh().then(() => this.reporter.send());
    return reply;
  }

  @MessagePattern('softmetal.host.*.image')
  measureImage(@Data(Image) image: Image): Promise<ImageSize> {
    return this.backend.measureImage(image);
  }

  @MessagePattern('softmetal.host.*.power')
  power(@Data(HostPowerRequest) request: HostPowerRequest): Promise<{ power: Power }> {
    const { key, action } = request;
    const earlier = this.replies.get(key);
    if (earlier) return earlier;
    const reply = this.forwardToBmc(request);
    if (action === 'status') return reply;
    reply.catch(() => this.replies.delete(key));
    this.replies.set(key, reply);
    const [oldest = key] = this.replies.keys();
    if (this.replies.size > MAX_CACHED_REPLIES) this.replies.delete(oldest);
    return reply;
  }

  /** Only the gateway changes a machine's power. */
  private async forwardToBmc({ uuid, action }: HostPowerRequest): Promise<{ power: Power }> {
    const target = assignmentsOf(this.accepted.current).find(
      ({ machine }) => machine.uuid === uuid,
    );
    if (!target) throw new RequestError('Unavailable', 'its host has not received it yet');
    if (action !== 'status' && this.selfTests.stateOf(uuid) === 'running') {
      throw new RequestError('Unavailable', 'its self-test is running: wait until it is Ready');
    }
    try {
      const bmc = this.bmc.asOperator(target);
      if (action !== 'status') await bmc.reset(RESET_TYPES[action]);
      return { power: await bmc.power() };
    } catch (error) {
      throw new RequestError('Unavailable', messageOf(error));
    }
  }
}
