import { type Announcement, type CloudEvent, subjects } from '@softmetal/contracts';
import type { Bus } from './bus';
import { decode } from './envelope';
import { EVENT_STREAM } from './streams';

/** The stored events, oldest first, and with `follow` those that come later. */
export async function* readEvents(
  bus: Bus,
  { follow }: { follow: boolean },
): AsyncIterable<CloudEvent> {
  const { state } = await bus.manager.streams.info(EVENT_STREAM);
  if (state.messages === 0 && !follow) return;
  const consumer = await bus.connection.jetstream().consumers.get(EVENT_STREAM);
  for await (const message of await consumer.consume()) {
    yield decode(message.data);
    if (!follow && message.seq >= state.last_seq) return;
  }
}

/** Calls `wake` for each such event from now on. It is only a hint: an outage loses some. */
export function onEvent(bus: Bus, name: Announcement['name'], wake: () => void): () => void {
  const subscription = bus.connection.subscribe(subjects.event(name), { callback: () => wake() });
  return () => subscription.unsubscribe();
}
