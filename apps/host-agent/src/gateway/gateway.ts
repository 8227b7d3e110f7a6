import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { askGateway } from '@softmetal/bmc-control';
import type { BmcStatus, ControlName, ControlReply, ControlRequest } from '@softmetal/contracts';
import { Settings } from '../settings';

const RETRY_MS = 1000;

/** Talks to this host's gateway on its control socket, and follows what its BMCs have to report. */
@Injectable()
export class Gateway extends EventEmitter<{ changed: [] }> implements OnModuleDestroy {
  /** The gateway's last answer. It stays valid while the gateway is down, which has stored that state. */
  private known: ControlReply<'status'> = { version: '', machines: {} };
  private readonly stopped = new AbortController();

  constructor(private readonly settings: Settings) {
    super();
    void this.follow();
  }

  statusOf(uuid: string): BmcStatus | undefined {
    const { name, ...status } = this.known.machines[uuid] ?? { name: undefined };
    return name === undefined ? undefined : status;
  }

  ask<N extends ControlName>(name: N, data: ControlRequest<N>): Promise<ControlReply<N>> {
    return askGateway(this.settings.stateDir, name, data);
  }

  /** Afterwards, `statusOf` shows every change that the gateway has acknowledged. */
  async refresh(since?: string): Promise<void> {
    const status = await this.ask('status', { since });
    if (status.version === this.known.version) return;
    this.known = status;
    this.emit('changed');
  }

  onModuleDestroy(): void {
    this.stopped.abort();
  }

  private async follow(): Promise<void> {
    while (!this.stopped.signal.aborted)
      await this.refresh(this.known.version).catch(() =>
        sleep(RETRY_MS, undefined, { ref: false }),
      );
  }
}
