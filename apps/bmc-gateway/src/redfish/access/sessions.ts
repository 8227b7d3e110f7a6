import { createHash, randomBytes } from 'node:crypto';
import type { Login } from '@softmetal/credentials';
import type { Bmc } from '../../bmc';

/**
 * Decides whether a caller may use a machine. It is called for each use, because machines and their
 * logins change.
 */
export interface Reach {
  (bmc: Bmc): boolean;
  /** Lists every machine that could be allowed, which saves asking about all the others. */
  among?: () => Iterable<Bmc>;
}

export const EVERY_MACHINE: Reach = () => true;

/**
 * Who may use the host-wide ports. With no policy, a login reaches the machines whose login it is.
 * A machine's own port never asks the policy.
 */
export interface HostPolicy {
  /**
   * Returns undefined to refuse. `login` is undefined when the request has no login and no valid
   * token.
   */
  admit(login: Login | undefined): Reach | undefined | Promise<Reach | undefined>;
}

export const SESSION_TIMEOUT_SECONDS = 1800;
export const MAX_SESSIONS = 64;

interface Holder {
  readonly username: string;
  /** The client's own note. */
  readonly context?: string;
  readonly reach: Reach;
}

export interface Session extends Holder {
  readonly id: string;
  /** The machines that the session has been valid for at any time. */
  readonly machines: Set<Bmc>;
  usedAtMs: number;
}

/** Tokens are hashed, so that the time of a look-up says nothing about them. */
const keyOf = (token: string): string => createHash('sha256').update(token).digest('base64');

/** Open sessions, the least recently used first. */
export class Sessions {
  private readonly byKey = new Map<string, Session>();

  constructor(private readonly nowMs: () => number = () => performance.now()) {}

  /** Clients leak sessions, so at the cap the login's own least recently used one gives way. */
  open(holder: Holder, machines: Bmc[]): { session: Session; token: string } {
    const ofSameLogin = this.within(holder.reach);
    const [oldest] = ofSameLogin;
    if (oldest && ofSameLogin.length >= MAX_SESSIONS) this.end((session) => session === oldest);
    const token = randomBytes(24).toString('hex');
    const session = {
      id: randomBytes(8).toString('hex'),
      ...holder,
      machines: new Set(machines),
      usedAtMs: this.nowMs(),
    };
    this.byKey.set(keyOf(token), session);
    return { session, token };
  }

  use(token: string): Session | undefined {
    const key = keyOf(token);
    const session = this.byKey.get(key);
    if (!session || this.isIdle(session)) return undefined;
    session.usedAtMs = this.nowMs();
    this.byKey.delete(key);
    this.byKey.set(key, session);
    return session;
  }

  /** The sessions that reach no machine beyond `reach`: all that its holder may see or end. */
  within(reach: Reach): Session[] {
    this.end((session) => this.isIdle(session));
    return [...this.byKey.values()].filter(({ machines }) => [...machines].every(reach));
  }

  /** Call this when a machine appears or its login changes. */
  extendTo(bmc: Bmc): void {
    for (const session of this.byKey.values()) if (session.reach(bmc)) session.machines.add(bmc);
  }

  /** A session outlives a machine that is gone, unless it has no other. */
  forget(bmc: Bmc): void {
    this.end(({ machines }) => machines.delete(bmc) && machines.size === 0);
  }

  end(matches: (session: Session) => boolean): void {
    for (const [key, session] of this.byKey) if (matches(session)) this.byKey.delete(key);
  }

  private isIdle({ usedAtMs }: Session): boolean {
    return this.nowMs() - usedAtMs > SESSION_TIMEOUT_SECONDS * 1000;
  }
}
