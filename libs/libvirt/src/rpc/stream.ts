// The stream packets of docs/kbase/internals/rpc.rst: data is `continue`, and `ok` ends the stream.
import { Duplex } from 'node:stream';
import { FrameStatus, type Frame } from './frame';

/** VIR_NET_MESSAGE_LEGACY_PAYLOAD_MAX, which every daemon takes. */
const MAX_PACKET_BYTES = 262_120;

/** What a stream needs of the connection that it has to itself. */
export interface Wire {
  /** Calls back once the socket has taken the packet. */
  send(status: number, payload: Buffer, done?: () => void): void;
  pause(): void;
  resume(): void;
  close(): void;
}

type Callback = (error?: Error | null) => void;

/** A reader or a daemon that is slow slows the other end down. Ending it waits for libvirt's word. */
export class LibvirtStream extends Duplex {
  #confirm: Callback | undefined;

  constructor(private readonly wire: Wire) {
    super();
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
    const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk));
    if (bytes.length === 0) done();
    for (let start = 0; start < bytes.length; start += MAX_PACKET_BYTES) {
      const end = start + MAX_PACKET_BYTES;
      const last = end >= bytes.length;
      this.wire.send(FrameStatus.continue, bytes.subarray(start, end), last ? done : undefined);
    }
  }

  override _final(done: Callback): void {
    this.#confirm = done;
    this.wire.send(FrameStatus.ok, Buffer.alloc(0));
  }

  /** libvirt aborts the streams of a connection that closes. */
  override _destroy(error: Error | null, done: Callback): void {
    this.wire.close();
    done(error);
  }
}
