import { EventEmitter } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { Tracer } from './tracer';

const PASSWORD = 'of-this-bmc';
const MiB = 2 ** 20;

function setUp() {
  const registry = new EventEmitter();
  const tracer = new Tracer(registry);
  let count = 0;
  function addBmc() {
    const bmc = Object.assign(new EventEmitter(), {
      machine: { uuid: String(count++) },
      login: { username: 'admin', password: PASSWORD },
    });
    registry.emit('served', bmc);
    return bmc;
  }
  const record = (bmc, request) =>
    tracer.record(bmc, {
      protocol: 'redfish',
      client: '127.0.0.1',
      user: 'admin',
      method: 'POST',
      url: '/redfish/v1',
      isRead: false,
      startedMs: performance.now(),
      ...request,
    });
  return { tracer, addBmc, record };
}

async function traced(request) {
  const { tracer, addBmc, record } = setUp();
  const bmc = addBmc();
  record(bmc, request);
  return (await tracer.read(bmc)).items[0];
}

test('the newest reads are kept in order, however often they repeat', async () => {
  const polls = fc.array(
    fc.record({ url: fc.constantFrom('/a', '/b'), status: fc.constantFrom(200, 401) }),
    { minLength: 300, maxLength: 400 },
  );
  await fc.assert(
    fc.asyncProperty(polls, async (sent) => {
      const { tracer, addBmc, record } = setUp();
      const bmc = addBmc();
      const start = performance.now() - 1e6;
      for (const [index, poll] of sent.entries())
        record(bmc, { ...poll, method: 'GET', isRead: true, startedMs: start + 1000 * index });
      const { items } = await tracer.read(bmc);
      expect(items.map(({ request, status }) => ({ url: request.slice(4), status }))).toEqual(
        sent.slice(-128),
      );
    }),
    { seed: 1, numRuns: 10 },
  );
});

describe('redaction', () => {
  test.each([
    ['http://images/a.iso', 'http://images/a.iso'],
    ['https://me:secret@images/a.iso', 'https://***@images/a.iso'],
    ['https://me:se@c/ret@images/a.iso', 'https://***@images/a.iso'],
    ['//me:secret@images/a.iso', '//***@images/a.iso'],
    ['me:secret@images/a.iso', '***@images/a.iso'],
    ['me:sec//ret@images/a.iso', '***@images/a.iso'],
    ['http://images/a.iso?signature=secret', 'http://images/a.iso?***'],
    ['http://me:secret@images/a.iso#secret', 'http://***@images/a.iso?***'],
    // Nothing tells a login with a "?" from a query with an "@".
    ['http://me:se?cret@images/a.iso', 'http://***'],
    ['http://images/a.iso?user=me@example.com&signature=secret', 'http://***'],
  ])('keeps the image %s as %s', async (Image, shown) => {
    expect((await traced({ body: { Image } })).body).toEqual({ Image: shown });
  });

  test.each([
    [
      { UserName: 'ann', Password: 'secret' },
      { UserName: 'ann', Password: '***' },
    ],
    [{ Attributes: { AdminPassword: 1234 } }, { Attributes: { AdminPassword: '***' } }],
    [{ Oem: [{ Token: 'secret' }] }, { Oem: [{ Token: '***' }] }],
    [{ HttpHeaders: [{ 'X-Id': 'secret' }] }, { HttpHeaders: '***' }],
    [{ SNMP: { TrapCommunity: 'secret' } }, { SNMP: { TrapCommunity: '***' } }],
    [
      { AssetTag: `a ${PASSWORD}`, [PASSWORD]: 1 },
      { AssetTag: 'a ***', '***': 1 },
    ],
    [{ ResetKeysType: 'DeleteAllKeys' }, { ResetKeysType: 'DeleteAllKeys' }],
    [
      { ImportBuffer: '<Attribute Name="Users.2#Password">secret</Attribute><A Name="B">c</A>' },
      { ImportBuffer: '<Attribute Name="Users.2#Password">***</Attribute><A Name="B">c</A>' },
    ],
  ])('keeps the body %j as %j', async (body, shown) => {
    expect((await traced({ body })).body).toEqual(shown);
  });

  test.each([
    ['/redfish/v1?token=secret', '/redfish/v1?***'],
    ['/redfish/v1?$expand=.', '/redfish/v1?$expand=.'],
    ['/redfish/v1?$expand=.&token=secret', '/redfish/v1?***'],
    [`/redfish/v1/${PASSWORD}`, '/redfish/v1/***'],
    ['http://ann:secret@bmc/redfish/v1', 'http://***@bmc/redfish/v1'],
  ])('keeps the target %s as %s', async (url, shown) => {
    expect((await traced({ url })).request).toBe(`POST ${shown}`);
  });

  test("hides the secrets of a URL in a task's failure", async () => {
    const { tracer, addBmc } = setUp();
    const bmc = addBmc();
    bmc.emit('logged', {
      kind: 'task',
      message: 'GET http://me:secret@images/a?secret has failed',
    });
    expect((await tracer.read(bmc)).events).toMatchObject([
      { message: 'GET http://***@images/a?*** has failed' },
    ]);
  });

  test('leaves no code that drives a terminal or reorders a line, in any field', async () => {
    const { tracer, addBmc, record } = setUp();
    const unit = fc.constantFrom(...'a/?@\0\b\n\r\u001b\u007f\u0085\u009b\u200f\u2028\u202e\u2066');
    const property = fc.asyncProperty(fc.string({ unit, maxLength: 300 }), async (text) => {
      const bmc = addBmc();
      record(bmc, { user: text, url: text, body: { [text]: [text] } });
      bmc.emit('noted', text);
      const trace = await tracer.read(bmc);
      expect([trace.items.length, trace.events.length]).toEqual([1, 1]);
      // JSON writes a backslash before each code below the space.
      expect(JSON.stringify(trace)).toMatch(/^[ -[\]-~\ufffd…]*$/);
    });
    await fc.assert(property, { seed: 1 });
  });

  test.each(['//', '<a b="c', '<a Name="password'])('is quick on a body of %s', async (part) => {
    const startedMs = performance.now();
    const { body } = await traced({ body: { Image: part.repeat(65_000 / part.length) } });
    expect(body.Image).toHaveLength(257);
    expect(performance.now() - startedMs).toBeLessThan(1000);
  });
});

