import type { Server as HttpServer } from 'node:http';
import { isIPv6, SocketAddress, type Socket } from 'node:net';
import { createServer as createTlsServer, type Server as TlsServer } from 'node:tls';
import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import pLimit from 'p-limit';
import { CONSOLE_PROTOCOL } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import type { Bmc } from '../bmc';
import { consoleServer } from '../console/console-server';
import { IpmiEndpoint } from '../ipmi/endpoint';
import type { Peer } from '../ipmi/rmcp';
import { Registry, type Endpoint } from '../machines/registry';
import { Settings } from '../settings';
import { type Served, Tracer } from '../trace/tracer';
import { listenTcp, listenUdp, type Close } from './listeners';

/** What a port shows: one machine, or all of the host's. */
export type Scope = Bmc | 'host';

interface Port extends Endpoint {
  protocol: 'https' | 'http' | 'ipmi';
  scope: Scope;
}

/**
 * These limits keep a flood of one port from taking the descriptors and memory that the others
 * need.
 */
const MAX_CONNECTIONS = { machine: 256, host: 4096 };
const HOST = 'host';
const RETRY_MS = 1000;
const PERIOD_MS = 60_000;
const TLS = { handshakeTimeout: 10_000, ALPNProtocols: ['http/1.1', 'http/1.0', CONSOLE_PROTOCOL] };

const ownerOf = ({ scope }: Port): string => (scope === 'host' ? 'the host' : scope.machine.name);
const keyOf = (port: Port): string =>
  `${port.protocol} port ${port.port}${port.address ? ` at ${port.address}` : ''} of ${ownerOf(port)}`;

/** Spells the address as a socket reports it. */
function placeOf({ address, port }: Endpoint): string {
  if (address === undefined) return `* ${port}`;
  return `${isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address} ${port}`;
}

/** Keeps open the ports that the registry calls for. All TCP ports feed one HTTP server. */
@Injectable()
export class Ports implements OnModuleDestroy {
  /** This is called when a machine's port opens that could not be opened before. */
  onRecovery: ((uuid: string) => void) | undefined;

  private readonly logger = new Logger('Ports');
  /** By the UUID of their machine, or HOST, and then by their keys. */
  private readonly open = new Map<string, Map<string, Port & { close: Close }>>();
  /** The owners whose ports the next pass looks at. */
  private readonly changed = new Set([HOST]);
  private readonly tcpScopes = new Map<string, Scope>();
  /** The ports that could not be opened, and why. */
  private failing = new Map<string, Port & { cause: string }>();
  private retry: NodeJS.Timeout | undefined;
  /** By a machine's own address. The host's server has none. */
  private readonly tlsServers = new Map<string | undefined, TlsServer>();
  private readonly console = consoleServer((socket, uuid) => {
    const [scope, bmc] = [this.scopeOf(socket), this.registry.get(uuid)];
    return scope === 'host' || scope === bmc ? bmc : undefined;
  });
  /** Each connection's keys for `tcpScopes`: with its address, and without. */
  private readonly places = new WeakMap<Socket, [string, string]>();
  private readonly serialize = pLimit(1);
  private readonly loop = new Loop({
    pass: () => this.settle(),
    periodMs: PERIOD_MS,
    onError: (error) => this.logger.error(messageOf(error)),
  });

  constructor(
    private readonly settings: Settings,
    private readonly registry: Registry,
    private readonly tracer: Tracer,
    private readonly nest: HttpAdapterHost,
  ) {
    registry.on('changed', (uuid) => this.changed.add(uuid));
  }

  scopeOf(socket: Socket): Scope | undefined {
    let places = this.places.get(socket);
    if (!places) {
      const { localAddress: address, localPort: port = 0 } = socket;
      this.places.set(socket, (places = [`${address} ${port}`, placeOf({ port })]));
    }
    return this.tcpScopes.get(places[0]) ?? this.tcpScopes.get(places[1]);
  }

  /** Call once the HTTP server has its routes. */
  async start(): Promise<void> {
    // These never listen themselves, and Node enforces their time-outs only after this event.
    for (const server of [this.http, this.console]) server.emit('listening');
    await this.settle();
    this.registry.on('changed', this.loop.wake);
    this.loop.wake();
  }

  /** Resolves once every port that the registry now calls for has been tried. */
  settle(): Promise<void> {
    return this.serialize(() => this.pass());
  }

  /** Open connections go on, and new ones get the present certificates. */
  renewCertificates(): Promise<void> {
    return this.serialize(async () => {
      for (const [address, server] of this.tlsServers)
        server.setSecureContext(await this.settings.mode.ports.certificates.at(address));
    });
  }

