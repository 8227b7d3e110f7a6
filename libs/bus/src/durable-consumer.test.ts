import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, startNats } from '@softmetal/rig';
import { Bus } from './bus';
import { DurableConsumer } from './durable-consumer';
import { commandInbox, placementInbox } from './streams';

let nats, bus, consumer;
beforeEach(async () => {
  nats = await startNats();
  bus = await Bus.connect({ url: nats.url, source: '/test' });
  await bus.ensureStreams();
});
afterEach(async () => {
  await consumer?.stop();
  await bus?.close();
  await nats?.stop();
});

const restart = (whileDown) =>
  Promise.all([new Promise((resolve) => bus.onReconnect(resolve)), nats.restart(whileDown)]);

const pathIn = (stream, ...parts) => join(nats.dir, 'jetstream/$G/streams', stream, ...parts);

/** Saves a stream's messages. The result puts them back while NATS is down. */
async function saveMessages(stream) {
  const [folder, copy] = [pathIn(stream, 'msgs'), join(nats.dir, 'copy')];
  await restart(() => cpSync(folder, copy, { recursive: true }));
  return () => {
    rmSync(folder, { recursive: true });
    cpSync(copy, folder, { recursive: true });
  };
}

/**
 * Saves a consumer's state once it records the delivery of message `sequence`. The result puts it back
 * while NATS is down. NATS writes this file in the background, and on a busy disk may exit with it empty.
 */
async function saveConsumer({ stream, name }, sequence) {
  const LAST_DELIVERED_OFFSET = 5;
  const file = pathIn(stream, 'obs', name, 'o.dat');
  const state = await eventually(() => {
    const bytes = readFileSync(file);
    expect(bytes[LAST_DELIVERED_OFFSET]).toBe(sequence);
    return bytes;
  });
  return () => writeFileSync(file, state);
}

test('placements still come after a crash of NATS has lost the acknowledgement of a replaced one', async () => {
  const inbox = placementInbox('hv1');
  const store = (generation, subject = inbox.subject) =>
    bus.store(subject, 'placement', { generation });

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
  const loseAcknowledgement = await saveConsumer(inbox, 2);

  const seen = [];
  const take = async (message) => void seen.push(message.json().data.generation);
  await store(2);
  consumer = new DurableConsumer(bus, inbox, take, () => undefined);
  await eventually(() => expect(seen).toContain(2));

  await restart(loseAcknowledgement);
  await store(3);
  await eventually(() => expect(seen).toContain(3));
});

test('a handled command that a crash of NATS has brought back is removed, and a waiting one is not', async () => {
  const { stream } = commandInbox;
  const waiting = async () => (await bus.manager.streams.info(stream)).state.messages;
  for (const number of [1, 2]) await bus.store('softmetal.command.fleet.delete', 'x', { number });
  const loseRemoval = await saveMessages(stream);

  const seen = [];
  let mayHandleSecond = false;
  async function take(message) {
    const { number } = message.json().data;
    if (number === 2 && !mayHandleSecond) throw new Error('not yet');
    seen.push(number);
  }
  consumer = new DurableConsumer(bus, commandInbox, take, () => undefined);
  const keepAcknowledgement = await saveConsumer(commandInbox, 2);

  await restart(() => {
    loseRemoval();
    keepAcknowledgement();
  });
  await eventually(async () => expect(await waiting()).toBe(1));
  mayHandleSecond = true;
  await eventually(async () => expect(await waiting()).toBe(0));
  expect(seen).toEqual([1, 2]);
});
