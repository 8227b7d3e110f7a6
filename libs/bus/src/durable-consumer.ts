import { setTimeout as sleep } from 'node:timers/promises';
import { AckPolicy, ConsumerEvents, type ConsumerMessages, type JsMsg, nanos } from 'nats';
import { messageOf } from '@softmetal/errors';
import { backoffMs } from '@softmetal/retry';
import type { Bus } from './bus';
import { isJetStreamUnready, JetStreamCode, unless } from './errors';
import type { Inbox } from './streams';

/** If a process dies, the message that it was handling is delivered again after this time. */
const ACK_WAIT_MS = 10_000;
const RETRY_MS = 250;
/**
 * This is longer than an election takes. In a cluster, a consumer can stay without a leader while
 * its stream is healthy.
 */
const STALLED_AFTER_MS = 12_000;

/**
 * Hands an inbox's messages to `handle` one at a time. A message is acknowledged only after
 * `handle` has resolved; until then it comes again, and those behind it wait.
 */
export class DurableConsumer {
  private messages: ConsumerMessages | undefined;
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>;

  constructor(
    private readonly bus: Bus,
    private readonly inbox: Inbox,
    private readonly handle: (message: JsMsg) => Promise<void>,
    private readonly warn: (message: string) => void,
  ) {
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.messages?.stop();
    await this.running;
  }

  private isStopped(): boolean {
    return this.stopping.signal.aborted;
  }

  private async run(): Promise<void> {
    let failingSinceMs: number | undefined;
    let replay = this.inbox.replay ?? false;
    // After a reconnection, the server may have lost the consumer or the stream. A crash can also lose
    // the acknowledgement of a message that has since been replaced, and NATS then waits for it for ever.
    const unsubscribe = this.bus.onReconnect(() => {
      failingSinceMs = undefined;
      replay ||= this.inbox.replay ?? false;
      this.messages?.stop();
    });
    let lastProblem: string | undefined;
    while (!this.isStopped()) {
      try {
        if (replay) {
          await this.remove();
          replay = false;
          failingSinceMs = undefined;
        }
        this.messages = await this.open();
        void this.stopWhenSilent(this.messages);
        failingSinceMs = undefined;
        lastProblem = undefined;
        if (this.isStopped()) this.messages.stop();
        for await (const message of this.messages) await this.deliver(message);
      } catch (error) {
        const problem = `cannot read ${this.inbox.subject} yet: ${messageOf(error)}`;
        if (problem !== lastProblem) this.warn(problem);
        lastProblem = problem;
        failingSinceMs = isJetStreamUnready(error)
          ? (failingSinceMs ?? performance.now())
          : undefined;
        // A new consumer delivers again what the stream still holds, which handlers allow for.
        if (performance.now() - (failingSinceMs ?? Infinity) > STALLED_AFTER_MS) replay = true;
        await sleep(RETRY_MS);
      }
    }
    unsubscribe();
  }

  private async remove(): Promise<void> {
    const { stream, name } = this.inbox;
    await unless(JetStreamCode.consumerNotFound, this.bus.manager.consumers.delete(stream, name));
  }

  /** Without this, the NATS client would wait for ever on a consumer that has no leader. */
  private async stopWhenSilent(messages: ConsumerMessages): Promise<void> {
    for await (const { type } of await messages.status()) {
      if (type === ConsumerEvents.HeartbeatsMissed) messages.stop();
    }
  }

  private async open(): Promise<ConsumerMessages> {
    const { stream, name, subject, pullMs: expires = 10_000 } = this.inbox;
    const { consumers } = this.bus.manager;
    const { ack_floor } = await consumers.add(stream, {
      durable_name: name,
      filter_subject: subject,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ACK_WAIT_MS),
      max_ack_pending: 1,
    });
    if (this.inbox.isWorkQueue) await this.removeHandled(ack_floor.stream_seq);
    const consumer = await this.bus.connection.jetstream().consumers.get(stream, name);
    return consumer.consume({ max_messages: 1, expires, abort_on_missing_resource: true });
  }

  /**
   * A crash of NATS can bring back messages that were acknowledged. They would stay for ever, with any
   * password in them, and a consumer that is made anew would deliver them again.
   */
  private async removeHandled(lastHandled: number): Promise<void> {
    const { streams } = this.bus.manager;
    const { state } = await streams.info(this.inbox.stream);
    if (state.messages > 0 && state.first_seq <= lastHandled)
      await streams.purge(this.inbox.stream, { seq: Math.min(lastHandled, state.last_seq) + 1 });
  }

  private async deliver(message: JsMsg): Promise<void> {
    const stillWorking = setInterval(() => message.working(), ACK_WAIT_MS / 3);
    try {
      await this.handle(message);
      message.ack();
    } catch (error) {
      this.warn(`${message.subject} failed and will be tried again: ${messageOf(error)}`);
      message.nak(backoffMs(message.info.deliveryCount));
    } finally {
      clearInterval(stillWorking);
    }
  }
}
