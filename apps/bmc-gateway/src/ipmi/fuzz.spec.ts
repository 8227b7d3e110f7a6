import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { LOGIN } from '../../test/bmc.fixture';
import {
  endpointInMemory,
  logIn,
  logInV15,
  openSession,
  padded,
  peerAt,
  requestBytes,
  unsealed,
} from '../../test/ipmi-console.fixture';
import { COMMANDS } from './commands';

/** Leans to the values that selectors and lengths have, to get past the first check. */
const byte = fc.oneof(
  fc.nat(8),
  fc.nat(2),
  fc.constantFrom(0x0e, 0x80, 0xc0, 0xfe, 0xff),
  fc.nat(255),
);
const bytes = fc.array(byte, { maxLength: 40, size: 'max' });
const request = fc
  .tuple(fc.constantFrom(...COMMANDS, { netFn: 0x2c, code: 0 }), bytes)
  .map(([{ netFn, code }, data]) => [netFn, code, data]);

const stranger = fc.oneof(
  fc.uint8Array({ maxLength: 80, size: 'max' }).map((noise) => Buffer.from(noise)),
  fc
    .tuple(fc.constantFrom(0, 2, 6), bytes)
    .map(([auth, rest]) => Buffer.of(6, 0, 0xff, 7, auth, ...rest)),
  fc.tuple(fc.nat(0x16), bytes).map(([type, payload]) => unsealed(type, payload)),
  fc.nat().map((id) => openSession([3, 4, 1], id)),
  request.map((parts) => unsealed(0, requestBytes(0, ...parts), '1.5')),
  fc.constant(unsealed(0, requestBytes(0, 0x06, 0x39, [2, ...padded('admin')]), '1.5')),
);

const check = (numRuns, ...property) =>
  fc.assert(fc.asyncProperty(...property), { seed: 1, numRuns });

let bmc, domain, endpoint;
beforeEach(() => ({ bmc, domain, endpoint } = endpointInMemory()));
afterEach(() => endpoint.close());

describe.each([
  ['2.0', logIn],
  ['1.5', logInV15],
])('IPMI %s', (_, enter) => {
  test('noise and damaged packets neither throw, act, nor end a session', async () => {
    const session = await enter(endpoint, LOGIN);
    const ours = [session.lastOfLogIn, session.seal(requestBytes(60, 0x00, 0x02, [2]))];
    const damage = [fc.constantFrom(...ours), fc.nat(), fc.integer({ min: 1, max: 255 })];
    await check(3000, stranger, ...damage, async (noise, datagram, position, mask) => {
      // The RMCP header before byte 4 is not signed.
      const index = 4 + (position % (datagram.length - 4));
      const flipped = Buffer.from(datagram);
      flipped[index] ^= mask;
      for (const sent of [noise, flipped, datagram.subarray(0, index)]) {
        await endpoint.receive(sent, peerAt(undefined, position));
      }
    });
    expect([domain.starts, bmc.log]).toEqual([[], []]);
    expect((await session.call(0x06, 0x01))[0]).toBe(0);
  });

  test('in a session, any request gets a reply and no payload throws', async () => {
    const requests = fc.array(fc.tuple(request, fc.nat(3), bytes), {
      minLength: 30,
      maxLength: 30,
    });
    await check(200, requests, async (steps) => {
      const { endpoint } = endpointInMemory();
      const session = await enter(endpoint, LOGIN);
      await session.call(0x06, 0x48, [1, 1, 0xc0, 0, 0, 0]);
      for (const [[netFn, code, data], type, payload] of steps) {
        await session.send(session.seal(Buffer.from(payload), type));
        expect(await session.call(netFn, code, data)).toBeDefined();
        if (netFn === 0x06 && [0x02, 0x03, 0x3c].includes(code)) break;
      }
      endpoint.close();
    });
  });
});

test('memory stays level under strangers, log-ins and requests', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const noise = fc.sample(stranger, { seed: 1, numRuns: 5000 });
  const requests = fc
    .sample(request, { seed: 1, numRuns: 5000 })
    .filter(([, code]) => code !== 0x47);
  async function heldAfterRounds(rounds) {
    for (let round = 0; round < rounds; round++) {
      for (const [n, datagram] of noise.entries())
        await endpoint.receive(datagram, peerAt(`${round}.${n}`));
      for (let n = 0; n < requests.length; n += 25) {
        const session = await logIn(endpoint, LOGIN);
        for (const parts of requests.slice(n, n + 25)) await session.call(...parts);
        await session.call(0x06, 0x3c, [...session.id]);
      }
    }
    await new Promise(setImmediate);
    collect();
    return process.memoryUsage().heapUsed;
  }
  const warm = await heldAfterRounds(2);
  // 40,000 datagrams, so 50 bytes kept of each would show.
  expect((await heldAfterRounds(4)) - warm).toBeLessThan(2_000_000);
});
