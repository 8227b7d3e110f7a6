import 'reflect-metadata';
import { cpSync, rmSync } from 'node:fs';
import { jest } from '@jest/globals';
import { Controller, Logger, Module } from '@nestjs/common';
import { EventPattern, MessagePattern } from '@nestjs/microservices';
import { connect, ErrorCode, NatsError } from 'nats';
import * as z from 'zod';
import { RequestError, SILENT_AFTER_MS } from '@softmetal/contracts';
import { eventually, scratchDir, startNats } from '@softmetal/rig';
import {
  Bus,
  commandInbox,
  ConflictError,
  EventCheckpoints,
  readEvents,
  ReportReader,
  ReportWriter,
  StateStore,
} from './index';
import { Data, startMicroservice } from './nest';

Logger.overrideLogger(false);

let nats, client, cleanUps;
beforeEach(async () => {
  nats = await startNats();
  client = await connect({ servers: nats.url, maxReconnectAttempts: -1, reconnectTimeWait: 50 });
  cleanUps = [() => nats.stop(), () => client.close()];
  await (await openBus()).ensureStreams();
});
afterEach(async () => {
  jest.restoreAllMocks();
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

const deleteFleet = (bus, name) =>
  bus.request(
    { subject: 'softmetal.api.fleet.delete', name: 'fleet.delete', who: 'the scheduler' },
    { name },
    z.any(),
  );

async function openBus() {
  const bus = await Bus.connect({ url: nats.url, source: '/test' });
  cleanUps.push(() => bus.close());
  return bus;
}

const event = (data, id = 'id-1') =>
  JSON.stringify({ specversion: '1.0', id, source: '/other', type: 'dev.softmetal.x', data });

describe('the transport', () => {
  const Named = z.object({ name: z.string() });
  const send = (payload) => client.jetstream().publish('softmetal.command.fleet.delete', payload);
  const waiting = async () =>
    (await (await client.jetstreamManager()).streams.info('SOFTMETAL_COMMANDS')).state.messages;

  async function serve(handle, bus = openBus()) {
    @Controller()
    class Handlers {
      @EventPattern('softmetal.command.fleet.delete')
      command(@Data(Named) data) {
        return handle(data);
      }

      @MessagePattern('softmetal.api.fleet.delete')
      request(@Data(Named) data) {
        return handle(data);
      }
    }
    @Module({ controllers: [Handlers] })
    class Service {}

    const rejected = [];
    const options = {
      inbox: commandInbox,
      onRejected: (rejection) => void rejected.push(rejection),
    };
    const app = await startMicroservice({ module: Service }, await bus, options);
    cleanUps.push(() => app.close());
    return rejected;
  }

  test('acknowledges only after the handler succeeds, and keeps the order', async () => {
    await send(event({ name: 'first' }));
    await send(event({ name: 'second' }));
    const seen = [];
    await serve(async ({ name }) => {
      seen.push([name, await waiting()]);
      if (seen.length < 3) throw new Error('not yet');
    });

    await eventually(async () => expect(await waiting()).toBe(0));
    expect(seen.slice(0, 3)).toEqual(Array(3).fill(['first', 2]));
    expect(seen.slice(3).map(([name]) => name)).toEqual(['second']);
  });

  test('rejects what can never succeed, and goes on', async () => {
    const handled = [];
    const rejected = await serve(({ name }) => {
      if (name === 'unknown') throw new RequestError('NotFound', 'no such fleet');
      handled.push(name);
    });
    for (const payload of ['{"password": secret', '{}', event({}), event({ name: 'unknown' })]) {
      await send(payload);
    }
    await send(event({ name: 'good' }));

    await eventually(() => expect(handled).toEqual(['good']));
    expect(rejected.map(({ command, failure }) => [command.id, failure.code])).toEqual([
      [undefined, 'Invalid'],
      [undefined, 'Invalid'],
      ['id-1', 'Invalid'],
      ['id-1', 'NotFound'],
    ]);
    expect(JSON.stringify(rejected)).not.toContain('secret');
  });

  test('takes messages again after the server restarts', async () => {
    const handled = [];
    await serve(({ name }) => void handled.push(name));
    await nats.restart();
    await eventually(() => send(event({ name: 'later' })));
    await eventually(() => expect(handled).toContain('later'));
  });

  test('starts though the connection is lost meanwhile', async () => {
    const bus = await openBus();
    await nats.restart(() => serve(() => ({}), bus));
    expect(await eventually(() => deleteFleet(bus, 'lab'))).toEqual({});
  });

  test('answers any NATS client with plain CloudEvents', async () => {
    await serve(async ({ name }) => {
      if (name === 'unknown') throw new RequestError('NotFound', 'no such fleet');
      return { name, namespace: 'default' };
    });
    const ask = async (data) =>
      (await client.request('softmetal.api.fleet.delete', event(data))).json();

    expect(await ask({ name: 'lab' })).toEqual({
      specversion: '1.0',
      id: expect.any(String),
      source: '/test',
      type: 'dev.softmetal.reply',
      time: expect.any(String),
      datacontenttype: 'application/json',
      data: { name: 'lab', namespace: 'default' },
    });
    expect(await ask({ name: 'unknown' })).toMatchObject({
      type: 'dev.softmetal.error',
      data: { code: 'NotFound', message: 'no such fleet' },
    });
    await expect(deleteFleet(await openBus(), 'unknown')).rejects.toMatchObject({
      code: 'NotFound',
    });
  });

  test('a request that NATS failed under is carried out by its next copy', async () => {
    let calls = 0;
    await serve(({ name }) => {
      if (++calls === 1) throw NatsError.errorForCode(ErrorCode.Timeout);
      return { name };
    });
    const reply = await deleteFleet(await openBus(), 'lab');
    expect([reply.name, calls]).toEqual(['lab', 2]);
  });

  test.each([
    ['NATS is killed', () => nats.crash()],
    ['its taker dies with it', () => undefined],
  ])('a request goes again, with the same ID, when %s', async (_, fault) => {
    const requests = client.subscribe('softmetal.api.fleet.delete')[Symbol.asyncIterator]();
    await client.flush();
    const reply = deleteFleet(await openBus(), 'lab');
    const lost = (await requests.next()).value;
    await fault();
    const again = (await requests.next()).value;
    again.respond(event({ name: 'lab' }));
    expect(await reply).toMatchObject({ name: 'lab' });
    expect(again.json()).toEqual(lost.json());
  });

  test('a request that nobody takes fails at once', async () => {
    await expect(
      (await openBus()).request(
        { subject: 'softmetal.api.hosts.list', name: 'hosts.list', who: 'the scheduler' },
        {},
        z.unknown(),
      ),
    ).rejects.toMatchObject({
      code: 'Unavailable',
      message: 'the scheduler is not running',
    });
  });
});

test('a follower of the events gets each once, through a crash of NATS', async () => {
  const bus = await openBus();
  const emit = (id) => eventually(() => bus.emit({ name: 'host.lost', id, data: { host: id } }));
  const events = readEvents(await openBus(), { follow: true })[Symbol.asyncIterator]();
  for (const id of ['a', 'b', 'c']) {
    await emit(id);
    expect((await events.next()).value.id).toBe(id);
    if (id !== 'c') await nats.crash();
  }
  await events.return();
});

describe('the state store', () => {
  const placement = (host, generation) => ({ format: 1, host, generation, fleets: [] });
  const openStore = async () => new StateStore(await openBus());

  test('of two writers that folded the same state, one wins, on any subject', async () => {
    const stores = [await openStore(), await openStore()];
    // The first round is on the empty stream.
    for (let round = 1; round <= 20; round++) {
      await Promise.all(stores.map((store) => store.refresh()));
      const results = await Promise.allSettled(
        stores.map((store, index) => store.putPlacement(placement(`hv${index}.example`, round))),
      );
      const losers = results.filter(({ status }) => status === 'rejected');
      expect(losers).toEqual([{ status: 'rejected', reason: expect.any(ConflictError) }]);
    }
    await Promise.all(stores.map((store) => store.refresh()));
    expect(stores[0].placements).toEqual(stores[1].placements);
  });

  test('wakes a reader once the record can be read', async () => {
    const [writer, reader] = [await openStore(), await openStore()];
    await Promise.all([writer.refresh(), reader.refresh()]);
    const woken = new Promise((resolve) => reader.onChange(resolve));
    await reader.refresh();
    await writer.putPlacement(placement('hv1', 1));
    await woken;
    await reader.refresh();
    expect(reader.placements.get('hv1')).toEqual(placement('hv1', 1));
  });

  test('a fold is the stream as it was at one moment, while records are being replaced', async () => {
    const [writer, follower, bus] = [await openStore(), await openStore(), await openBus()];
    await writer.refresh();
    // A record's generation is its place in the stream. Some hosts are written often, some seldom.
    const hostOf = (step) => `hv${step <= 60 || step % 3 === 0 ? (step * 7) % 61 : step % 4}`;
    let written = 0;
    async function writeUpTo(last) {
      for (; written < last; written++)
        await writer.putPlacement(placement(hostOf(written + 1), written + 1));
    }
    await writeUpTo(60);
    const writing = writeUpTo(1500);
    for (let round = 0, atLeast = 0; atLeast < 1500; round++) {
      const reader = round % 2 ? follower : new StateStore(bus);
      atLeast = written;
      await reader.refresh();
      const found = new Map([...reader.placements].map(([host, p]) => [host, p.generation]));
      const length = Math.max(...found.values());
      expect(length).toBeGreaterThanOrEqual(atLeast);
      expect(found).toEqual(new Map(Array.from({ length }, (_, i) => [hostOf(i + 1), i + 1])));
    }
    await writing;
  });

  test.each([1, 2])(
    'a store that has slept through a rollback reads from the start (later writes: %i)',
    async (writes) => {
      const copy = scratchDir();
      async function restart(whileDown) {
        const reconnected = new Promise((resolve) => bus.onReconnect(resolve));
        await nats.restart(whileDown);
        await reconnected;
      }
      const bus = await openBus();
      const sleeper = new StateStore(bus);
      // From its first restart on, a server gives a stream the same time of creation.
      await restart(() => cpSync(nats.dir, copy, { recursive: true }));
      await sleeper.refresh();
      await sleeper.putPlacement(placement('lost', 1));

      await restart(() => {
        rmSync(nats.dir, { recursive: true });
        cpSync(copy, nats.dir, { recursive: true });
      });
      const other = await openStore();
      await other.refresh();
      for (let i = 0; i < writes; i++) await other.putPlacement(placement(`hv${i}`, 1));

      await expect(sleeper.putPlacement(placement('late', 1))).rejects.toThrow(ConflictError);
      await sleeper.refresh();
      expect(sleeper.placements).toEqual(other.placements);
    },
  );

  test('stops at a record that it cannot read', async () => {
    await client.jetstream().publish('softmetal.state.placement.hv1', event({ format: 2 }));
    await expect((await openStore()).refresh()).rejects.toThrow(/message 1 .* later release/);
  });
});

const report = {
  format: 1,
  host: { name: 'hv1.example', cells: [] },
  cluster: 'c',
  installation: 'a1',
  checks: [],
  bmc: { address: '127.0.0.1', redfishPort: 8443 },
  bridges: {},
  generation: 0,
  machines: [],
};

test('a report is sent once, and again when the bucket has lost it', async () => {
  const bus = await openBus();
  const [writer, reader] = [new ReportWriter(bus), new ReportReader(bus, () => undefined)];
  expect(reader.hosts.size).toBe(0);
  await writer.send(report);
  await reader.refresh();
  const first = reader.hosts.get('hv1.example').report;
  expect(first).toMatchObject(report);
  expect(reader.hosts.get('hv1.example').agentCount).toBe(1);

  await writer.send(report);
  await reader.refresh();
  expect(reader.hosts.get('hv1.example').report).toBe(first);

  await (await client.jetstreamManager()).streams.delete('KV_softmetal-reports');
  await bus.ensureStreams();
  await writer.send(report);
  await reader.refresh();
  expect(reader.hosts.get('hv1.example').report).not.toBe(first);
  expect(reader.hosts.get('hv1.example').report).toEqual(first);
});

test('each host falls silent in its own time, and only a change counts as one', async () => {
  const bus = await openBus();
  const reader = new ReportReader(bus, () => undefined);
  const [hv1, hv2] = ['hv1', 'hv2'].map((name) => {
    const writer = new ReportWriter(bus);
    return () => writer.send({ ...report, host: { name, cells: [] } });
  });
  const startMs = Date.now();
  async function speakersAt(silences) {
    jest.spyOn(Date, 'now').mockReturnValue(startMs + silences * SILENT_AFTER_MS);
    await reader.refresh();
    return [...reader.hosts.values()].map(({ agentCount }) => agentCount);
  }
  await hv1();
  await hv2();
  expect(await speakersAt(0)).toEqual([1, 1]);
  const { version } = reader;
  await hv2();
  expect(await speakersAt(0.8)).toEqual([1, 1]);
  expect(reader.version).toBe(version);

  expect(await speakersAt(1.6)).toEqual([0, 1]);
  expect(reader.version).not.toBe(version);
  expect(await speakersAt(1.9)).toEqual([0, 0]);
  const { silence } = reader.hosts.get('hv1');
  await hv1();
  expect(await speakersAt(2)).toEqual([1, 0]);
  expect(await speakersAt(3.1)).toEqual([0, 0]);
  expect(reader.hosts.get('hv1').silence).toBeGreaterThan(silence);
});

test("a scheduler's own note does not hide another's", async () => {
  const [ours, theirs] = [
    new EventCheckpoints(await openBus()),
    new EventCheckpoints(await openBus()),
  ];
  await ours.refresh();
  await ours.put('a', { by: 'us' });
  await theirs.put('b', { by: 'them' });
  await ours.put('c', { by: 'us' });
  await ours.refresh();
  expect(['a', 'b', 'c'].map((key) => ours.get(key, z.any()).by)).toEqual(['us', 'them', 'us']);
});
