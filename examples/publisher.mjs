// Drives softmetal as another system would, with nothing but a NATS client:
//
//   NATS_URL=nats://USER:PASSWORD@HOST:4222 node examples/publisher.mjs
//
// It applies a fleet, powers its machine on, deletes it, and prints the events on the way.
import { randomUUID } from 'node:crypto';
import process from 'node:process';
import { URL } from 'node:url';
import { connect } from 'nats';

const { host, username, password, searchParams } = new URL(process.env.NATS_URL);
const tls = searchParams.has('ca') ? { caFile: searchParams.get('ca') } : undefined;
const nats = await connect({ servers: host, user: username || undefined, pass: password, tls });
const events = nats.subscribe('softmetal.event.>')[Symbol.asyncIterator]();

/** Sends a command that outlasts an outage of the scheduler, and waits for its event. */
async function command(name, data, outcome) {
  const event = {
    specversion: '1.0',
    id: randomUUID(),
    source: '/example',
    type: `dev.softmetal.${name}`,
    data,
  };
  await nats.jetstream().publish(`softmetal.command.${name}`, JSON.stringify(event));
  for (;;) {
    const { type, data } = (await events.next()).value.json();
    if (data.command?.id === event.id) throw new Error(data.message);
    if (data.fleet !== 'example' && data.name !== 'example') continue;
    process.stdout.write(`${type} ${data.name}\n`);
    if (type === `dev.softmetal.${outcome}`) return;
  }
}

const fleet = {
  apiVersion: 'softmetal.dev/v1',
  kind: 'Fleet',
  metadata: { name: 'example' },
  spec: { machineSets: [{ name: 'node', vcpus: 1, memory: '256Mi', firmware: 'bios' }] },
};
await command('fleet.apply', fleet, 'fleet.ready');
await command('machine.power', { name: 'example-node-0', action: 'on' }, 'machine.powered');
await command('fleet.delete', { name: 'example' }, 'machine.removed');
await nats.close();
