import type { Reply, Request } from './message';

/** Far fewer than the 64 requests after which a request's own sequence number repeats. */
const MAX_CACHED_REPLIES = 8;

/** No console resends sooner, and a reply that has crossed a resend has arrived by then. */
const CROSSING_MS = 50;

/** One run of a command, however often it was asked for. */
class Run {
  readonly reply: Promise<Reply>;
  private readonly startedMs = performance.now();
  private endedMs = Infinity;
  private joined = false;

  constructor(execute: () => Promise<Reply>) {
    this.reply = execute().finally(() => (this.endedMs = performance.now()));
  }

  /**
   * Whether the same command, under a new number, is a resend. FreeIPMI numbers each resend anew,
   * after less time than a power cycle takes, and heeds only the reply to its latest.
   */
  join(): boolean {
    const tookMs = this.endedMs - this.startedMs;
    if (tookMs < CROSSING_MS) return false;
    // A console that has resent during the run may do so again, for up to the run's duration after it.
    const graceMs = this.joined ? tookMs : CROSSING_MS;
    this.joined = performance.now() < this.endedMs + graceMs;
    return this.joined;
  }
}

const sameCommand = (a: Request, b: Request): boolean =>
  a.netFn === b.netFn && a.command === b.command && a.data.equals(b.data);

/** A session's latest replies, so that a request that is resent does not act twice. */
export class ReplyCache {
  private readonly replies: { request: Request; run: Run }[] = [];

  /** Most consoles resend a request byte for byte. */
  lookUp(request: Request): Promise<Reply> | undefined {
    const last = this.replies.findLast((answer) => answer.request.header[4] === request.header[4]);
    return last && sameCommand(last.request, request) ? last.run.reply : undefined;
  }

  answer(request: Request, execute: () => Promise<Reply>): Promise<Reply> {
    const cached = this.lookUp(request);
    if (cached) return cached;
    const last = this.replies.at(-1);
    const joins = last && sameCommand(last.request, request) && last.run.join();
    const run = joins ? last.run : new Run(execute);
    if (this.replies.push({ request, run }) > MAX_CACHED_REPLIES) this.replies.shift();
    return run.reply;
  }
}
