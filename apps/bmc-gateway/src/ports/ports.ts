import type { Server as HttpServer } from 'node:http';
import type { Socket } from 'node:net';
import { createServer as createTlsServer, type Server as TlsServer } from 'node:tls';
import { Logger, type OnModuleDestroy } from '@nestjs/common';
import type { HttpAdapterHost } from '@nestjs/core';
import { Loop, messageOf } from '@softmetal/process';
import type { Bmc } from '../bmc';
import { IpmiEndpoint } from '../ipmi/endpoint';
import type { Registry } from '../machines/registry';
import { type Close, listenTcp, listenUdp } from './listeners';

export interface PortSettings {
  bind: string;
  redfishPort: number;
  /** Zero for none. */
  redfishHttpPort: number;
  tls: { key: string; cert: string };
}

/** What a port shows: one machine, or all of the host's. */
export type Scope = Bmc | 'host';

interface Port {
  protocol: 'https' | 'http' | 'ipmi';
  number: number;
  scope: Scope;
}

const RETRY_MS = 1000;
const PERIOD_MS = 60_000;
const HANDSHAKE_TIMEOUT_MS = 10_000;

const ownerOf = ({ scope }: Port): string => (scope === 'host' ? 'the host' : scope.machine.name);
const keyOf = (port: Port): string => `${port.protocol} port ${port.number} of ${ownerOf(port)}`;

/** Keeps open the ports that the registry calls for. All TCP ports feed one HTTP server. */
export class Ports implements OnModuleDestroy {
  private readonly logger = new Logger(Ports.name);
  private readonly open = new Map<string, Port & { close: Close }>();
  private readonly tcpScopes = new Map<number, Scope>();
  /** Those that could not be opened, so that each is logged once. */
  private failing = new Set<string>();
  private retry: NodeJS.Timeout | undefined;
  private readonly tls: TlsServer;
  private readonly loop = new Loop({
    pass: () => this.pass(),
    periodMs: PERIOD_MS,
    onError: (error) => this.logger.error(messageOf(error)),
  });

  constructor(
    private readonly settings: PortSettings,
    private readonly registry: Registry,
    private readonly nest: HttpAdapterHost,
  ) {
    this.tls = createTlsServer(
      { ...settings.tls, handshakeTimeout: HANDSHAKE_TIMEOUT_MS },
      (socket) => this.http.emit('connection', socket),
    ).on('tlsClientError', (_error, socket) => socket.destroy());
  }

  scopeOf({ localPort }: Socket): Scope | undefined {
    return this.tcpScopes.get(localPort ?? 0);
  }

  /** Call once the HTTP server has its routes. */
  async start(): Promise<void> {
    // It never listens itself, and Node enforces its time-outs only after this event.
    this.http.emit('listening');
    await this.pass();
    this.registry.on('changed', this.loop.wake);
    this.loop.wake();
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop.stop();
    clearTimeout(this.retry);
    for (const { close } of this.open.values()) close();
  }

  private get http(): HttpServer {
    // Nest types the server of every adapter as `any`.
    return this.nest.httpAdapter.getHttpServer() as HttpServer;
  }

  private wanted(): Port[] {
    const { redfishPort, redfishHttpPort } = this.settings;
    const ports: Port[] = [{ protocol: 'https', number: redfishPort, scope: 'host' }];
    if (redfishHttpPort) ports.push({ protocol: 'http', number: redfishHttpPort, scope: 'host' });
    for (const { bmc: scope, port: number } of this.registry.all()) {
      ports.push({ protocol: 'ipmi', number, scope }, { protocol: 'https', number, scope });
    }
    return ports;
  }

  private async pass(): Promise<void> {
    const wanted = new Map(this.wanted().map((port) => [keyOf(port), port]));
    for (const [key, port] of this.open) {
      if (wanted.get(key)?.scope === port.scope) continue;
      port.close();
      this.open.delete(key);
      if (port.protocol !== 'ipmi') this.tcpScopes.delete(port.number);
    }

    const failing = new Set<string>();
    for (const [key, port] of wanted) {
      if (this.open.has(key)) continue;
      try {
        this.open.set(key, { ...port, close: await this.listen(port) });
        if (port.protocol !== 'ipmi') this.tcpScopes.set(port.number, port.scope);
        this.logger.log(`opened ${key}`);
      } catch (error) {
        failing.add(key);
        if (this.failing.has(key)) continue;
        this.logger.error(`cannot open ${key}, and will keep trying: ${messageOf(error)}`);
      }
    }
    this.failing = failing;
    clearTimeout(this.retry);
    if (failing.size > 0) this.retry = setTimeout(this.loop.wake, RETRY_MS);
  }

  private listen(port: Port): Promise<Close> {
    const address = { host: this.settings.bind, port: port.number };
    const onError = (error: unknown) => this.logger.error(`${keyOf(port)}: ${messageOf(error)}`);
    if (port.protocol === 'ipmi' && port.scope !== 'host') {
      const endpoint = new IpmiEndpoint(port.scope, onError);
      return listenUdp(address, (datagram, peer) => endpoint.receive(datagram, peer), onError);
    }
    const server = port.protocol === 'http' ? this.http : this.tls;
    return listenTcp(address, (socket) => server.emit('connection', socket), onError);
  }
}
