import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, isIPv6 } from 'node:net';
import * as z from 'zod';
import type { IpmiRoom } from './protocol';

export interface PortRange {
  first: number;
  last: number;
}

/** These descriptors are kept for clients' connections and for files. */
const SPARE_FILES = 1000;

const Limits = z.object({ userLimits: z.object({ open_files: z.object({ soft: z.number() }) }) });

/** Node has raised the soft limit as far as it can by now. */
const openFileLimit = (): number =>
  Limits.safeParse(process.report.getReport()).data?.userLimits.open_files.soft ?? Infinity;

/** Gives each machine a port of its own, for as long as the range and the limit on open files allow. */
export class PortPool {
  readonly room: IpmiRoom;
  /** By port, how many sockets are open on it. A machine that keeps its port without listening has 0. */
  readonly #sockets = new Map<number, number>();
  #freeSockets: number;
  #next: number;

  constructor(
    private readonly bind: string,
    private readonly range: PortRange,
    files = openFileLimit(),
  ) {
    const { first, last } = range;
    this.#freeSockets = files - Math.min(SPARE_FILES, Math.ceil(files / 2));
    this.#next = first;
    this.room =
      this.#freeSockets <= last - first
        ? {
            machines: this.#freeSockets,
            limit: `the limit on open files is ${files}`,
            remedy: 'raise it with "ulimit -n", or LimitNOFILE under systemd, and start again',
          }
        : {
            machines: last - first + 1,
            limit: `the ports are ${first} to ${last}`,
            remedy: 'start again with a wider range in --ipmi-ports',
          };
  }

  /** Returns a port that neither a machine nor another program has, if there is one. */
  async take(): Promise<number | undefined> {
    while (this.#freeSockets > 0 && this.#next <= this.range.last) {
      const port = this.#next++;
      if (this.#sockets.has(port) || !(await this.#isFree(port))) continue;
      this.use(port, 0);
      return port;
    }
    return undefined;
  }

  /** Keeps the port for its machine, and opens it for so many sockets if the limit allows that. */
  use(port: number, sockets: number): void {
    const free = this.#freeSockets + (this.#sockets.get(port) ?? 0);
    const granted = sockets <= free ? sockets : 0;
    this.#sockets.set(port, granted);
    this.#freeSockets = free - granted;
  }

  isOpen(port: number): boolean {
    return (this.#sockets.get(port) ?? 0) > 0;
  }

  release(port: number): void {
    this.use(port, 0);
    this.#sockets.delete(port);
    if (port >= this.range.first) this.#next = Math.min(this.#next, port);
  }

  async #isFree(port: number): Promise<boolean> {
    const [udp, tcp] = [createSocket(isIPv6(this.bind) ? 'udp6' : 'udp4'), createServer()];
    const listeners = [udp.bind(port, this.bind), tcp.listen(port, this.bind)];
    const results = await Promise.allSettled(listeners.map((each) => once(each, 'listening')));
    await Promise.all([once(udp.close(), 'close'), once(tcp.close(), 'close')]);
    return results.every(({ status }) => status === 'fulfilled');
  }
}
