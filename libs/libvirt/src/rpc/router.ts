import type { Duplex } from 'node:stream';
import type { LibvirtUnavailableError } from '../errors';
import type { ConnectionOptions } from './connection';
import { Link } from './link';
import type { Caller, Procedure, StreamCaller } from './procedure';
import { avoidingProxy, type Driver, DRIVERS, isModular, siblingSocket } from './uri';

export interface RouterOptions extends ConnectionOptions {
  /** Runs on each new session, for each driver that its daemon serves, before any other call. */
  prepare: (session: Caller, driver: Driver) => Promise<void>;
  /** Called when libvirtd or virtqemud connects, and when another daemon returns while that one is up. */
  onUp: () => void;
  /** Called when libvirtd or virtqemud is lost. The loss of another daemon fails only its own calls. */
  onDown: (error: LibvirtUnavailableError) => void;
}

/**
 * Sends each call to the daemon of its driver. libvirtd serves every driver. The modular daemons
 * stop and start alone, so each has a link of its own, and one's outage ends no other's call or
 * console. virtqemud can relay calls to the others, but it never reconnects after they restart.
 */
export class Router implements StreamCaller {
  readonly #qemu: Link;
  /** Empty unless the socket that last answered was virtqemud's. */
  readonly #modular = new Map<Driver, Link>();

  constructor(
    sockets: readonly string[],
    private readonly options: RouterOptions,
  ) {
    this.#qemu = new Link(avoidingProxy(sockets), 'qemu', {
      ...options,
      prepare: async (session) => {
        const drivers = isModular(session.socket) ? (['qemu'] as const) : DRIVERS;
        for (const driver of drivers) await options.prepare(session, driver);
      },
      onUp: (socket) => {
        if (isModular(socket)) this.#openModular(socket);
        else this.#closeModular();
        options.onUp();
      },
    });
  }

  get up(): boolean {
    return this.#qemu.up;
  }

  async call<Args, Result>(procedure: Procedure<Args, Result>, args: Args): Promise<Result> {
    return (await this.#linkTo(procedure.driver)).call(procedure, args);
  }

  async openStream<Args>(procedure: Procedure<Args, void>, args: Args): Promise<Duplex> {
    return (await this.#linkTo(procedure.driver)).openStream(procedure, args);
  }

  close(): void {
    this.#qemu.close();
    this.#closeModular();
  }

  async #linkTo(driver: Driver): Promise<Link> {
    // Only the first connection shows which kind of daemons the host runs.
    if (!this.#modular.has(driver)) await this.#qemu.session();
    return this.#modular.get(driver) ?? this.#qemu;
  }

  #openModular(qemuSocket: string): void {
    for (const driver of DRIVERS) {
      if (driver === 'qemu' || this.#modular.has(driver)) continue;
      let wasDown = false;
      const link = new Link([siblingSocket(qemuSocket, driver)], driver, {
        ...this.options,
        prepare: (session) => this.options.prepare(session, driver),
        onDown: () => (wasDown = true),
        onUp: () => {
          if (wasDown && this.up) this.options.onUp();
        },
      });
      this.#modular.set(driver, link);
    }
  }

  #closeModular(): void {
    for (const link of this.#modular.values()) link.close();
    this.#modular.clear();
  }
}
