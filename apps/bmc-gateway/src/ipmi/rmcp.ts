/** Datagrams: the RMCP header and both session headers. Sections are those of IPMI 2.0, here 13.6. */

const RMCP_IPMI = Buffer.of(0x06, 0x00, 0xff, 0x07);
export const RMCP_HEADER_BYTES = RMCP_IPMI.length;

const AUTH_NONE = 0x00;
const AUTH_RMCP_PLUS = 0x06;
const V15_HEADER_BYTES = 14;
const V20_HEADER_BYTES = 16;
const ENCRYPTED = 0x80;
const AUTHENTICATED = 0x40;

/** Section 13.27.3. Each answer in the handshake has the type of its request, plus one. */
export const PayloadType = { ipmi: 0x00, openSession: 0x10, rakp1: 0x12, rakp3: 0x14 } as const;

export interface Packet {
  version: '1.5' | '2.0';
  payloadType: number;
  /** Both encrypted and authenticated. No cipher suite of ours has one without the other. */
  sealed: boolean;
  sessionId: number;
  sequence: number;
  payload: Buffer;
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
  const payload = slice(datagram, V15_HEADER_BYTES, datagram.readUInt8(13));
  if (!payload) return undefined;
  return {
    version: '1.5',
    payloadType: PayloadType.ipmi,
    sealed: false,
    sequence: datagram.readUInt32LE(5),
    sessionId: datagram.readUInt32LE(9),
    payload,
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
  return datagram[4] === AUTH_NONE ? decodeV15(datagram) : undefined;
}

export function encodePacket(packet: Packet): Buffer {
  const { payloadType, sealed, sessionId, sequence, payload } = packet;
  const header =
    packet.version === '1.5'
      ? [Buffer.of(AUTH_NONE), uint32(sequence), uint32(sessionId), Buffer.of(payload.length)]
      : [
          Buffer.of(AUTH_RMCP_PLUS, payloadType | (sealed ? ENCRYPTED | AUTHENTICATED : 0)),
          uint32(sessionId),
          uint32(sequence),
          Buffer.of(payload.length & 0xff, payload.length >> 8),
        ];
  return Buffer.concat([RMCP_IPMI, ...header, payload]);
}
