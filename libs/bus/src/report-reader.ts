import type { StoredMsg } from 'nats';
import { Report, SILENT_AFTER_MS, subjectToken } from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import type { Bus } from './bus';
import { decode, validate } from './envelope';
import { REPORT_PREFIX, REPORT_STREAM } from './streams';
import { Tail } from './tail';

/** What is heard under one host's name. */
export interface Hearing {
  report: Report;
  /** How many agents say that they are this host. */
  speakers: number;
  /** Present while none does, and different for each silence. */
  silence?: number;
}

interface Voice {
  report?: Report;
  silentAfterMs: number;
  /** Of its last message. */
  sequence: number;
}

const isLive = ({ silentAfterMs }: Voice): boolean => Date.now() <= silentAfterMs;

/** Every host's newest report, and whether the host is still heard, as of the last refresh. */
export class ReportReader {
  /** By host name. A hearing, or a report, that has not changed stays the same object. */
  readonly hosts = new Map<string, Hearing>();
  /** Changes whenever `hosts` does. A heartbeat seldom changes it. */
  version = 0;

  /** By the host's token, then by installation. */
  private readonly voices = new Map<string, Map<string, Voice>>();
  /** No live voice falls silent before this. */
  private nextSilenceMs = Infinity;
  private readonly tail: Tail;

  constructor(
    bus: Bus,
    private readonly warn: (message: string) => void,
  ) {
    this.tail = new Tail(bus, REPORT_STREAM);
  }

  onChange(wake: () => void): void {
    this.tail.onGrowth(wake);
  }

  /** Use it from one task at a time. */
  async refresh(): Promise<void> {
    // Old messages are dated by NATS's clock and new ones by ours, so that skew cannot last.
    let replaying = false;
    await this.tail.read({
      reset: () => {
        replaying = true;
        this.hosts.clear();
        this.voices.clear();
        this.version++;
      },
      take: (message) => this.fold(message, replaying ? message.time.getTime() : Date.now()),
    });
    if (Date.now() <= this.nextSilenceMs) return;
    this.nextSilenceMs = Infinity;
    for (const { report } of this.hosts.values()) this.hear(report);
  }

  private voicesOf(token: string): Voice[] {
    return [...(this.voices.get(token)?.values() ?? [])];
  }

  private fold({ subject, data, seq }: StoredMsg, heardAtMs: number): void {
    const [token = '', key = ''] = subject.slice(REPORT_PREFIX.length).split('.');
    const [kind, installation = ''] = key.split('_');
    const voices = this.voices.get(token) ?? new Map<string, Voice>();
    let report = voices.get(installation)?.report;
    try {
      if (kind === 'report') report = validate(Report, decode(data).data, 'not a report');
      if (report && subjectToken(report.host.name) !== token)
        throw new Error('it names another host');
    } catch (error) {
      this.warn(`ignored ${subject}: ${messageOf(error)}`);
      return;
    }
    const silentAfterMs = heardAtMs + SILENT_AFTER_MS;
    this.voices.set(token, voices.set(installation, { report, silentAfterMs, sequence: seq }));

    // Of several, the one that has taken placements is the host.
    const rank = (voice: Voice): number => (isLive(voice) ? (voice.report?.generation ?? -1) : -1);
    const chosen = this.voicesOf(token)
      .sort((a, b) => rank(b) - rank(a) || b.sequence - a.sequence)
      .find((voice) => voice.report)?.report;
    if (chosen) this.hear(chosen);
  }

  private hear(report: Report): void {
    const { name } = report.host;
    const voices = this.voicesOf(subjectToken(name));
    const live = voices.filter(isLive);
    this.nextSilenceMs = Math.min(this.nextSilenceMs, ...live.map((voice) => voice.silentAfterMs));

    const speakers = live.length;
    const silence = speakers > 0 ? undefined : Math.max(...voices.map(({ sequence }) => sequence));
    const before = this.hosts.get(name);
    if (before?.report === report && before.speakers === speakers && before.silence === silence)
      return;
    this.hosts.set(name, { report, speakers, silence });
    this.version++;
  }
}
