import type { MsgRequest, StoredMsg } from 'nats';
import type { Bus } from './bus';
import { JetStreamCode, unless } from './errors';
import { storedSubject } from './streams';

interface Reader {
  /** Called first if this may not be the stream that was read before. */
  reset(): void;
  take(message: StoredMsg): void;
}

/** This many of the largest placements stay within what NATS buffers for one client. */
const MAX_IN_FLIGHT = 32;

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
  private serverId: string | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly stream: string,
  ) {}

  /**
   * Whether the server has restarted, or is another one, since the last read. It may then have
   * started from older files, and given the same sequence numbers to other messages.
   */
  get hasNewServer(): boolean {
    return this.serverId !== this.bus.connection.info?.server_id;
  }

  /** Calls `wake` whenever there may be more to read. */
  onGrowth(wake: () => void): void {
    this.bus.connection.subscribe(storedSubject(this.stream), { callback: () => wake() });
    this.bus.onReconnect(wake);
  }

  /** Leaves the reader with what the stream held at one moment after the call. */
  async read(reader: Reader): Promise<void> {
    // A message that is missing has been replaced, perhaps by one beyond `last_seq`, so the loop
    // reads again.
    for (let missed = true; missed;) {
      const { created, state } = await this.bus.manager.streams.info(this.stream);
      if (this.hasNewServer || created !== this.created || state.last_seq < this.position) {
        this.serverId = this.bus.connection.info?.server_id;
        this.created = created;
        this.position = 0;
        reader.reset();
      }
      const from = this.position;
      const taken = await this.readTo(state.last_seq, reader);
      missed = taken < this.position - from || this.hasNewServer;
    }
  }

  /**
   * Requests several messages at once, but fewer where their sequence numbers are far apart.
   * Returns how many it read.
   */
  private async readTo(last: number, reader: Reader): Promise<number> {
    let taken = 0;
    for (let width = 2; this.position < last;) {
      const [first, before] = [this.position + 1, taken];
      const length = Math.min(width, last - this.position);
      const answers = await Promise.all(Array.from({ length }, (_, i) => this.from(first + i)));
      for (const [i, message] of answers.entries()) {
        if (first + i <= this.position) continue;
        if (message) {
          reader.take(message);
          taken++;
        }
        this.position = message?.seq ?? last;
      }
      width = Math.min(taken - before === length ? 2 * length : taken - before, MAX_IN_FLIGHT);
    }
    return taken;
  }

  /** The first message at `seq` or after it. */
  private from(seq: number): Promise<StoredMsg | undefined> {
    const query: MsgRequest & { next_by_subj: string } = { seq, next_by_subj: '>' };
    return unless(
      JetStreamCode.noMessageFound,
      this.bus.manager.streams.getMessage(this.stream, query),
    );
  }
}
