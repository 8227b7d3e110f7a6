import fc from 'fast-check';
import { ChangeLog } from './change-log';

test('a client that resumes from any point ends up with what the last list had', () => {
  const list = fc.dictionary(
    fc.constantFrom('a', 'b', 'c'),
    fc.record({ problem: fc.constantFrom('x', 'y') }),
  );
  const property = fc.property(fc.array(fc.tuple(list, fc.boolean())), list, (steps, last) => {
    const [log, seen] = [new ChangeLog(), new Map()];
    let cursor = log.idOf(0);
    for (const [objects, isConnected] of [...steps, [last, true]]) {
      log.replace('status', Object.entries(objects));
      for (const { key, object, sequence } of isConnected
        ? log.after(log.sequenceOf(cursor))
        : []) {
        if (object) seen.set(key, object);
        else seen.delete(key);
        cursor = log.idOf(sequence);
      }
    }
    expect(seen).toEqual(new Map(Object.entries(last)));
  });
  fc.assert(property, { seed: 18 });
});

test('a partial list removes only what it covers, and an equal object is no change', () => {
  const log = new ChangeLog();
  log.replace('machine', [
    ['a', { host: 'hv1' }],
    ['b', { host: 'hv2' }],
    ['c', { host: 'hv1' }],
  ]);
  log.replace('machine', [['c', { host: 'hv1' }]], ({ host }) => host === 'hv1');
  expect(log.after(3)).toEqual([{ kind: 'machine', key: 'a', sequence: 4 }]);
});

test.each(['', 'other:0', 'nonsense'])('%j cannot be resumed from', (id) => {
  expect(new ChangeLog().sequenceOf(id)).toBeUndefined();
});
