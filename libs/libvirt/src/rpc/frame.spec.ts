import fc from 'fast-check';
import { encodeFrame, FrameReader } from './frame';

const frame = fc.record({
  program: fc.nat(),
  version: fc.nat(),
  procedure: fc.nat(),
  type: fc.nat(3),
  serial: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  status: fc.nat(2),
  payload: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
});

test('frames are the same however the stream is cut', () => {
  fc.assert(
    fc.property(fc.array(frame), fc.integer({ min: 1, max: 100 }), (frames, chunkSize) => {
      const stream = Buffer.concat(frames.map(encodeFrame));
      const reader = new FrameReader();
      const read = [];
      for (let at = 0; at < stream.length; at += chunkSize) {
        read.push(...reader.push(stream.subarray(at, at + chunkSize)));
      }
      expect(read).toEqual(frames);
    }),
    { seed: 1 },
  );
});

test.each(['HTTP/1.1 400', '\0\0\0\0'])('%j is refused', (text) => {
  expect(() => new FrameReader().push(Buffer.from(text))).toThrow(RangeError);
});
