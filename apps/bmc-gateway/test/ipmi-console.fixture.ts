import { CIPHER_SUITES, hmac, Md5Password, SessionKeys } from '../src/ipmi/crypto';
import { IpmiEndpoint } from '../src/ipmi/endpoint';
import { decodePacket, encodePacket, OUTSIDE_SESSION, uint32 } from '../src/ipmi/rmcp';
import { bmcInMemory } from './bmc.fixture';

/** An endpoint over a BMC in memory. An error that would be logged fails the test instead. */
export function endpointInMemory({ v15 = true, host = '127.0.0.1', ...options } = {}) {
  const parts = bmcInMemory(options);
  const endpoint = new IpmiEndpoint(parts.bmc, { host, port: 623, v15 }, (error) => {
    throw error;
  });
  return { ...parts, endpoint };
}

export const peerAt = (address = '192.0.2.1', port = 5000) => {
  const received = [];
  return { address, port, received, send: (datagram) => received.push(datagram) };
};

export const padded = (text, bytes = 16) => [...Buffer.concat([Buffer.from(text)], bytes)];

const withChecksum = (bytes) => [...bytes, -bytes.reduce((sum, byte) => sum + byte, 0) & 0xff];

export const unsealed = (payloadType, payload, version = '2.0') =>
  encodePacket({ ...OUTSIDE_SESSION, version, payloadType, payload: Buffer.from(payload) });

export const requestBytes = (sequence, netFn, command, data = []) =>
  Buffer.from([
    ...withChecksum([0x20, netFn << 2]),
    ...withChecksum([0x81, (sequence << 2) & 0xff, command, ...data]),
  ]);

/** The completion code and data. */
const replyIn = (payload) => payload && [...payload.subarray(6, -1)];

export async function exchange(endpoint, datagram, peer = peerAt()) {
  const answer = await endpoint.receive(datagram, peer);
  return answer && decodePacket(answer).payload;
}

export const callOutside = async (endpoint, ...request) =>
  replyIn(await exchange(endpoint, unsealed(0, requestBytes(0, ...request), '1.5')));

export function openSession(algorithms, consoleId = 7) {
  const proposals = algorithms.flatMap((id, kind) => [kind, 0, 0, 8, id, 0, 0, 0]);
  return unsealed(0x10, [0, 0, 0, 0, ...uint32(consoleId), ...proposals]);
}

/** A console whose packets a test can repeat. */
async function consoleOf(endpoint, { id, protection, sequence, privilege, lastOfLogIn, peer }) {
  const sessionId = Buffer.from(id).readUInt32LE();
  const open = (datagram) => datagram && protection.unseal(decodePacket(datagram), datagram);
  const seal = (payload, payloadType = 0) =>
    protection.seal({ payloadType, sessionId, sequence: sequence++, payload });
  const send = async (datagram) => replyIn(open(await endpoint.receive(datagram, peer)));
  const call = (...request) => send(seal(requestBytes(sequence, ...request)));
  /** The packets of Serial over LAN that have come since the last look. */
  const solPackets = () => peer.received.splice(0).map(open);
  await call(0x06, 0x3b, [privilege]);
  return { id, lastOfLogIn, seal, send, call, solPackets };
}

/** Logs in with suite 17. Undefined if refused. `meanwhile` runs between the handshake's steps. */
export async function logIn(
  endpoint,
  login,
  { privilege = 4, meanwhile = () => undefined, peer = peerAt() } = {},
) {
  const [suite] = CIPHER_SUITES;
  const id = (await exchange(endpoint, openSession(suite.algorithms), peer)).subarray(8, 12);
  const random = Buffer.alloc(16, 9);
  const name = Buffer.from(login.username);
  const rakp1 = [0, 0, 0, 0, ...id, ...random, privilege, 0, 0, name.length, ...name];
  const bmcRandom = (await exchange(endpoint, unsealed(0x12, rakp1))).subarray(8, 24);
  await meanwhile();
  const identity = Buffer.of(privilege, name.length, ...name);
  const proof = hmac(suite, login.password, bmcRandom, uint32(7), identity);
  const lastOfLogIn = unsealed(0x14, [0, 0, 0, 0, ...id, ...proof]);
  if ((await exchange(endpoint, lastOfLogIn))?.[1] !== 0) return undefined;
  const protection = new SessionKeys(
    suite,
    hmac(suite, login.password, random, bmcRandom, identity),
  );
  return consoleOf(endpoint, { id, protection, sequence: 1, privilege, lastOfLogIn, peer });
}

/** The same with IPMI 1.5. */
export async function logInV15(
  endpoint,
  login,
  { privilege = 4, meanwhile = () => undefined } = {},
) {
  const [code, ...offer] = await callOutside(endpoint, 0x06, 0x39, [2, ...padded(login.username)]);
  if (code !== 0) return undefined;
  await meanwhile();
  const [id, challenge] = [offer.slice(0, 4), offer.slice(4)];
  const protection = new Md5Password(login.password);
  const lastOfLogIn = protection.seal({
    payloadType: 0,
    sessionId: Buffer.from(id).readUInt32LE(),
    sequence: 0,
    payload: requestBytes(0, 0x06, 0x3a, [2, privilege, ...challenge, 0xfe, 0xff, 0xff, 0xff]),
  });
  const reply = replyIn(await exchange(endpoint, lastOfLogIn));
  if (reply?.[0] !== 0) return undefined;
  const sequence = Buffer.from(reply).readUInt32LE(6);
  return consoleOf(endpoint, { id, protection, sequence, privilege, lastOfLogIn, peer: peerAt() });
}