  /** Why one of a scope's ports is not open. */
  failureOf(scope: Scope): string | undefined {
    return [...this.failing.values()].find((port) => port.scope === scope)?.cause;
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop.stop();
    clearTimeout(this.retry);
    for (const ports of this.open.values()) for (const { close } of ports.values()) close();
  }

  private get http(): HttpServer {
    // Nest types the server of every adapter as `any`.
    return this.nest.httpAdapter.getHttpServer() as HttpServer;
  }

  private wantedBy(owner: string): Map<string, Port> {
    const ports: Port[] = [];
    if (owner === HOST) {
      const { redfishPort, redfishHttpPort } = this.settings.mode.ports;
      if (redfishPort) ports.push({ protocol: 'https', port: redfishPort, scope: 'host' });
      if (redfishHttpPort) ports.push({ protocol: 'http', port: redfishHttpPort, scope: 'host' });
    }
    const [scope, { ipmi, redfish }] = [this.registry.get(owner), this.registry.endpointsOf(owner)];
    if (scope && ipmi) ports.push({ protocol: 'ipmi', ...ipmi, scope });
    if (scope && redfish) ports.push({ protocol: 'https', ...redfish, scope });
    return new Map(ports.map((port) => [keyOf(port), port]));
  }

  private async pass(): Promise<void> {
    const wanted = [...this.changed].map((owner) => [owner, this.wantedBy(owner)] as const);
    this.changed.clear();
    // Every port is closed first, because another machine may want it now.
    for (const [owner, ports] of wanted) {
      const open = this.open.get(owner);
      for (const [key, port] of open ?? []) {
        if (ports.get(key)?.scope === port.scope) continue;
        port.close();
        open?.delete(key);
        if (port.address !== undefined) this.tlsServers.delete(port.address);
        if (port.protocol !== 'ipmi') this.tcpScopes.delete(placeOf(port));
      }
      if (open?.size === 0) this.open.delete(owner);
    }

    const failing: typeof this.failing = new Map();
    for (const [owner, ports] of wanted) {
      for (const [key, port] of ports) {
        const open = this.open.get(owner) ?? new Map<string, Port & { close: Close }>();
        if (open.has(key)) continue;
        try {
          this.open.set(owner, open.set(key, { ...port, close: await this.listen(port) }));
          if (port.protocol !== 'ipmi') this.tcpScopes.set(placeOf(port), port.scope);
          this.logger.log(`opened ${key}`);
          if (this.failing.has(key) && owner !== HOST) this.onRecovery?.(owner);
        } catch (error) {
          failing.set(key, { ...port, cause: messageOf(error) });
          this.changed.add(owner);
          if (this.failing.has(key)) continue;
          this.logger.error(`cannot open ${key}, and will keep trying: ${messageOf(error)}`);
        }
      }
    }
    this.failing = failing;
    clearTimeout(this.retry);
    if (failing.size > 0) this.retry = setTimeout(this.loop.wake, RETRY_MS);
  }

  private async tlsServer(address?: string): Promise<TlsServer> {
    const known = this.tlsServers.get(address);
    if (known) return known;
    const { certificates } = this.settings.mode.ports;
    const server = createTlsServer(
      {
        ...(await certificates.at(address)),
        ...TLS,
        SNICallback: (name, use) => use(null, certificates.named?.(name)),
      },
      (socket) => {
        const next = socket.alpnProtocol === CONSOLE_PROTOCOL ? this.console : this.http;
        next.emit('connection', socket);
      },
    ).on('tlsClientError', (_error, socket) => socket.destroy());
    this.tlsServers.set(address, server);
    return server;
  }

  private async listen(port: Port): Promise<Close> {
    const address = { host: port.address ?? this.settings.mode.ports.bind, port: port.port };
    const onError = (error: unknown) => this.logger.error(`${keyOf(port)}: ${messageOf(error)}`);
    if (port.protocol === 'ipmi' && port.scope !== 'host') {
      const lan = { ...address, v15: this.settings.ipmiV15 };
      const { scope: bmc } = port;
      // Most of a simulator's machines never hear IPMI, so this waits for the first datagram.
      let endpoint: IpmiEndpoint | undefined;
      const trace = (served: Served) => this.tracer.record(bmc, served);
      const answer = (datagram: Buffer, peer: Peer) =>
        (endpoint ??= new IpmiEndpoint(bmc, lan, onError, trace)).receive(datagram, peer);
      const close = await listenUdp(address, answer, onError);
      return () => {
        endpoint?.close();
        close();
      };
    }
    const server = port.protocol === 'http' ? this.http : await this.tlsServer(port.address);
    const maxConnections = MAX_CONNECTIONS[port.scope === 'host' ? 'host' : 'machine'];
    return listenTcp(
      { ...address, maxConnections },
      (socket) => server.emit('connection', socket),
      onError,
    );
  }
}
