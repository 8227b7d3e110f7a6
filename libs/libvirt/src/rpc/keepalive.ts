// src/rpc/virkeepaliveprotocol.x
import { FrameStatus, FrameType, type Frame } from './frame';

const KEEPALIVE_PROGRAM = 0x6b656570;
const PING = 1;
const PONG = 2;
const MAX_UNANSWERED_PINGS = 5;

const message = (procedure: number): Frame => ({
  program: KEEPALIVE_PROGRAM,
  version: 1,
  procedure,
  type: FrameType.message,
  serial: 0,
  status: FrameStatus.ok,
  payload: Buffer.alloc(0),
});

/** Notices a daemon that has hung, which a Unix socket by itself never reports. */
export class Keepalive {
  readonly #timer: NodeJS.Timeout;
  readonly #send: (frame: Frame) => void;
  #unanswered = 0;

  constructor(intervalMs: number, send: (frame: Frame) => void, giveUp: (reason: string) => void) {
    this.#send = send;
    // Counts ticks, not time, so that a pause of our own process is not blamed on the daemon.
    this.#timer = setInterval(() => {
      if (this.#unanswered++ < MAX_UNANSWERED_PINGS) send(message(PING));
      else giveUp(`it answered no ping for ${MAX_UNANSWERED_PINGS * intervalMs} ms`);
    }, intervalMs);
  }

  /** Any frame is a sign of life. */
  heard(frame: Frame): void {
    this.#unanswered = 0;
    if (frame.program === KEEPALIVE_PROGRAM && frame.procedure === PING) this.#send(message(PONG));
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
