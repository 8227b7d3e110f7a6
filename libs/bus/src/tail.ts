import type { MsgRequest, StoredMsg } from 'nats';
import type { Bus } from './bus';
import { JetStreamCode, unless } from './errors';
import { storedSubject } from './streams';

/**
 * Reads a stream that keeps one message per subject, each time from where it last stopped.
 *
 * It asks the stream's leader for each message. A consumer could not say when it has caught up
 * across a restart of the server, and direct gets are stale in a cluster.
 */
export class Tail {
  /** The stream's last sequence number, as of the last read or own write. */
  position = 0;

  private created: string | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly stream: string,
  ) {}

  /** Calls `wake` whenever there may be more to read. */
  onGrowth(wake: () => void): void {
    this.bus.connection.subscribe(storedSubject(this.stream), { callback: () => wake() });
    this.bus.onReconnect(wake);
  }

  /** `reset` is called first if this is not the stream that was read before. */
  async read(reader: { reset(): void; take(message: StoredMsg): void }): Promise<void> {
    const { created, state } = await this.bus.manager.streams.info(this.stream);
    // The server stamps a stream again when it restarts, so this also rereads needlessly at times.
    if (created !== this.created || state.last_seq < this.position) {
      this.created = created;
      this.position = 0;
      reader.reset();
    }
    if (state.last_seq === this.position) return;
    // Reads on past last_seq: a record that was replaced meanwhile is found only there.
    for (let message = await this.next(); message; message = await this.next()) {
      reader.take(message);
      this.position = message.seq;
    }
    this.position = Math.max(this.position, state.last_seq);
  }

  private next(): Promise<StoredMsg | undefined> {
    const query: MsgRequest & { next_by_subj: string } = {
      seq: this.position + 1,
      next_by_subj: '>',
    };
    return unless(
      JetStreamCode.noMessageFound,
      this.bus.manager.streams.getMessage(this.stream, query),
    );
  }
}
