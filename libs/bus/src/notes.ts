import type * as z from 'zod';
import type { Bus } from './bus';
import { decode } from './envelope';
import { JetStreamCode, unless } from './errors';
import { bucketPrefix, bucketStream, HANDLED_BUCKET, NOTE_BUCKET } from './streams';
import { Tail } from './tail';

/** What the schedulers have told other systems. Losing a note only has an event sent again. */
export class Notes {
  private readonly notes = new Map<string, unknown>();
  private readonly tail: Tail;

  constructor(private readonly bus: Bus) {
    this.tail = new Tail(bus, bucketStream(NOTE_BUCKET));
  }

  refresh(): Promise<void> {
    return this.tail.read({
      reset: () => this.notes.clear(),
      take: ({ subject, data }) => {
        const note = data.length > 0 ? decode(data).data : undefined;
        this.notes.set(subject.slice(bucketPrefix(NOTE_BUCKET).length), note);
      },
    });
  }

  get<T>(key: string, schema: z.ZodType<T>): T | undefined {
    return schema.safeParse(this.notes.get(key)).data;
  }

  async put(key: string, note: object): Promise<void> {
    const sequence = await this.bus.store(bucketPrefix(NOTE_BUCKET) + key, 'note', note);
    // With nobody else's in between, there is no need to read it back.
    if (sequence === this.tail.position + 1) this.tail.position = sequence;
    this.notes.set(key, note);
  }
}

/** The replies to commands that have been carried out, for a day. */
export class HandledCommands {
  constructor(private readonly bus: Bus) {}

  async replyTo(key: string): Promise<unknown> {
    const query = { last_by_subj: bucketPrefix(HANDLED_BUCKET) + key };
    const stored = this.bus.manager.streams.getMessage(bucketStream(HANDLED_BUCKET), query);
    const message = await unless(JetStreamCode.noMessageFound, stored);
    return message && decode(message.data).data;
  }

  async remember(key: string, reply: object): Promise<void> {
    await this.bus.store(bucketPrefix(HANDLED_BUCKET) + key, 'reply', reply);
  }
}
