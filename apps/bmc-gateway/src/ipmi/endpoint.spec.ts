import fc from 'fast-check';
import { bmcInMemory, LOGIN } from '../../test/bmc.fixture';
import { logIn, openSession, requestBytes, unsealed } from '../../test/ipmi-console.fixture';
import { IpmiEndpoint } from './endpoint';
import { decodePacket } from './rmcp';

const status = [0x00, 0x01];
const cycle = [0x00, 0x02, [0x02]];

let bmc, domain, endpoint, nowMs;
beforeEach(() => {
  ({ bmc, domain } = bmcInMemory());
  nowMs = 0;
  const rethrow = (error) => {
    throw error;
  };
  endpoint = new IpmiEndpoint(bmc, rethrow, () => nowMs);
});

test.each([
  ['an unknown command', 4, [0x30, 0x01], 0xc1],
  ['a short request', 4, [0x00, 0x02], 0xc7],
  ['an unknown control', 4, [0x00, 0x02, [0x04]], 0xcc],
  ['power control by a user', 2, cycle, 0xd4],
  ['power control by an operator', 3, cycle, 0x00],
  ['a privilege above the log-in', 3, [0x06, 0x3b, [4]], 0x81],
  ['an unknown boot option', 4, [0x00, 0x08, [0x60, 0]], 0x80],
  ['booting from CD', 4, [0x00, 0x08, [5, 0x80, 0x14, 0, 0, 0]], 0xcc],
  ['EFI boot on a BIOS machine', 4, [0x00, 0x08, [5, 0xa0, 0x04, 0, 0, 0]], 0xcc],
])('%s gets its completion code', async (_, privilege, request, code) => {
  const session = await logIn(endpoint, LOGIN, privilege);
  expect(await session.call(...request)).toEqual([code]);
});

test('refuses suite 0, a wrong password and commands outside a session', async () => {
  const answerTo = async (datagram) => decodePacket(await endpoint.receive(datagram, '')).payload;
  expect((await answerTo(openSession([0, 0, 0])))[1]).toBe(0x11);
  expect(await logIn(endpoint, { ...LOGIN, password: 'wrong' })).toBeUndefined();
  expect((await answerTo(unsealed(0, requestBytes(1, ...cycle))))[6]).toBe(0xd4);
  expect(domain.starts).toEqual([]);
});

test('a resent or replayed request acts once', async () => {
  const session = await logIn(endpoint, LOGIN);
  const request = requestBytes(60, ...cycle);
  const first = session.seal(request);
  const copies = [first, first, session.seal(request)];
  expect(await Promise.all(copies.map(session.send))).toEqual([[0], [0], [0]]);
  for (let i = 0; i < 10; i++) await session.call(...status);
  expect(await session.send(first)).toBeUndefined();
  expect(domain.starts).toHaveLength(1);
});

test.each([
  ['a minute of silence', () => (nowMs += 60_000)],
  ['a change of password', () => (bmc.login = { ...LOGIN, password: 'new' })],
  ['Close Session', (session) => session.call(0x06, 0x3c, [...session.id])],
])('%s ends a session for good', async (_, end) => {
  const session = await logIn(endpoint, LOGIN);
  nowMs += 59_000;
  expect(await session.call(...status)).toEqual([0, 0, 0, 0]);
  await end(session);
  await endpoint.receive(session.rakp3, 'console');
  expect(await session.call(...status)).toBeUndefined();
});

test('damaged packets and unfinished log-ins neither throw, act, nor end a session', async () => {
  const session = await logIn(endpoint, LOGIN);
  const whole = [
    openSession([3, 4, 1]),
    session.rakp3,
    unsealed(0, requestBytes(1, 0x06, 0x38, [0x8e, 4])),
    session.seal(requestBytes(60, ...cycle)),
  ];
  const damage = [fc.constantFrom(...whole), fc.nat(), fc.integer({ min: 1, max: 255 })];
  await fc.assert(
    fc.asyncProperty(...damage, async (datagram, position, mask) => {
      // The RMCP header before byte 4 is not signed.
      const index = 4 + (position % (datagram.length - 4));
      const flipped = Buffer.from(datagram);
      flipped[index] ^= mask;
      await endpoint.receive(flipped, String(position));
      await endpoint.receive(datagram.subarray(0, index), 'console');
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(await session.call(...status)).toEqual([0, 0, 0, 0]);
});
