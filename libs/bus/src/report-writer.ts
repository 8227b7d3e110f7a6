import { type Report, subjectToken } from '@softmetal/contracts';
import type { Bus } from './bus';
import { REPORT_PREFIX } from './streams';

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
