import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import * as z from 'zod';
import { asSimulated, defaultHosts } from './hosts';
import { Journal } from './journal';
import { PortPool } from './port-pool';

const folder = mkdtempSync(join(tmpdir(), 'journal-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe('a journal', () => {
  let count = 0;
  const newPath = () => join(folder, `${count++}.jsonl`);
  const contentOf = async (path) => {
    const journal = await Journal.open(path, z.string());
    journal.close();
    return journal.all;
  };

  test('opens with what a map would hold after the same changes', async () => {
    const change = fc.tuple(
      fc.constantFrom('a', 'b', 'c\n'),
      fc.option(fc.string(), { nil: undefined }),
    );
    const property = fc.asyncProperty(fc.array(change), async (changes) => {
      const path = newPath();
      const [journal, map] = [await Journal.open(path, z.string()), new Map()];
      for (const [key, value] of changes) {
        journal.set(key, value);
        if (value === undefined) map.delete(key);
        else map.set(key, value);
      }
      journal.close();
      expect(await contentOf(path)).toEqual(map);
    });
    await fc.assert(property, { seed: 17, numRuns: 30 });
  });

  test('drops a write that was cut short, and refuses a damaged line or a later format', async () => {
    const path = newPath();
    appendFileSync(path, '{"format":1,"key":"a","value":"kept"}\n{"format":1,"key":"a","val');
    expect(await contentOf(path)).toEqual(new Map([['a', 'kept']]));
    appendFileSync(path, '{"format":2,"key":"a"}\n');
    await expect(contentOf(path)).rejects.toThrow(`${path} is damaged, or from a later release`);
  });

  test('opens with no write, which a full disk would refuse', async () => {
    const path = newPath();
    appendFileSync(path, '{"format":1,"key":"a","value":"é"}\n'.repeat(2));
    const { ino, size } = statSync(path);
    expect(await contentOf(path)).toEqual(new Map([['a', 'é']]));
    expect(statSync(path)).toMatchObject({ ino, size });
  });

  test('does not grow with the number of changes', async () => {
    const path = newPath();
    const journal = await Journal.open(path, z.string());
    for (let i = 0; i < 5000; i++) journal.set('a', `${i}`.padEnd(1000));
    journal.close();
    expect(statSync(path).size).toBeLessThan(1.1 * 2 ** 20);
    expect((await contentOf(path)).get('a').trim()).toBe('4999');
  });
});

describe('the pool of ports', () => {
  test("passes over another program's port, and gives a released one out again", async () => {
    const other = createSocket('udp4');
    await once(other.bind(0, '127.0.0.1'), 'listening');
    const { port } = other.address();
    const pool = new PortPool('127.0.0.1', { first: port, last: port }, 1024);
    expect(await pool.take()).toBeUndefined();
    await once(other.close(), 'close');
    pool.release(port);
    expect([await pool.take(), await pool.take()]).toEqual([port, undefined]);
  });

  test.each([
    [1024, 512, /open files is 1024/, /ulimit -n/],
    [20_000, 19_000, /open files is 20000/, /ulimit -n/],
    [Infinity, 22_768, /10000 to 32767/, /--ipmi-ports/],
  ])('with %d open files has room for %d machines', (files, machines, limit, remedy) => {
    expect(new PortPool('127.0.0.1', { first: 10_000, last: 32_767 }, files).room).toEqual({
      machines,
      limit: expect.stringMatching(limit),
      remedy: expect.stringMatching(remedy),
    });
  });

  test('opens no more ports than the limit allows, and lets their machines keep the others', () => {
    const pool = new PortPool('127.0.0.1', { first: 10_000, last: 10_009 }, 6);
    const ports = [10_000, 10_001, 10_002];
    for (const port of ports) pool.use(port, port === 10_000 ? 2 : 1);
    expect(ports.map((port) => pool.isOpen(port))).toEqual([true, true, false]);
  });
});

test('a default host has every CPU once, and a copy loses the state of its original', () => {
  const [host] = defaultHosts(1, 'sim');
  expect(new Set(host.cells.flatMap(({ cores }) => cores.flat())).size).toBe(128);
  expect(new Set(host.vfs.map(({ address }) => address)).size).toBe(32);
  const copy = asSimulated(
    { ...host, cordoned: true, unavailable: 'silent', features: [] },
    { a: 'b' },
  );
  expect(copy.labels).toEqual({ rack: 'r0', a: 'b', 'softmetal.dev/simulated': 'true' });
  expect([copy.cordoned, copy.unavailable, copy.features.length > 0]).toEqual([
    undefined,
    undefined,
    true,
  ]);
});
