/** The request and response inside an IPMI payload (section 13.8). */

export const NetFn = { chassis: 0x00, app: 0x06 } as const;

/** Section 5.2. */
export const Completion = {
  ok: 0x00,
  invalidCommand: 0xc1,
  invalidLength: 0xc7,
  invalidField: 0xcc,
  destinationUnavailable: 0xd3,
  insufficientPrivilege: 0xd4,
  unspecified: 0xff,
} as const;

export interface Request {
  netFn: number;
  command: number;
  data: Buffer;
  /** The addresses and sequence number that the response echoes. */
  header: Buffer;
}

/** A completion code, then the data. */
export type Reply = readonly number[];

const HEADER_BYTES = 6;

const checksum = (bytes: Uint8Array | readonly number[]): number =>
  -[...bytes].reduce((sum, byte) => sum + byte, 0) & 0xff;

export function decodeRequest(payload: Buffer): Request | undefined {
  if (payload.length <= HEADER_BYTES) return undefined;
  if (checksum(payload.subarray(0, 3)) || checksum(payload.subarray(3))) return undefined;
  const netFn = payload.readUInt8(1) >> 2;
  // An odd function marks a response. Answering one could set two BMCs talking for ever.
  if (netFn & 1) return undefined;
  return {
    netFn,
    command: payload.readUInt8(5),
    data: payload.subarray(HEADER_BYTES, -1),
    header: payload.subarray(0, HEADER_BYTES),
  };
}

export function encodeResponse({ netFn, command, header }: Request, reply: Reply): Buffer {
  const responderLun = header.readUInt8(1) & 0x03;
  const requesterLun = header.readUInt8(4) & 0x03;
  const sequence = header.readUInt8(4) & 0xfc;
  const head = [header.readUInt8(3), ((netFn + 1) << 2) | requesterLun];
  const body = [header.readUInt8(0), sequence | responderLun, command, ...reply];
  return Buffer.from([...head, checksum(head), ...body, checksum(body)]);
}
