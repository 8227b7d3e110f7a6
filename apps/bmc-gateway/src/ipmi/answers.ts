import type { Reply, Request } from './message';

/** Far fewer than the 64 requests after which a request's own sequence number repeats. */
const REMEMBERED = 8;

interface Answer {
  request: Request;
  reply: Promise<Reply>;
  /** Until when the same command under a new number is taken for a resend. */
  joinableUntilMs: number;
}

const sameCommand = (a: Request, b: Request): boolean =>
  a.netFn === b.netFn && a.command === b.command && a.data.equals(b.data);

/** A session's latest replies, so that a request that is resent does not act twice. */
export class Answers {
  private readonly answers: Answer[] = [];

  /** Most consoles resend a request byte for byte. */
  recall(request: Request): Promise<Reply> | undefined {
    const last = this.answers.findLast((answer) => answer.request.header[4] === request.header[4]);
    return last && sameCommand(last.request, request) ? last.reply : undefined;
  }

  /**
   * FreeIPMI numbers each resend anew, after less time than a power cycle takes. So a command that
   * is still running is joined, as is one whose reply may have crossed the resend on its way.
   */
  answer(request: Request, run: () => Promise<Reply>): Promise<Reply> {
    const recalled = this.recall(request);
    if (recalled) return recalled;
    const startedMs = performance.now();
    const last = this.answers.at(-1);
    const joins = last && startedMs < last.joinableUntilMs && sameCommand(last.request, request);
    const reply = joins ? last.reply : run();
    const answer = { request, reply, joinableUntilMs: Infinity };
    if (this.answers.push(answer) > REMEMBERED) this.answers.shift();
    return reply.finally(() => {
      const nowMs = performance.now();
      answer.joinableUntilMs = nowMs + (nowMs - startedMs) / 10;
    });
  }
}
