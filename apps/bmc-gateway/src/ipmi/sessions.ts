import type { Bmc } from '../bmc';
import { Session, type SessionTerms } from './session';

/** Section 6.12.15. */
export const IDLE_TIMEOUT_MS = 60_000;

const MAX_SESSIONS = 32;

/** One BMC's sessions. They end when they are next looked at, so an idle BMC runs no timer. */
export class Sessions {
  private readonly byId = new Map<number, Session>();

  constructor(
    private readonly bmc: Pick<Bmc, 'login'>,
    readonly nowMs: () => number,
  ) {}

  find(id: number): Session | undefined {
    const session = this.byId.get(id);
    if (!session || this.isLive(session)) return session;
    this.byId.delete(id);
    return undefined;
  }

  /** False if there is no room. */
  open(terms: SessionTerms): boolean {
    for (const [id, session] of this.byId) if (!this.isLive(session)) this.byId.delete(id);
    if (this.byId.size >= MAX_SESSIONS) return false;
    this.byId.set(terms.id, new Session(terms, this.nowMs()));
    return true;
  }

  close(id: number): void {
    this.byId.delete(id);
  }

  private isLive({ terms, lastUsedMs }: Session): boolean {
    return terms.login === this.bmc.login && this.nowMs() - lastUsedMs < IDLE_TIMEOUT_MS;
  }
}
