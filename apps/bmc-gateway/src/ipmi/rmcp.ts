/** Datagrams: the RMCP header and both session headers. Sections are those of IPMI 2.0, here 13.6. */

const RMCP_IPMI = Buffer.of(0x06, 0x00, 0xff, 0x07);
export const RMCP_HEADER_BYTES = RMCP_IPMI.length;

const AUTH_NONE = 0x00;
export const AUTH_MD5 = 0x02;
const AUTH_RMCP_PLUS = 0x06;
const V15_HEADER_BYTES = 14;
const AUTH_CODE_BYTES = 16;
const V20_HEADER_BYTES = 16;
const ENCRYPTED = 0x80;
const AUTHENTICATED = 0x40;

/** Section 13.27.3. Each answer in the handshake has the type of its request, plus one. */
export const PayloadType = {
  ipmi: 0x00,
  sol: 0x01,
  openSession: 0x10,
  rakp1: 0x12,
  rakp3: 0x14,
} as const;

export interface Packet {
  version: '1.5' | '2.0';
  payloadType: number;
  /** Both encrypted and authenticated. No cipher suite of ours has one without the other. */
  sealed: boolean;
  sessionId: number;
  sequence: number;
  payload: Buffer;
  /** The MD5 of a packet of IPMI 1.5. */
  authCode?: Buffer;
}

/** Where a datagram came from. */
export interface Peer {
  address: string;
  port: number;
  send(datagram: Buffer): void;
}

export const OUTSIDE_SESSION = { sealed: false, sessionId: 0, sequence: 0 };

export function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function slice(datagram: Buffer, start: number, length: number): Buffer | undefined {
  return start + length <= datagram.length ? datagram.subarray(start, start + length) : undefined;
}

function decodeV15(datagram: Buffer): Packet | undefined {
  const authCode =
    datagram[4] === AUTH_MD5 ? datagram.subarray(13, 13 + AUTH_CODE_BYTES) : undefined;
  const start = V15_HEADER_BYTES + (authCode ? AUTH_CODE_BYTES : 0);
  const payload = slice(datagram, start, datagram[start - 1] ?? 0);
  if (!payload) return undefined;
  return {
    version: '1.5',
    payloadType: PayloadType.ipmi,
    sealed: false,
    sequence: datagram.readUInt32LE(5),
    sessionId: datagram.readUInt32LE(9),
    payload,
    ...(authCode && { authCode }),
  };
}

function decodeV20(datagram: Buffer): Packet | undefined {
  if (datagram.length < V20_HEADER_BYTES) return undefined;
  const payload = slice(datagram, V20_HEADER_BYTES, datagram.readUInt16LE(14));
  const type = datagram.readUInt8(5);
  const sealed = (type & ENCRYPTED) !== 0;
  if (!payload || sealed !== ((type & AUTHENTICATED) !== 0)) return undefined;
  return {
    version: '2.0',
    payloadType: type & 0x3f,
    sealed,
    sessionId: datagram.readUInt32LE(6),
    sequence: datagram.readUInt32LE(10),
    payload,
  };
}

/** Undefined for anything but a whole IPMI packet. The integrity trailer is left to the session. */
export function decodePacket(datagram: Buffer): Packet | undefined {
  if (datagram.length < V15_HEADER_BYTES) return undefined;
  if (datagram[0] !== RMCP_IPMI[0] || datagram[3] !== RMCP_IPMI[3]) return undefined;
  if (datagram[4] === AUTH_RMCP_PLUS) return decodeV20(datagram);
  return datagram[4] === AUTH_NONE || datagram[4] === AUTH_MD5 ? decodeV15(datagram) : undefined;
}

function encodeV15({ sessionId, sequence, payload, authCode }: Packet): Buffer {
  const numbers = [uint32(sequence), uint32(sessionId)];
  const header = authCode
    ? [Buffer.of(AUTH_MD5), ...numbers, authCode]
    : [Buffer.of(AUTH_NONE), ...numbers];
  return Buffer.concat([RMCP_IPMI, ...header, Buffer.of(payload.length), payload]);
}

function encodeV20({ payloadType, sealed, sessionId, sequence, payload }: Packet): Buffer {
  const datagram = Buffer.allocUnsafe(V20_HEADER_BYTES + payload.length);
  datagram.set(RMCP_IPMI);
  datagram.writeUInt8(AUTH_RMCP_PLUS, 4);
  datagram.writeUInt8(payloadType | (sealed ? ENCRYPTED | AUTHENTICATED : 0), 5);
  datagram.writeUInt32LE(sessionId, 6);
  datagram.writeUInt32LE(sequence, 10);
  datagram.writeUInt16LE(payload.length, 14);
  datagram.set(payload, V20_HEADER_BYTES);
  return datagram;
}

export const encodePacket = (packet: Packet): Buffer =>
  packet.version === '1.5' ? encodeV15(packet) : encodeV20(packet);

const CLASS_ASF = 0x06;
const ASF_ENTERPRISE = [0x00, 0x00, 0x11, 0xbe];
const PING = Buffer.of(CLASS_ASF, ...ASF_ENTERPRISE, 0x80);
const PING_BYTES = 12;
const PONG = 0x40;
const SUPPORTS_IPMI = 0x81;

/** The answer to a presence ping (sections 13.2.3 and 13.2.4), or undefined if it is none. */
export function pongFor(datagram: Buffer): Buffer | undefined {
  if (datagram.length < PING_BYTES || datagram[0] !== RMCP_IPMI[0]) return undefined;
  if (!datagram.subarray(3, 9).equals(PING)) return undefined;
  const tag = datagram.readUInt8(9);
  const body = [...ASF_ENTERPRISE, 0, 0, 0, 0, SUPPORTS_IPMI, 0, 0, 0, 0, 0, 0, 0];
  return Buffer.of(...datagram.subarray(0, 8), PONG, tag, 0, body.length, ...body);
}
