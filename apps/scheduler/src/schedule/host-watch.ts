import { isDeepStrictEqual } from 'node:util';
import { type Bus, ReportReader, type StateStore } from '@softmetal/bus';
import { assessHost, type Context, type KnownHost, released } from './hosts';

/** What the scheduler makes of each host. An object stays the same for as long as its facts do. */
export class HostWatch {
  readonly hosts = new Map<string, KnownHost>();
  /** Changes with any host. */
  version = 0;
  /** Changes only when a plan could. Heartbeats, phases and power change none. */
  planVersion = 0;

  private readonly reader: ReportReader;
  private readonly inputs = new Map<string, unknown[]>();

  constructor(
    bus: Bus,
    private readonly cluster: string,
    warn: (message: string) => void,
  ) {
    this.reader = new ReportReader(bus, warn);
  }

  onChange(wake: () => void): void {
    this.reader.onChange(wake);
  }

  /** Refreshes the store too, and after the reports, so that none is newer than its placement. */
  async refresh(store: StateStore): Promise<void> {
    const { reader, hosts, cluster } = this;
    await reader.refresh();
    await store.refresh();

    for (const name of hosts.keys()) {
      if (reader.reports.has(name)) continue;
      hosts.delete(name);
      this.inputs.delete(name);
      this.version++;
      this.planVersion++;
    }
    for (const [name, report] of reader.reports) {
      const speakers = reader.speakers(name);
      const context: Context = {
        cluster,
        speakers,
        silence: speakers === 0 ? reader.lastHeard(name) : undefined,
        placement: store.placements.get(name),
        policy: store.policies.get(name),
      };
      const inputs = [report, speakers, context.placement, context.policy];
      if (this.inputs.get(name)?.every((input, index) => input === inputs[index])) continue;
      this.inputs.set(name, inputs);

      const [before, now] = [hosts.get(name), assessHost(report, context)];
      now.freed = context.placement && released(context.placement, now.report);
      const sameHost = before && isDeepStrictEqual(before.host, now.host);
      hosts.set(name, sameHost ? { ...now, host: before.host } : now);
      this.version++;
      if (!sameHost || now.freed) this.planVersion++;
    }
  }
}
