import fc from 'fast-check';
import { packetsOf } from './stream';

const chunks = fc.array(fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes)));

test('packets hold the same bytes, and none is empty or too large', () => {
  fc.assert(
    fc.property(chunks, fc.integer({ min: 1, max: 30 }), (given, maxBytes) => {
      const packets = packetsOf(given, maxBytes).map((parts) => Buffer.concat(parts));
      expect(Buffer.concat(packets)).toEqual(Buffer.concat(given));
      expect(packets.filter(({ length }) => length === 0 || length > maxBytes)).toEqual([]);
    }),
    { seed: 1 },
  );
});
