import {
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus, ReportWriter } from '@softmetal/bus';
import { HEARTBEAT_INTERVAL_MS } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { Operations } from '@softmetal/service';
import { Agent } from './agent';
import { Pace } from './settings';

/**
 * Sends the agent's newest report. It has its own loop, so that a long pass delays no heartbeat.
 */
@Injectable()
export class Reporter implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly serialize = pLimit(1);
  private readonly writer: ReportWriter;
  private readonly loop: Loop;

  constructor(
    bus: Bus,
    private readonly agent: Agent,
    { readyUnless }: Operations,
    private readonly pace: Pace,
  ) {
    this.loop = new Loop({
      periodMs: pace.isShared ? pace.passPeriodMs : HEARTBEAT_INTERVAL_MS,
      pass: () => this.send(),
      onError: (error) => new Logger('report').warn(`cannot report yet: ${messageOf(error)}`),
    });
    readyUnless(bus.outage);
    this.writer = new ReportWriter(bus);
    agent.on('report', this.loop.wake);
    bus.onReconnect(this.loop.wake);
  }

  /** Resolves once NATS has the report as it is now. */
  send(): Promise<void> {
    const sendNow = async (): Promise<void> => {
      const { report } = this.agent;
      if (report) await this.writer[this.pace.isShared ? 'sendIfChanged' : 'send'](report);
    };
    return this.serialize(() => this.pace.reports(sendNow));
  }

  sendAgain(): void {
    this.writer.forget();
    this.loop.wake();
  }

  onApplicationBootstrap(): void {
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }
}
