import { CIPHER_SUITES, hmac, SessionKeys } from '../src/ipmi/crypto';
import { decodePacket, encodePacket, OUTSIDE_SESSION, uint32 } from '../src/ipmi/rmcp';

const withChecksum = (bytes) => [...bytes, -bytes.reduce((sum, byte) => sum + byte, 0) & 0xff];

export const unsealed = (payloadType, payload) =>
  encodePacket({ ...OUTSIDE_SESSION, version: '2.0', payloadType, payload: Buffer.from(payload) });

export const requestBytes = (sequence, netFn, command, data = []) =>
  Buffer.from([
    ...withChecksum([0x20, netFn << 2]),
    ...withChecksum([0x81, (sequence << 2) & 0xff, command, ...data]),
  ]);

export const openSession = (algorithms) =>
  unsealed(0x10, [
    0,
    0,
    0,
    0,
    7,
    0,
    0,
    0,
    ...algorithms.flatMap((id, kind) => [kind, 0, 0, 8, id, 0, 0, 0]),
  ]);

/** Logs in with suite 17, as a console whose packets a test can repeat. Undefined if refused. */
export async function logIn(endpoint, { username, password }, privilege = 4) {
  const [suite] = CIPHER_SUITES;
  const exchange = async (datagram) => {
    const answer = await endpoint.receive(datagram, 'console');
    return answer && decodePacket(answer).payload;
  };
  const id = (await exchange(openSession(suite.algorithms))).subarray(8, 12);
  const random = Buffer.alloc(16, 9);
  const name = Buffer.from(username);
  const rakp1 = [0, 0, 0, 0, ...id, ...random, privilege, 0, 0, name.length, ...name];
  const bmcRandom = (await exchange(unsealed(0x12, rakp1))).subarray(8, 24);
  const identity = Buffer.of(privilege, name.length, ...name);
  const proof = hmac(suite, password, bmcRandom, uint32(7), identity);
  const rakp3 = unsealed(0x14, [0, 0, 0, 0, ...id, ...proof]);
  if ((await exchange(rakp3))?.[1] !== 0) return undefined;

  const keys = new SessionKeys(suite, hmac(suite, password, random, bmcRandom, identity));
  let sequence = 0;
  const seal = (request) =>
    keys.sign(
      encodePacket({
        version: '2.0',
        payloadType: 0,
        sealed: true,
        sessionId: id.readUInt32LE(),
        sequence: ++sequence,
        payload: keys.encrypt(request),
      }),
    );
  /** The completion code and data. */
  const send = async (datagram) => {
    const answer = await exchange(datagram);
    return answer && [...keys.decrypt(answer).subarray(6, -1)];
  };
  const call = (netFn, command, data) => send(seal(requestBytes(sequence, netFn, command, data)));
  await call(0x06, 0x3b, [privilege]);
  return { id, rakp3, seal, send, call };
}
