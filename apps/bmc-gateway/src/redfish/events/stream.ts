/** Events as a response that stays open (server-sent events). */
import type { ServerResponse } from 'node:http';
import type { Bmc } from '../../bmc';
import type { Registry } from '../../machines/registry';
import type { Caller } from '../access/access';
import { COMMON_HEADERS } from '../http/adapter';
import { type EventRecord, eventText, onEvent } from './records';

const MAX_UNREAD_BYTES = 1024 * 1024;
const KEEP_ALIVE_MS = 15_000;

/** Follows the machines that a caller reaches, until one of them gets a new login or a BMC reset. */
export class EventStream {
  /** Each machine followed, and how to stop. */
  readonly following = new Map<Bmc, () => void>();
  private sent = 0;

  constructor(
    private readonly caller: Caller,
    private readonly response: ServerResponse,
    registry: Registry,
  ) {
    response.writeHead(200, { ...COMMON_HEADERS, 'Content-Type': 'text/event-stream' });
    const keepAlive = () => this.write(':\n\n');
    const timer = setInterval(keepAlive, KEEP_ALIVE_MS);
    const follow = (bmc: Bmc) => this.follow(bmc);
    registry.on('served', follow);
    response.once('close', () => {
      clearInterval(timer);
      registry.off('served', follow);
      for (const stop of this.following.values()) stop();
    });
    for (const { bmc } of registry.all()) follow(bmc);
    keepAlive();
  }

  send(record: EventRecord): void {
    const id = String(++this.sent);
    this.write(`id: ${id}\ndata: ${eventText(record, { id })}\n\n`);
  }

  private follow(bmc: Bmc): void {
    if (this.following.has(bmc) || !this.caller.reach(bmc)) return;
    const end = () => this.response.end();
    const stopSending = onEvent(bmc, (record) => this.send(record));
    const stop = () => {
      stopSending();
      bmc.off('login', end).off('reset', end).off('retired', stop);
      this.following.delete(bmc);
      if (this.following.size === 0) end();
    };
    bmc.on('login', end).on('reset', end).on('retired', stop);
    this.following.set(bmc, stop);
  }

  private write(text: string): void {
    if (this.response.writableLength > MAX_UNREAD_BYTES) this.response.destroy();
    else if (!this.response.writableEnded) this.response.write(text);
  }
}
