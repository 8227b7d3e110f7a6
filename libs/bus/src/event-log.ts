import { setTimeout as sleep } from 'node:timers/promises';
import type { CloudEvent } from '@softmetal/contracts';
import type { Bus } from './bus';
import { decode } from './envelope';
import { isJetStreamUnready, isOutage } from './errors';
import { EVENT_STREAM } from './streams';

const RETRY_MS = 250;

/**
 * Yields the stored events, oldest first. `newest` limits them to the last so many, and `follow` goes
 * on with new ones. After an outage, it resumes after the last event that it yielded.
 */
export async function* readEvents(
  bus: Bus,
  { follow, newest: count = Infinity }: { follow: boolean; newest?: number },
): AsyncIterable<CloudEvent> {
  const readState = async () => (await bus.manager.streams.info(EVENT_STREAM)).state;
  const stored = await bus.retryingOutages(readState);
  if (stored.messages === 0 && !follow) return;
  const last = follow ? Infinity : stored.last_seq;

  for (let next = Math.max(stored.last_seq - count + 1, 1); ;) {
    // The NATS client's own recovery takes up to 30 s, and notices a lost stream only at the next
    // event.
    const reading = new AbortController();
    const stopListening = bus.onReconnect(() => reading.abort());
    try {
      const { last_seq: newest } = await readState();
      // A lower sequence number means that the stream was created anew.
      if (newest < next - 1) next = 1;
      if (newest < last && !follow) throw new Error('NATS has come back without its events');
      const { consumers } = bus.connection.jetstream();
      const messages = await (await consumers.get(EVENT_STREAM, { opt_start_seq: next })).consume();
      reading.signal.addEventListener('abort', () => messages.stop());
      if (reading.signal.aborted) messages.stop();
      for await (const message of messages) {
        next = message.seq + 1;
        yield decode(message.data);
        if (message.seq >= last) return;
      }
    } catch (error) {
      if (!isOutage(error) && !isJetStreamUnready(error)) throw error;
    } finally {
      stopListening();
      reading.abort();
    }
    await sleep(RETRY_MS);
  }
}
