import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { Injectable } from '@nestjs/common';
import { SELF_TEST_HEADER } from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import { digestOf, type Bmc } from '../../bmc';
import { Registry } from '../../machines/registry';
import { Ports, type Scope } from '../../ports/ports';
import { Settings } from '../../settings';
import { RedfishError, unavailable } from '../errors';
import { LoginThrottle } from './login-throttle';
import { Sessions, type HostPolicy, type Reach, type Session } from './sessions';

export type Request = Pick<IncomingMessage, 'headers' | 'socket' | 'url'>;

/** Who sent a request. */
export interface Caller {
  /** The machines that the request's port shows and its credentials are good for. */
  reach: Reach;
  session?: Session;
  user?: string;
  /** Our own services meet no fault, quirk or delay. */
  isOperator?: boolean;
}

interface Authorization {
  reach: Reach;
  /** A machine whose login it is. */
  holder?: Bmc;
}

function basicLogin(authorization = ''): Login | undefined {
  const encoded = /^Basic +(\S+)$/i.exec(authorization)?.[1] ?? '';
  const login = Buffer.from(encoded, 'base64').toString();
  const colon = login.indexOf(':');
  if (colon < 0) return undefined;
  return { username: login.slice(0, colon), password: login.slice(colon + 1) };
}

const lastSent = new WeakMap<Socket, { authorization?: string; login?: Login }>();

/** Caches each connection's parsed header, because a client that polls sends the same one each time. */
function lastBasicLogin(socket: Socket, authorization: string | undefined): Login | undefined {
  const last = lastSent.get(socket);
  if (last && last.authorization === authorization) return last.login;
  const login = basicLogin(authorization);
  lastSent.set(socket, { authorization, login });
  return login;
}

const sourceOf = (socket: Socket): string =>
  `${socket.remoteAddress} ${socket.localAddress} ${socket.localPort}`;

const restarting = (): RedfishError => unavailable('the BMC is restarting');

const operatorOf = (operated: Bmc): Caller => ({
  reach: Object.assign((bmc: Bmc) => bmc === operated, { among: () => [operated] }),
  user: 'softmetal',
  isOperator: true,
});

const narrow = (reach: Reach, scope: Scope): Reach =>
  scope === 'host'
    ? reach
    : Object.assign((bmc: Bmc) => bmc === scope && reach(bmc), { among: () => [scope] });

/** The only way from a request to a BMC. Refusals are `RedfishError`s. */
@Injectable()
export class Access {
  readonly sessions = new Sessions();
  private readonly throttle = new LoginThrottle();
  /** The login that each connection last got right. Sending it again is not a guess. */
  private readonly verified = new WeakMap<Socket, Authorization & { login: Login }>();
  private readonly watched = new WeakSet<Bmc>();

  constructor(
    private readonly registry: Registry,
    private readonly ports: Ports,
    private readonly settings: Settings,
  ) {
    registry.on('served', (bmc) => this.watch(bmc));
  }

  /** Tries a session token, an operator token and Basic authentication, in that order. */
  async identify({ headers, socket }: Request): Promise<Caller> {
    const token = headers['x-auth-token'];
    const caller = typeof token === 'string' && this.byToken(token, this.scopeOf(socket));
    if (caller) return caller;
    const admitted = await this.admit(socket, lastBasicLogin(socket, headers.authorization));
    const proof = headers[SELF_TEST_HEADER];
    const tested = typeof proof === 'string' && this.registry.findByOperatorToken(proof);
    return tested && admitted.reach(tested) ? operatorOf(tested) : admitted;
  }

  /** Checks a login, wherever in the request it came. */
  async admit(socket: Socket, login: Login | undefined): Promise<Caller> {
    const scope = this.scopeOf(socket);
    const verified = this.verified.get(socket);
    const isRepeated =
      verified &&
      login?.username === verified.login.username &&
      login.password === verified.login.password;
    if (isRepeated && this.isStillValid(verified))
      return { reach: verified.reach, user: login.username };

    const { hostPolicy } = this.settings.mode;
    const check = async () =>
      scope === 'host' && hostPolicy
        ? this.byPolicy(login, hostPolicy)
        : this.byMachineLogin(login, scope);
    const isGuess = login && !isRepeated;
    const authorized = await (isGuess ? this.throttle.attempt(sourceOf(socket), check) : check());
    if (authorized) {
      if (login) this.verified.set(socket, { login, ...authorized });
      return { reach: authorized.reach, user: login?.username };
    }
    this.verified.delete(socket);
    if (scope === 'host') this.requireMachinesKnown();
    throw new RedfishError('NoValidSession');
  }

  machines({ reach }: Caller): Bmc[] {
    this.requireMachinesKnown();
    const machines = this.registry.within(reach);
    if (machines.length > 0 && machines.every(({ isAway }) => isAway)) throw restarting();
    return machines;
  }

  /** A machine that the caller may not reach gets the same answer as one that does not exist. */
  machine({ reach }: Caller, uuidOrName: string, url = ''): Bmc {
    const bmc = this.registry.find(uuidOrName, reach);
    if (bmc?.isAway) throw restarting();
    if (bmc) return bmc;
    this.requireMachinesKnown();
    throw new RedfishError('ResourceMissingAtURI', [url]);
  }

  scopeOf(socket: Socket): Scope {
    const scope = this.ports.scopeOf(socket);
    if (!scope) throw unavailable('this port is closing');
    if (scope !== 'host' && scope.isAway) throw restarting();
    return scope;
  }

  private requireMachinesKnown(): void {
    if (!this.registry.complete) throw unavailable('libvirt has not yet listed its domains');
  }

  private byToken(token: string, scope: Scope): Caller | undefined {
    const session = this.sessions.use(token);
    if (session && (scope === 'host' || session.reach(scope))) {
      return { reach: narrow(session.reach, scope), session, user: session.username };
    }
    const operated = this.registry.findByOperatorToken(token);
    if (!operated || (scope !== 'host' && scope !== operated)) return undefined;
    return operatorOf(operated);
  }

  private async byPolicy(
    login: Login | undefined,
    policy: HostPolicy,
  ): Promise<Authorization | undefined> {
    const reach = await policy.admit(login);
    return reach && { reach };
  }

  private byMachineLogin(login: Login | undefined, scope: Scope): Authorization | undefined {
    if (!login) return undefined;
    const digest = digestOf(login);
    const reach = narrow(
      Object.assign((bmc: Bmc) => bmc.accepts(digest), {
        among: () => this.registry.withLogin(digest),
      }),
      scope,
    );
    const holder = scope === 'host' ? this.registry.findByLogin(digest) : scope;
    return holder && reach(holder) ? { reach, holder } : undefined;
  }

  /** This saves hashing the login again for each request of a client that polls. */
  private isStillValid({ reach, holder }: Authorization): boolean {
    return !!holder && this.registry.get(holder.machine.uuid) === holder && reach(holder);
  }

  /**
   * A session that covers several machines ends as a whole, because clients log in again on a 401
   * but not on a 404.
   */
  private watch(bmc: Bmc): void {
    if (this.watched.has(bmc)) return;
    this.watched.add(bmc);
    const endSessions = () => {
      this.sessions.end(({ machines }) => machines.has(bmc));
      this.sessions.extendTo(bmc);
    };
    bmc.on('login', endSessions).on('reset', endSessions);
    bmc.once('retired', () => this.sessions.forget(bmc));
    this.sessions.extendTo(bmc);
  }
}
