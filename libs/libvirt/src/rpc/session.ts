import type { Duplex } from 'node:stream';
import { LibvirtUnavailableError } from '../errors';
import { Connection, type ConnectionOptions } from './connection';
import { handshake } from './handshake';
import type { Caller, Procedure } from './procedure';
import { siblingSocket, type Driver } from './uri';

/** A connection to each daemon: one to libvirtd, or three to the modular ones. They end together. */
export class Session implements Caller {
  readonly #connections = new Map<Driver, Connection>();
  readonly #streams = new Set<Connection>();
  #endReason: string | undefined;

  constructor(
    private readonly sockets: readonly string[],
    private readonly options: ConnectionOptions,
  ) {}

  async open(): Promise<void> {
    const qemu = await this.#dialFirst();
    for (const driver of ['network', 'storage'] as const) {
      const socket = siblingSocket(qemu.path, driver);
      if (socket === undefined) continue;
      // Power control must not depend on these. Their calls then go to virtqemud, which relays
      // them once the daemon is there.
      await this.#dial(socket, driver).catch(() => this.#connections.delete(driver));
    }
  }

  /** Resolves with the reason, when the first connection of an open session is lost. */
  lost(): Promise<LibvirtUnavailableError> {
    return Promise.race([...this.#connections.values()].map(({ closed }) => closed));
  }

  call<Args, Result>(procedure: Procedure<Args, Result>, args: Args): Promise<Result> {
    return this.#connectionFor(procedure.driver).call(procedure, args);
  }

  /** On a connection of its own: on a shared one, holding a stream back would hold calls back too. */
  async openStream<Args>(procedure: Procedure<Args, void>, args: Args): Promise<Duplex> {
    const { path } = this.#connectionFor(procedure.driver);
    if (this.#endReason !== undefined) throw new LibvirtUnavailableError(path, this.#endReason);
    const connection = new Connection(path, this.options);
    this.#streams.add(connection);
    void connection.closed.then(() => this.#streams.delete(connection));
    try {
      await handshake(
        connection,
        this.#connections.has(procedure.driver) ? procedure.driver : 'qemu',
      );
      return await connection.openStream(procedure, args);
    } catch (error) {
      connection.close(reasonOf(error));
      throw error;
    }
  }

  end(reason: string): void {
    this.#endReason ??= reason;
    for (const connection of [...this.#connections.values(), ...this.#streams])
      connection.close(reason);
  }

  #connectionFor(driver: Driver): Connection {
    const connection = this.#connections.get(driver) ?? this.#connections.get('qemu');
    if (!connection) throw new Error('libvirt was called before the session was open');
    return connection;
  }

  /** A socket file can outlive its daemon, so each is tried rather than looked for. */
  async #dialFirst(): Promise<Connection> {
    const failures: unknown[] = [];
    for (const socket of this.sockets) {
      try {
        return await this.#dial(socket, 'qemu');
      } catch (error) {
        failures.push(error);
        if (this.#endReason !== undefined) break;
      }
    }
    throw failures.find((failure) => !isMissingSocket(failure)) ?? failures.at(-1);
  }

  async #dial(socket: string, driver: Driver): Promise<Connection> {
    if (this.#endReason !== undefined) throw new LibvirtUnavailableError(socket, this.#endReason);
    const connection = new Connection(socket, this.options);
    this.#connections.set(driver, connection);
    try {
      await handshake(connection, driver);
      return connection;
    } catch (error) {
      throw connection.close(reasonOf(error), error);
    }
  }
}

export function reasonOf(error: unknown): string {
  if (error instanceof LibvirtUnavailableError) return error.reason;
  return error instanceof Error ? error.message : String(error);
}

function isMissingSocket(failure: unknown): boolean {
  const cause = failure instanceof LibvirtUnavailableError ? failure.cause : undefined;
  return typeof cause === 'object' && cause !== null && 'code' in cause && cause.code === 'ENOENT';
}