describe('memory', () => {
  const sizes = (tracer, bmcs) =>
    Promise.all(bmcs.map(async (bmc) => (await tracer.read(bmc)).items.length));

  test('a machine keeps its newest reads and changes, and neither pushes out the other', async () => {
    const { tracer, addBmc, record } = setUp();
    const bmc = addBmc();
    for (const isRead of [false, true])
      for (let index = 0; index < 1000; index++) record(bmc, { isRead, url: `/${index}` });
    const { items } = await tracer.read(bmc);
    const kept = (isRead) => items.filter((item) => item.isRead === isRead);
    expect([kept(false).length, kept(true).length]).toEqual([384, 128]);
    expect(kept(true).map(({ request }) => request)).toContain('POST /999');
  });

  test('the machine that has been quiet for longest loses its trace first', async () => {
    const { tracer, addBmc, record } = setUp();
    const [busy, quiet] = [addBmc(), addBmc()];
    record(busy, {});
    record(quiet, {});
    let last;
    for (let machine = 0; machine < 110; machine++) {
      last = addBmc();
      for (let index = 0; index < 384; index++) record(last, {});
      record(busy, {});
    }
    expect(await sizes(tracer, [busy, quiet, last])).toEqual([111, 0, 384]);
  });

  test('a machine that is removed takes its trace with it', async () => {
    const { tracer, addBmc, record } = setUp();
    const bmc = addBmc();
    record(bmc, {});
    bmc.emit('retired');
    expect(await sizes(tracer, [bmc])).toEqual([0]);
  });

  // Each text is a string of its own, as it is when it comes from a socket.
  const long = (start) => Buffer.alloc(2000, 'x').fill(start, 0, start.length).toString();

  test.each([
    ['short requests', () => ({})],
    ['long paths', () => ({ url: long('/') })],
    ['long queries', () => ({ url: long('/redfish/v1/Systems/one?') })],
    ['long names of users', () => ({ user: long('a') })],
    ['long bodies', () => ({ body: { a: long('a'), b: long('b'), c: long('c') } })],
  ])('%s take no more than 16 MiB of the heap', async (_, request) => {
    setFlagsFromString('--expose-gc');
    const collect = runInNewContext('gc');
    const held = () => (collect(), process.memoryUsage().heapUsed);
    const { tracer, addBmc, record } = setUp();
    const bmcs = Array.from({ length: 105 }, addBmc);
    const before = held();
    for (const bmc of bmcs) for (let index = 0; index < 384; index++) record(bmc, request());
    expect((held() - before) / MiB).toBeLessThan(16);
    expect(await sizes(tracer, [bmcs[0], bmcs.at(-1)])).toEqual([0, 384]);
  });
});
