import { EventEmitter } from 'node:events';
import { Answers } from './answers';
import type { Protection } from './crypto';
import type { Peer } from './rmcp';

/** Section 6.8. `none` is that of a request outside any session. */
export const Privilege = { none: 0, callback: 1, user: 2, operator: 3, administrator: 4 } as const;

/** Section 6.12.15. */
export const IDLE_TIMEOUT_MS = 60_000;

/** How long an ended session still repeats its last replies, and lets its console log out. */
const LINGER_MS = 10_000;

/** How far behind the newest a packet may be (section 6.12.13). */
const REPLAY_WINDOW = 16;

export interface SessionTerms {
  id: number;
  consoleId: number;
  protection: Protection;
  firstSequence: { inbound: number; outbound: number };
  maxPrivilege: number;
  /** The handshake's last exchange, for a console that lost our half of it. */
  lastExchange: { request: Buffer; answer: Buffer };
}

/** A session whose console has proved that it knows the password. It is `ended`, then `gone`. */
export class Session extends EventEmitter<{ ended: []; gone: [] }> {
  readonly answers = new Answers();
  privilege: number;
  ended = false;
  /** Where the latest packet that was no replay came from. */
  peer: Peer | undefined;
  private nextSequence: number;
  private newest: number;
  /** Bit n is set if the packet n before the newest has been seen. */
  private seen = 0;
  private timer = setTimeout(() => this.discard(), IDLE_TIMEOUT_MS).unref();

  constructor(
    readonly terms: SessionTerms,
    /** A short name for it, which is safe to show to others. */
    readonly handle: number,
  ) {
    super();
    this.privilege = Math.min(Privilege.user, terms.maxPrivilege);
    this.nextSequence = terms.firstSequence.outbound;
    this.newest = terms.firstSequence.inbound;
  }

  seal(payloadType: number, payload: Buffer): Buffer {
    const { protection, consoleId: sessionId } = this.terms;
    // Zero is kept for packets outside a session.
    const sequence = this.nextSequence >>> 0 || 1;
    this.nextSequence = sequence + 1;
    return protection.seal({ payloadType, sessionId, sequence, payload });
  }

  send(payloadType: number, payload: Buffer): void {
    this.peer?.send(this.seal(payloadType, payload));
  }

  /** True at most once for each sequence number. Only such a packet keeps the session alive. */
  admit(sequence: number, peer: Peer): boolean {
    const age = (this.newest - sequence) | 0;
    if (age < 0) {
      this.seen = -age > REPLAY_WINDOW ? 1 : (this.seen << -age) | 1;
      this.newest = sequence;
    } else {
      if (age > REPLAY_WINDOW || this.seen & (1 << age)) return false;
      this.seen |= 1 << age;
    }
    this.peer = peer;
    if (!this.ended) this.timer.refresh();
    return true;
  }

  end(): void {
    if (this.ended) return;
    this.ended = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.discard(), LINGER_MS).unref();
    this.emit('ended');
  }

  discard(): void {
    this.end();
    clearTimeout(this.timer);
    this.emit('gone');
  }
}
