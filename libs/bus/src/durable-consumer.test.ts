import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, startNats } from '@softmetal/rig';
import { Bus } from './bus';
import { DurableConsumer } from './durable-consumer';
import { placementInbox } from './streams';

let nats, bus, consumer;
beforeAll(async () => {
  nats = await startNats();
  bus = await Bus.connect({ url: nats.url, source: '/test' });
  await bus.ensureStreams();
});
afterAll(async () => {
  await consumer?.stop();
  await bus?.close();
  await nats?.stop();
});

test('placements still come after a crash of NATS has lost the acknowledgement of a replaced one', async () => {
  const inbox = placementInbox('hv1');
  const store = (generation, subject = inbox.subject) =>
    bus.store(subject, 'placement', { generation });
  const restart = (whileDown) =>
    Promise.all([new Promise((resolve) => bus.onReconnect(resolve)), nats.restart(whileDown)]);
  const consumers = join(nats.dir, 'jetstream/$G/streams', inbox.stream, 'obs');
  const copy = join(nats.dir, 'copy');

  // NATS copes if the lost message was the first of its stream.
  await store(1, placementInbox('hv0').subject);
  await store(1);
  const { stream, name, subject } = inbox;
  await bus.manager.consumers.add(stream, {
    durable_name: name,
    filter_subject: subject,
    ack_policy: 'explicit',
    ack_wait: 10e9,
    max_ack_pending: 1,
  });
  await (await bus.connection.jetstream().consumers.get(stream, name)).next();
  await restart(() => cpSync(consumers, copy, { recursive: true }));

  const seen = [];
  const take = async (message) => void seen.push(message.json().data.generation);
  await store(2);
  consumer = new DurableConsumer(bus, inbox, take, () => undefined);
  await eventually(() => expect(seen).toContain(2));

  // NATS writes a consumer's state later than it writes messages.
  await restart(() => {
    rmSync(consumers, { recursive: true });
    cpSync(copy, consumers, { recursive: true });
  });
  await store(3);
  await eventually(() => expect(seen).toContain(3));
});
