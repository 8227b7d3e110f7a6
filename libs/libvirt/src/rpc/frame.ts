// The wire format of src/rpc/virnetprotocol.x: a length that counts itself, a header, a payload.
import { decode, encode, int, struct, uint } from './xdr';

export const FrameType = { call: 0, reply: 1, message: 2, stream: 3 } as const;
export const FrameStatus = { ok: 0, error: 1, continue: 2 } as const;

export interface Header {
  program: number;
  version: number;
  procedure: number;
  type: number;
  serial: number;
  status: number;
}

export interface Frame extends Header {
  payload: Buffer;
}

const header = struct<Header>({
  program: uint,
  version: uint,
  procedure: int,
  type: int,
  serial: uint,
  status: int,
});

const LENGTH_BYTES = 4;
const PAYLOAD_OFFSET = LENGTH_BYTES + 24;
const MAX_FRAME_BYTES = LENGTH_BYTES + 32 * 1024 * 1024;

/** All that goes before a payload of that size. */
export function encodeHead(fields: Header, payloadBytes: number): Buffer {
  return Buffer.concat([encode(uint, PAYLOAD_OFFSET + payloadBytes), encode(header, fields)]);
}

export function encodeFrame(frame: Frame): Buffer {
  return Buffer.concat([encodeHead(frame, frame.payload.length), frame.payload]);
}

/** Cuts a byte stream into frames. */
export class FrameReader {
  #rest: Buffer = Buffer.alloc(0);

  /** The frames that `chunk` completes. Throws if the stream is not libvirt's protocol. */
  push(chunk: Buffer): Frame[] {
    const frames: Frame[] = [];
    let bytes = this.#rest.length === 0 ? chunk : Buffer.concat([this.#rest, chunk]);
    while (bytes.length >= LENGTH_BYTES) {
      const length = bytes.readUInt32BE();
      if (length < PAYLOAD_OFFSET || length > MAX_FRAME_BYTES) {
        throw new RangeError(`a frame of ${length} bytes is not libvirt's protocol`);
      }
      if (bytes.length < length) break;
      frames.push({
        ...decode(header, bytes.subarray(LENGTH_BYTES)),
        payload: bytes.subarray(PAYLOAD_OFFSET, length),
      });
      bytes = bytes.subarray(length);
    }
    this.#rest = bytes;
    return frames;
  }
}
