import type { StoredMsg } from 'nats';
import * as z from 'zod';
import { isSimulated, Report, SILENT_AFTER_MS, subjectToken } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import type { Bus } from './bus';
import { decode, validate } from './envelope';
import { REPORT_PREFIX, REPORT_STREAM } from './streams';
import { Tail } from './tail';

type Kind = 'report' | 'heartbeat' | 'heartbeats';

/** The installation of each simulated host that a shared heartbeat stands for, by the host's name. */
const Heartbeats = z.record(z.string(), z.string());

/**
 * Each installation has its own keys, so that two hosts with one name do not overwrite each other's
 * reports.
 */
const subjectOf = ({ host, installation }: Report, kind: Kind): string =>
  `${REPORT_PREFIX}${subjectToken(host.name)}.${kind}_${installation}`;

/** Writes an agent's reports and heartbeats to the bucket. */
export class ReportWriter {
  private stored: string | undefined;
  private sequence = 0;

  constructor(private readonly bus: Bus) {
    bus.onReconnect(() => this.forget());
  }

  /** Call this if the bucket may have lost the report. */
  forget(): void {
    this.stored = undefined;
  }

  /** Sends no heartbeat, for a host that shares one with others. */
  async sendIfChanged(report: Report): Promise<void> {
    if (JSON.stringify(report) !== this.stored) await this.send(report);
  }

  /** Sends the report if the bucket may lack it, and otherwise only a heartbeat. */
  async send(report: Report): Promise<void> {
    const text = JSON.stringify(report);
    const [stored, before] = [this.stored, this.sequence];
    this.stored = undefined;
    if (text === stored) await this.put(report, 'heartbeat');
    // A lower sequence number means that the bucket was created anew, and lacks the report.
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

/** One heartbeat for all the simulated hosts of a process. A thousand of their own would keep NATS busy. */
export class SharedHeartbeat {
  private sequence = 0;

  constructor(private readonly bus: Bus) {}

  async send(reports: Report[]): Promise<{ hasLostReports: boolean }> {
    const [[first], before] = [reports, this.sequence];
    if (!first) return { hasLostReports: false };
    const data = Object.fromEntries(
      reports.map(({ host, installation }) => [host.name, installation]),
    );
    this.sequence = await this.bus.store(subjectOf(first, 'heartbeats'), 'heartbeats', data);
    return { hasLostReports: this.sequence <= before };
  }
}

/** The report and the heartbeats that arrive under one host's name. */
export interface HostStatus {
  report: Report;
  /** How many agents say that they are this host. */
  agentCount: number;
  /** This is set while no agent sends heartbeats, and differs for each period of silence. */
  silence?: number;
}

interface AgentHeartbeat {
  report?: Report;
  silentAfterMs: number;
  /** The sequence number of the agent's last message. */
  sequence: number;
}

const isLive = ({ silentAfterMs }: AgentHeartbeat): boolean => Date.now() <= silentAfterMs;

/** Every host's newest report, and whether its agent still sends heartbeats, as of the last refresh. */
export class ReportReader {
  /** By host name. A status, or a report, that has not changed stays the same object. */
  readonly hosts = new Map<string, HostStatus>();
  /** Changes whenever `hosts` does. A heartbeat seldom changes it. */
  version = 0;

  /** By the host's token, then by installation. */
  private readonly agents = new Map<string, Map<string, AgentHeartbeat>>();
  /** No live agent's heartbeat expires before this time. */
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
        this.agents.clear();
        this.version++;
      },
      take: (message) => this.fold(message, replaying ? message.time.getTime() : Date.now()),
    });
    if (Date.now() <= this.nextSilenceMs) return;
    this.nextSilenceMs = Infinity;
    for (const { report } of this.hosts.values()) this.updateStatus(report);
  }

  private agentsOf(token: string): AgentHeartbeat[] {
    return [...(this.agents.get(token)?.values() ?? [])];
  }

  private fold({ subject, data, seq }: StoredMsg, receivedAtMs: number): void {
    const [token = '', key = ''] = subject.slice(REPORT_PREFIX.length).split('.');
    const [kind, installation = ''] = key.split('_');
    const agents = this.agents.get(token) ?? new Map<string, AgentHeartbeat>();
    const heartbeat = { silentAfterMs: receivedAtMs + SILENT_AFTER_MS, sequence: seq };
    let report = agents.get(installation)?.report;
    try {
      if (kind === 'heartbeats') {
        this.foldShared(validate(Heartbeats, decode(data).data, 'not heartbeats'), heartbeat);
        return;
      }
      if (kind === 'report') report = validate(Report, decode(data).data, 'not a report');
      if (report && subjectToken(report.host.name) !== token)
        throw new Error('it names another host');
    } catch (error) {
      this.warn(`ignored ${subject}: ${messageOf(error)}`);
      return;
    }
    this.agents.set(token, agents.set(installation, { report, ...heartbeat }));
    this.choose(token);
  }

  /** A shared heartbeat counts only for simulated hosts, so it cannot make a real host seem alive. */
  private foldShared(hosts: z.infer<typeof Heartbeats>, heartbeat: AgentHeartbeat): void {
    for (const [name, installation] of Object.entries(hosts)) {
      const agent = this.agents.get(subjectToken(name))?.get(installation);
      if (!agent?.report || !isSimulated(agent.report.host)) continue;
      Object.assign(agent, heartbeat);
      if (this.hosts.get(name)?.agentCount !== 1) this.choose(subjectToken(name));
    }
  }

  private choose(token: string): void {
    // If several agents use one name, the one that has accepted the newest placement counts as the
    // host.
    const rank = (agent: AgentHeartbeat): number =>
      isLive(agent) ? (agent.report?.generation ?? -1) : -1;
    const chosen = this.agentsOf(token)
      .sort((a, b) => rank(b) - rank(a) || b.sequence - a.sequence)
      .find((agent) => agent.report)?.report;
    if (chosen) this.updateStatus(chosen);
  }

  private updateStatus(report: Report): void {
    const { name } = report.host;
    const agents = this.agentsOf(subjectToken(name));
    const live = agents.filter(isLive);
    this.nextSilenceMs = Math.min(this.nextSilenceMs, ...live.map((agent) => agent.silentAfterMs));

    const agentCount = live.length;
    const silence =
      agentCount > 0 ? undefined : Math.max(...agents.map(({ sequence }) => sequence));
    const before = this.hosts.get(name);
    if (before?.report === report && before.agentCount === agentCount && before.silence === silence)
      return;
    this.hosts.set(name, { report, agentCount, silence });
    this.version++;
  }
}
