import type { StoredMsg } from 'nats';
import { Report, SILENT_AFTER_MS, subjectToken } from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import type { Bus } from './bus';
import { decode, validate } from './envelope';
import { REPORT_PREFIX, REPORT_STREAM } from './streams';
import { Tail } from './tail';

type Kind = 'report' | 'heartbeat';

/** Each installation has its own keys, so that two hosts with one name are both heard. */
const subjectOf = ({ host, installation }: Report, kind: Kind): string =>
  `${REPORT_PREFIX}${subjectToken(host.name)}.${kind}_${installation}`;

/** An agent's end of the report bucket. */
export class ReportWriter {
  private stored: string | undefined;
  private sequence = 0;

  constructor(private readonly bus: Bus) {
    bus.onReconnect(() => (this.stored = undefined));
  }

  /** Sends the report if the bucket may lack it, and otherwise only a heartbeat. */
  async send(report: Report): Promise<void> {
    const text = JSON.stringify(report);
    const [stored, before] = [this.stored, this.sequence];
    this.stored = undefined;
    if (text === stored) await this.put(report, 'heartbeat');
    // Sequence numbers that fall mean a new bucket.
    if (text !== stored || this.sequence <= before) await this.put(report, 'report');
    this.stored = text;
  }

  private async put(report: Report, kind: Kind): Promise<void> {
    this.sequence = await this.bus.store(
      subjectOf(report, kind),
      kind,
      kind === 'report' ? report : {},
    );
  }
}

interface Voice {
  report?: Report;
  heardAtMs: number;
  /** Of its last message. */
  sequence: number;
}

const isLive = ({ heardAtMs }: Voice): boolean => Date.now() - heardAtMs <= SILENT_AFTER_MS;

/** Every host's newest report, and when the host was last heard. */
export class ReportReader {
  /** By host name. A report that has not changed stays the same object. */
  readonly reports = new Map<string, Report>();

  /** By the host's token, then by installation. */
  private readonly voices = new Map<string, Map<string, Voice>>();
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
        this.reports.clear();
        this.voices.clear();
      },
      take: (message) => this.fold(message, replaying ? message.time.getTime() : Date.now()),
    });
  }

  isSilent(host: string): boolean {
    return this.speakers(host) === 0;
  }

  /** How many agents say that they are this host. */
  speakers(host: string): number {
    return this.voicesOf(subjectToken(host)).filter(isLive).length;
  }

  /** Tells one silence of a host from the next. */
  lastHeard(host: string): number {
    return Math.max(0, ...this.voicesOf(subjectToken(host)).map(({ sequence }) => sequence));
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
    this.voices.set(token, voices.set(installation, { report, heardAtMs, sequence: seq }));

    // Of several, the one that has taken placements is the host.
    const rank = (voice: Voice): number => (isLive(voice) ? (voice.report?.generation ?? -1) : -1);
    const [best] = this.voicesOf(token).sort(
      (a, b) => rank(b) - rank(a) || b.sequence - a.sequence,
    );
    if (best?.report) this.reports.set(best.report.host.name, best.report);
  }
}
