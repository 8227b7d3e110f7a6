import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import pLimit, { type LimitFunction } from 'p-limit';
import * as z from 'zod';
import { post } from '@softmetal/download';
import { messageOf } from '@softmetal/errors';
import { retry } from '@softmetal/retry';
import type { Bmc, Subscription } from '../../bmc';
import { Registry } from '../../machines/registry';
import { guard } from '../../media/download';
import { Settings } from '../../settings';
import { type EventRecord, eventText, onEvent } from './records';

export const DELIVERY = { retries: 3, retrySeconds: 2, timeoutMs: 10_000 };
/** While this many events are waiting for a destination, new ones are dropped. */
const MAX_WAITING = 64;

export const Headers = z.record(z.string(), z.string());

function wants({ registries, resourceTypes }: Subscription, record: EventRecord): boolean {
  const passes = (filter: string[], value = '') => filter.length === 0 || filter.includes(value);
  const [registry] = record.message.MessageId.split('.');
  return (
    !record.resourceType ||
    (passes(registries, registry) && passes(resourceTypes, record.resourceType))
  );
}

/** Sends each BMC's events to its subscribers, in order and in the background. Waiting events are not stored. */
@Injectable()
export class EventPusher implements OnModuleDestroy {
  private readonly logger = new Logger('Events');
  private readonly followed = new WeakSet<Bmc>();
  private readonly queues = new WeakMap<Subscription, LimitFunction>();
  private readonly running = new Set<AbortController>();
  private isStopping = false;

  constructor(
    registry: Registry,
    private readonly settings: Settings,
  ) {
    registry.on('served', (bmc) => {
      if (!this.followed.has(bmc)) onEvent(bmc, (record) => this.push(bmc, record));
      this.followed.add(bmc);
    });
  }

  push(bmc: Bmc, record: EventRecord, subscriptions = bmc.subscriptions): void {
    for (const subscription of subscriptions.filter((each) => wants(each, record))) {
      const { context, eventTypes, url } = subscription;
      const type = eventTypes.includes('Alert') ? 'Alert' : 'Other';
      const queue = this.queues.get(subscription) ?? pLimit(1);
      this.queues.set(subscription, queue);
      const drop = (cause: unknown) =>
        this.logger.warn(
          `${bmc.machine.name}: an event for ${new URL(url).host} is dropped: ${messageOf(cause)}`,
        );
      const text = eventText(record, { type, context });
      if (queue.pendingCount >= MAX_WAITING) drop(`${MAX_WAITING} others are waiting`);
      else queue(() => this.deliver(bmc, subscription, text)).catch(drop);
    }
  }

  onModuleDestroy(): void {
    this.isStopping = true;
    for (const delivery of this.running) delivery.abort();
  }

  private async deliver(bmc: Bmc, subscription: Subscription, text: string): Promise<void> {
    const { url, sealedHeaders, verifyCertificate } = subscription;
    const { mode, media } = this.settings;
    const own = Headers.parse(JSON.parse(mode.key.open(sealedHeaders) ?? '{}'));
    const cancel = new AbortController();
    const attempt = async (): Promise<void> => {
      if (this.isStopping || !bmc.subscriptions.includes(subscription)) return;
      const status = await post(new URL(url), text, {
        signal: cancel.signal,
        silenceMs: DELIVERY.timeoutMs,
        headers: { ...own, 'content-type': 'application/json' },
        ...guard({ verifyCertificate, certificates: media.mediaCaFile ? [media.mediaCaFile] : [] }),
      });
      if (status >= 300) throw new Error(`it answered ${status}`);
    };
    const delayMs = DELIVERY.retrySeconds * 1000;
    const retries = { attempts: DELIVERY.retries + 1, firstDelayMs: delayMs, maxDelayMs: delayMs };
    this.running.add(cancel);
    await retry(attempt, { ...retries, signal: cancel.signal }).finally(() =>
      this.running.delete(cancel),
    );
  }
}
