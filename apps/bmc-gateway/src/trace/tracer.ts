import { EventEmitter, once } from 'node:events';
import { Injectable } from '@nestjs/common';
import { describeFault, type Fault, type Protocol, type Trace } from '@softmetal/contracts';
import type { Bmc } from '../bmc';
import { Registry } from '../machines/registry';
import { redactBody, redactMessage, redactTarget, redactText, shortened } from './redact';

/** Reads have a list of their own, so that polls never push out the changes. */
const KEPT = { reads: 128, others: 384 };
/** For the whole gateway. Beyond it, the machine that has been quiet for longest loses its trace. */
const MAX_BYTES = 16 * 2 ** 20;
/** Room is made for many entries at once, since finding a Map's first key is slow after many deletions. */
const TRIMMED_BYTES = 15 * 2 ** 20;
/** What an entry takes besides its texts. */
const ENTRY_BYTES = 400;
const FOLLOW_WAIT_MS = 2000;
/** A shorter password would be found inside ordinary words. */
const MIN_HIDDEN_LENGTH = 6;

/** One request, as a codec saw it. */
export interface Served {
  protocol: Protocol;
  client: string;
  user: string | undefined;
  /** Such as GET, or an IPMI command's name. */
  method: string;
  url?: string;
  body?: unknown;
  isRead: boolean;
  /** By performance.now(). */
  startedMs: number;
  status?: number;
  fault?: Fault;
  quirks?: string[];
}

const SAME = ['url', 'status', 'method', 'client', 'user', 'fault', 'quirks'] as const;

interface Entry {
  sequence: number;
  timeMs: number;
  bytes: number;
  /** Either a request, with its body redacted and as text, or a message. */
  served?: Served;
  durationMs: number;
  text: string | undefined;
}

interface Kept {
  reads: Entry[];
  others: Entry[];
  movedAtMs: number;
  bytes: number;
}

/** Keeps each machine's recent requests and what it did, in memory. */
@Injectable()
export class Tracer {
  /** The machine that was busy last comes last. */
  private readonly kept = new Map<Bmc, Kept>();
  private readonly additions = new EventEmitter().setMaxListeners(0);
  private readonly watched = new WeakSet<Bmc>();
  private bytes = 0;
  /** It starts from the clock, so that a follower's cursor outlasts a restart. */
  private sequence = Date.now() * 1000;

  constructor(registry: Registry) {
    registry.on('served', (bmc) => this.watch(bmc));
  }

  /** Keeps and modifies `served`. This runs for every poll, so text is made printable only in `read`. */
  record(bmc: Bmc, served: Served): void {
    const text = served.body === undefined ? undefined : redactBody(served.body, secretsOf(bmc));
    served.body = undefined;
    served.url &&= redactTarget(served.url);
    served.user &&= shortened(served.user);
    if (!this.repeat(bmc, served)) this.add(bmc, served, text);
  }

  async read(bmc: Bmc, after?: number): Promise<Trace> {
    const newer = (): Entry[] => {
      const { reads = [], others = [] } = this.kept.get(bmc) ?? {};
      return [...reads, ...others].filter(({ sequence }) => sequence > (after ?? 0));
    };
    if (after !== undefined && newer().length === 0) {
      const signal = AbortSignal.timeout(FOLLOW_WAIT_MS);
      await once(this.additions, bmc.machine.uuid, { signal }).catch(() => undefined);
    }
    const trace: Trace = { items: [], events: [], cursor: this.sequence };
    const shown = (text: string) => redactText(text, secretsOf(bmc));
    for (const entry of newer().sort((a, b) => a.timeMs - b.timeMs || a.sequence - b.sequence)) {
      const { served, text, durationMs } = entry;
      const time = new Date(entry.timeMs).toISOString();
      if (!served) {
        trace.events.push({ time, message: shown(text ?? '') });
        continue;
      }
      const { protocol, client, user, method, url, status, fault, quirks, isRead } = served;
      trace.items.push({
        time,
        protocol,
        client: client.replace(/^::ffff:/, ''),
        user: user && redactText(user, []),
        request: shown(url === undefined ? method : `${method} ${url}`),
        body: text && (JSON.parse(text) as unknown),
        status,
        durationMs: Math.round(durationMs),
        fault: fault && describeFault(fault),
        quirks,
        isRead,
      });
    }
    return trace;
  }

  /**
   * A poll reuses the oldest entry, if that is of the same request. New entries would outlive
   * V8's young generation, and collecting them would cost a tenth of a poll's time.
   */
  private repeat(bmc: Bmc, served: Served): boolean {
    const kept = this.kept.get(bmc);
    const oldest = kept?.reads.length === KEPT.reads ? kept.reads[0] : undefined;
    if (!kept || !oldest?.served || SAME.some((field) => served[field] !== oldest.served?.[field]))
      return false;
    oldest.sequence = ++this.sequence;
    oldest.durationMs = performance.now() - served.startedMs;
    oldest.timeMs = Date.now() - oldest.durationMs;
    kept.reads.shift();
    kept.reads.push(oldest);
    if (oldest.timeMs - kept.movedAtMs > 1000) this.moveToEnd(bmc, kept);
    this.additions.emit(bmc.machine.uuid);
    return true;
  }

  private moveToEnd(bmc: Bmc, kept: Kept): void {
    kept.movedAtMs = Date.now();
    this.kept.delete(bmc);
    this.kept.set(bmc, kept);
  }

  private add(bmc: Bmc, served: Served | undefined, text: string | undefined): void {
    if (bmc.retired) return;
    const nowMs = performance.now();
    const durationMs = nowMs - (served?.startedMs ?? nowMs);
    const length = (served?.url?.length ?? 0) + (served?.user?.length ?? 0) + (text?.length ?? 0);
    const bytes = ENTRY_BYTES + 2 * length;
    const entry = {
      sequence: ++this.sequence,
      timeMs: Date.now() - durationMs,
      bytes,
      served,
      durationMs,
      text,
    };

    const kept = this.kept.get(bmc) ?? { reads: [], others: [], bytes: 0, movedAtMs: 0 };
    const list = served?.isRead && !served.fault ? 'reads' : 'others';
    const dropped = kept[list].push(entry) > KEPT[list] ? kept[list].shift() : undefined;
    const growth = bytes - (dropped?.bytes ?? 0);
    kept.bytes += growth;
    this.bytes += growth;
    this.moveToEnd(bmc, kept);
    if (this.bytes > MAX_BYTES) {
      for (const quiet of this.kept.keys()) {
        if (this.bytes <= TRIMMED_BYTES) break;
        this.forget(quiet);
      }
    }
    this.additions.emit(bmc.machine.uuid);
  }

  private forget(bmc: Bmc): void {
    this.bytes -= this.kept.get(bmc)?.bytes ?? 0;
    this.kept.delete(bmc);
  }

  private watch(bmc: Bmc): void {
    if (this.watched.has(bmc)) return;
    this.watched.add(bmc);
    const note = (message: string) => this.add(bmc, undefined, redactMessage(message));
    bmc
      .on('noted', note)
      // The other entries only repeat a request.
      .on('logged', ({ kind, message }) => ['power', 'task'].includes(kind) && note(message))
      .once('retired', () => this.forget(bmc));
  }
}

const secretsOf = ({ login }: Bmc): string[] =>
  login && login.password.length >= MIN_HIDDEN_LENGTH ? [login.password] : [];
