// The stream packets of docs/kbase/internals/rpc.rst: data is `continue`, and `ok` ends the stream.
import { Duplex } from 'node:stream';
import { FrameStatus, type Frame } from './frame';

/** VIR_NET_MESSAGE_LEGACY_PAYLOAD_MAX, which every daemon takes. */
const MAX_PACKET_BYTES = 262_120;
/** So much of the source is buffered while the socket is busy, which also fills the packets. */
const WRITE_AHEAD_BYTES = 1024 * 1024;

/** What a stream needs of the connection that it has to itself. */
export interface Wire {
  /** Calls back once the socket has taken the packet. */
  send(status: number, payload: Buffer[], done?: () => void): void;
  pause(): void;
  resume(): void;
  close(): void;
}

type Callback = (error?: Error | null) => void;

/** Fills each packet with views of the chunks. None is empty, which would end the stream. */
export function packetsOf(chunks: Buffer[], maxBytes = MAX_PACKET_BYTES): Buffer[][] {
  const packets: Buffer[][] = [];
  let room = 0;
  for (let rest of chunks) {
    while (rest.length > 0) {
      if (room === 0) {
        packets.push([]);
        room = maxBytes;
      }
      const part = rest.subarray(0, room);
      packets.at(-1)?.push(part);
      room -= part.length;
      rest = rest.subarray(part.length);
    }
  }
  return packets;
}

/** A stream with backpressure in both directions. Ending it waits for libvirt's confirmation. */
export class LibvirtStream extends Duplex {
  #confirm: Callback | undefined;

  constructor(private readonly wire: Wire) {
    super({ writableHighWaterMark: WRITE_AHEAD_BYTES });
  }

  receive({ status, payload }: Frame): void {
    if (status === FrameStatus.continue && payload.length > 0) {
      if (!this.push(payload)) this.wire.pause();
      return;
    }
    this.push(null);
    if (status === FrameStatus.ok) this.#confirm?.();
  }

  override _read(): void {
    this.wire.resume();
  }

  override _writev(chunks: { chunk: Buffer }[], done: Callback): void {
    const packets = packetsOf(chunks.map(({ chunk }) => chunk));
    if (packets.length === 0) done();
    for (const packet of packets) {
      this.wire.send(FrameStatus.continue, packet, packet === packets.at(-1) ? done : undefined);
    }
  }

  override _final(done: Callback): void {
    this.#confirm = done;
    this.wire.send(FrameStatus.ok, []);
  }

  /** libvirt aborts the streams of a connection that closes. */
  override _destroy(error: Error | null, done: Callback): void {
    this.wire.close();
    done(error);
  }
}
