/** The request and response inside an IPMI payload (section 13.8). */

export const NetFn = {
  chassis: 0x00,
  sensor: 0x04,
  app: 0x06,
  storage: 0x0a,
  transport: 0x0c,
  group: 0x2c,
} as const;

export const BMC_ADDRESS = 0x20;

/** Section 5.2. */
export const Completion = {
  ok: 0x00,
  busy: 0xc0,
  invalidCommand: 0xc1,
  timeout: 0xc3,
  reservationCancelled: 0xc5,
  invalidLength: 0xc7,
  outOfRange: 0xc9,
  notPresent: 0xcb,
  invalidField: 0xcc,
  destinationUnavailable: 0xd3,
  insufficientPrivilege: 0xd4,
  wrongState: 0xd5,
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

/** The byte that brings the sum to zero. */
export function checksum(bytes: Iterable<number>): number {
  let sum = 0;
  for (const byte of bytes) sum += byte;
  return -sum & 0xff;
}

/** Numbers are sent least significant byte first. */
export const le16 = (value: number): number[] => [value & 0xff, (value >> 8) & 0xff];
export const le32 = (value: number): number[] => [...le16(value), ...le16(value >>> 16)];

/** A GUID is sent as one number, least significant byte first (section 20.8). */
export const guidOf = (uuid: string): Buffer =>
  Buffer.from(uuid.replaceAll('-', ''), 'hex').reverse();

/** Names and passwords are sent in fields of a fixed size, filled up with zeros. */
export function unpadded(field: Buffer): Buffer {
  return field.subarray(0, field.findLastIndex((byte) => byte !== 0) + 1);
}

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
