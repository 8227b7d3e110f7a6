import type { StoredMsg } from 'nats';
import { Report, SILENT_AFTER_MS, subjectToken } from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import type { Bus } from './bus';
import { decode, validate } from './envelope';
import { REPORT_PREFIX, REPORT_STREAM } from './streams';
import { Tail } from './tail';

const subjectOf = (host: string, kind: 'report' | 'heartbeat'): string =>
  `${REPORT_PREFIX}${subjectToken(host)}.${kind}`;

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
    const stored = this.stored;
    this.stored = undefined;
    if (text === stored) {
      const before = this.sequence;
      await this.put(report.host.name, 'heartbeat', {});
      // Sequence numbers that fall mean a new bucket.
      if (this.sequence <= before) await this.put(report.host.name, 'report', report);
    } else {
      await this.put(report.host.name, 'report', report);
    }
    this.stored = text;
  }

  private async put(host: string, kind: 'report' | 'heartbeat', data: object): Promise<void> {
    this.sequence = await this.bus.store(subjectOf(host, kind), kind, data);
  }
}

/** Every host's newest report, and when the host was last heard. */
export class ReportReader {
  /** By host name. A report that has not changed stays the same object. */
  readonly reports = new Map<string, Report>();

  private readonly heardAtMs = new Map<string, number>();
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
      },
      take: (message) => this.fold(message, replaying ? message.time.getTime() : Date.now()),
    });
  }

  isSilent(host: string): boolean {
    return Date.now() - (this.heardAtMs.get(subjectToken(host)) ?? 0) > SILENT_AFTER_MS;
  }

  private fold({ subject, data }: StoredMsg, heardAtMs: number): void {
    const [token = '', kind] = subject.slice(REPORT_PREFIX.length).split('.');
    this.heardAtMs.set(token, heardAtMs);
    if (kind !== 'report') return;
    try {
      const report = validate(Report, decode(data).data, 'not a report');
      if (subjectToken(report.host.name) !== token) throw new Error('it names another host');
      this.reports.set(report.host.name, report);
    } catch (error) {
      this.warn(`ignored ${subject}: ${messageOf(error)}`);
    }
  }
}
