/** What a Redfish request meets before its resource: the trace, then the faults, then the BMC's dialect. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { type Fault, millisecondsOf } from '@softmetal/contracts';
import type { Bmc } from '../../bmc';
import type { RequestKinds } from '../../bmc/faults';
import type { Registry } from '../../machines/registry';
import type { Ports } from '../../ports/ports';
import type { Served, Tracer } from '../../trace/tracer';
import type { Access, Caller } from '../access/access';
import { RedfishError } from '../errors';
import { SESSIONS } from '../resources/paths';
import { refusalOf, refuse } from './adapter';
import { queryOf } from './conditions';
import { Answered, Dialect, hasDialect } from './dialect';
import type { Route } from './route';
import { type Incoming, KNOWN_METHODS, type RedfishServer } from './server';

type Request = FastifyRequest<{ Params: Record<string, string | undefined> }>;

const NOBODY: Caller = { reach: () => false };

/** A connection that is left without an answer is closed in the end, in case its client never does. */
const MAX_SILENCE_MS = 3_600_000;

const NAMED_MACHINE =
  /\/(?:Systems|Managers|Chassis)\/+([^/?"]+)|([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})/i;

const JsonObject = z.record(z.string(), z.unknown());
const Login = z.object({ UserName: z.string(), Password: z.string() });

/** A body that is no JSON object is refused later, by its resource. */
function objectIn(text: unknown): Record<string, unknown> | undefined {
  if (typeof text !== 'string') return undefined;
  try {
    return JsonObject.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

const CHANGES: [RequestKinds[number], RegExp][] = [
  ['power', /(ComputerSystem|Chassis)\.Reset/],
  ['media', /\/VirtualMedia\//],
  ['boot', /ImportSystemConfiguration/],
  ['firmware', /\/(UpdateService|Bios|BIOS|SecureBoot)\b/],
];

function kindsOf(
  { url = '', body, isRead }: Served,
  logsIn: boolean,
  isSession: boolean,
): RequestKinds {
  const kinds: RequestKinds = logsIn ? ['any', 'login'] : ['any'];
  if (isRead) return [...kinds, 'read'];
  if (isSession) return kinds;
  const setsBoot = typeof body === 'object' && body !== null && 'Boot' in body;
  const kind = setsBoot ? 'boot' : CHANGES.find(([, pattern]) => pattern.test(url))?.[0];
  return [...kinds, 'change', ...(kind ? [kind] : [])];
}

export class RedfishFront {
  private readonly logger = new Logger('Redfish');

  constructor(
    private readonly server: RedfishServer,
    private readonly parts: { access: Access; registry: Registry; ports: Ports; tracer: Tracer },
  ) {}

  mount(fastify: FastifyInstance): void {
    const errorHandler = (thrown: unknown, request: FastifyRequest, reply: FastifyReply) =>
      this.refuse(thrown, request, reply);
    const handlerOf = (route?: Route) => (request: Request, reply: FastifyReply) =>
      this.handle(route, request, reply);
    for (const route of this.server.routes)
      fastify.route({
        method: KNOWN_METHODS,
        url: route.path,
        errorHandler,
        handler: handlerOf(route),
      });
    fastify.all<{ Params: Request['params'] }>('/*', { errorHandler }, handlerOf());
  }

  private refuse(thrown: unknown, request: FastifyRequest, reply: FastifyReply): void {
    if (thrown instanceof Answered)
      return void reply.code(thrown.answer.status).send(thrown.answer.document);
    const error = refusalOf(thrown, request.raw);
    if (error.id === 'InternalError') this.logger.error(`${request.url}: ${error.detail}`);
    refuse(reply, error);
  }

  private async handle(route: Route | undefined, request: Request, reply: FastifyReply) {
    const { access, ports, tracer } = this.parts;
    const { method, raw, url } = request;
    const isRead = method === 'GET' || method === 'HEAD';
    const served: Served = {
      protocol: 'redfish',
      client: raw.socket.remoteAddress ?? '',
      user: undefined,
      method,
      url,
      body: isRead ? undefined : objectIn(request.body),
      isRead,
      startedMs: performance.now(),
      status: undefined,
    };
    const scope = ports.scopeOf(raw.socket);
    const own = scope === 'host' ? undefined : scope;
    let bmc = own;
    let dialect: Dialect | undefined;
    try {
      // A path that does not exist is refused without a login, unless a dialect may know it.
      const named = route ? undefined : (own ?? this.named(request));
      if (!route && !(named && hasDialect(named))) throw this.server.noSuchRoute(method, url);

      const isOpen = route?.open === (isRead ? 'GET' : method) && !queryOf(raw)?.has('$expand');
      let caller = isOpen ? NOBODY : await access.identify(raw);
      const login = isOpen && !isRead ? Login.safeParse(served.body).data : undefined;
      if (login)
        caller = await access.admit(raw.socket, {
          username: login.UserName,
          password: login.Password,
        });
      served.user = caller.user;
      bmc ??= this.named(request, caller) ?? this.onlyMachineOf(caller);

      let incoming: Incoming = { route, method, raw, params: request.params, text: request.body };
      if (bmc && !caller.isOperator) {
        if (!bmc.faults.isEmpty) {
          const logsIn = login !== undefined || (!isOpen && !caller.session);
          served.fault = await bmc.faults.take(
            'redfish',
            kindsOf(served, logsIn, url.startsWith(SESSIONS)),
          );
          if (served.fault && (await this.strike(served.fault, reply))) return;
        }
        if (hasDialect(bmc)) {
          dialect = new Dialect(bmc, bmc === own);
          incoming = await this.translate(incoming, dialect);
        }
      }
      return await this.server.answer(incoming, caller, reply, dialect);
    } catch (thrown) {
      this.refuse(thrown, request, reply);
      return await reply;
    } finally {
      if (!served.fault?.drop) served.status = reply.statusCode;
      if (dialect?.applied.size) served.quirks = [...dialect.applied];
      // A failed login is traced too, because it is what an operator often looks for.
      bmc ??= served.user === undefined ? this.named(request) : undefined;
      if (bmc) tracer.record(bmc, served);
    }
  }

  /** The machine that a request on a shared port names, in its path or in an update's targets. */
  private named({ params, url, body }: Request, caller?: Caller): Bmc | undefined {
    const { registry } = this.parts;
    if (params.machine !== undefined) return registry.find(params.machine, caller?.reach);
    const targets = url.includes('SimpleUpdate')
      ? JSON.stringify(objectIn(body)?.Targets ?? '')
      : '';
    const [, name, uuid = name] = NAMED_MACHINE.exec(url + targets) ?? [];
    return uuid === undefined ? undefined : registry.find(uuid, caller?.reach);
  }

  /** A login that reaches several machines is not any one machine's. */
  private onlyMachineOf({ reach }: Caller): Bmc | undefined {
    if (reach === NOBODY.reach) return undefined;
    const [first, second] = this.parts.registry.within(reach);
    return second ? undefined : first;
  }

  /** Returns whether the request has been dealt with. */
  private async strike({ status, delay, drop }: Fault, reply: FastifyReply): Promise<boolean> {
    if (status !== undefined)
      throw new RedfishError(
        'GeneralError',
        [],
        'Cause: a fault that the operator has set.',
        status,
      );
    if (delay !== undefined) return sleep(millisecondsOf(delay), false, { ref: false });
    if (drop) reply.hijack().raw.setTimeout(MAX_SILENCE_MS, () => reply.raw.destroy());
    else void reply.code(204).send();
    return true;
  }

  private async translate({ method, raw, text }: Incoming, dialect: Dialect): Promise<Incoming> {
    const { headers, socket, url = '' } = raw;
    const [asked = ''] = url.split('?');
    const path = decodeURI(asked).replace(/\/+/g, '/').replace(/\/$/, '');
    const body = objectIn(text);
    const verb = method === 'HEAD' ? 'GET' : method;
    const generic = await dialect.request({ method: verb, path, headers, body });
    const isSame = JSON.stringify(generic.body) === JSON.stringify(body);
    return {
      ...this.server.find(generic.path),
      method: generic.method,
      raw: {
        socket,
        url,
        headers: { 'content-type': headers['content-type'], ...generic.headers },
      },
      text: isSame ? text : JSON.stringify(generic.body),
    };
  }
}
