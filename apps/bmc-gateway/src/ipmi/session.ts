import type { Login } from '@softmetal/credentials';
import type { SessionKeys } from './crypto';
import { encodePacket, type Packet } from './rmcp';

/** Section 6.8. `none` is that of a request outside any session. */
export const Privilege = { none: 0, callback: 1, user: 2, operator: 3, administrator: 4 } as const;

/** How far behind the newest a packet may be (section 6.12.13). */
const REPLAY_WINDOW = 16;

/** Far fewer than the 64 requests after which a request's own sequence number repeats. */
const REMEMBERED_RESPONSES = 8;

export interface SessionTerms {
  id: number;
  consoleId: number;
  keys: SessionKeys;
  login: Login;
  maxPrivilege: number;
  /** The handshake's last exchange, for a console that lost our half of it. */
  lastExchange: { request: Buffer; answer: Buffer };
}

/** An RMCP+ session whose console has proved that it knows the password. */
export class Session {
  privilege: number;
  private sent = 0;
  private newest = 0;
  /** Bit n is set if the packet n before the newest has been seen. */
  private seen = 0;
  private readonly responses = new Map<string, Promise<Buffer>>();

  constructor(
    readonly terms: SessionTerms,
    public lastUsedMs: number,
  ) {
    this.privilege = Math.min(Privilege.user, terms.maxPrivilege);
  }

  /** The payload in the clear, if this session's console sealed it. */
  unseal(packet: Packet, datagram: Buffer): Buffer | undefined {
    const { keys } = this.terms;
    return packet.sealed && keys.verify(datagram) ? keys.decrypt(packet.payload) : undefined;
  }

  seal(payloadType: number, payload: Buffer): Buffer {
    const { keys, consoleId } = this.terms;
    return keys.sign(
      encodePacket({
        version: '2.0',
        payloadType,
        sealed: true,
        sessionId: consoleId,
        sequence: ++this.sent,
        payload: keys.encrypt(payload),
      }),
    );
  }

  /** True at most once for each sequence number. */
  admit(sequence: number): boolean {
    const age = this.newest - sequence;
    if (age < 0) {
      this.seen = -age > REPLAY_WINDOW ? 1 : (this.seen << -age) | 1;
      this.newest = sequence;
      return true;
    }
    if (age > REPLAY_WINDOW || this.seen & (1 << age)) return false;
    this.seen |= 1 << age;
    return true;
  }

  /** A console resends a request under a new session sequence number, so its bytes identify it. */
  responseTo(request: Buffer): Promise<Buffer> | undefined {
    return this.responses.get(request.toString('latin1'));
  }

  remember(request: Buffer, response: Promise<Buffer>): Promise<Buffer> {
    this.responses.set(request.toString('latin1'), response);
    for (const oldest of this.responses.keys()) {
      if (this.responses.size <= REMEMBERED_RESPONSES) break;
      this.responses.delete(oldest);
    }
    return response;
  }
}
