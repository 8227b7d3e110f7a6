import { Session, type SessionTerms } from './session';

export const MAX_SESSIONS = 32;

/** One BMC's sessions. Without any, it runs no timer. */
export class Sessions {
  private readonly byId = new Map<number, Session>();
  /** Those that are changing the password, and so outlive the change. */
  private readonly spared = new Set<Session>();

  /** It may have ended. */
  find(id: number): Session | undefined {
    return this.byId.get(id);
  }

  active(): Session[] {
    return [...this.byId.values()].filter(({ ended }) => !ended);
  }

  /** False if there is no room. */
  open(terms: SessionTerms): boolean {
    if (this.byId.size >= MAX_SESSIONS) {
      [...this.byId.values()].find(({ ended }) => ended)?.discard();
    }
    if (this.byId.size >= MAX_SESSIONS || this.byId.has(terms.id)) return false;
    const taken = this.active().map(({ handle }) => handle);
    let handle = 1;
    while (taken.includes(handle)) handle++;
    const session = new Session(terms, handle).once('gone', () => this.byId.delete(terms.id));
    this.byId.set(terms.id, session);
    return true;
  }

  async sparing(session: Session, changeLogin: () => Promise<void>): Promise<void> {
    this.spared.add(session);
    await changeLogin().finally(() => this.spared.delete(session));
  }

  readonly onLoginChanged = (): void => {
    for (const session of this.byId.values()) if (!this.spared.has(session)) session.end();
  };

  endAll(): void {
    for (const session of this.byId.values()) session.end();
  }

  discardAll(): void {
    for (const session of this.byId.values()) session.discard();
  }
}
