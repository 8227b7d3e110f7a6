import { Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Bus, ReportReader } from '@softmetal/bus';
import { HEARTBEAT_INTERVAL_MS, isSimulated, type Report } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { hasStatus } from '../kubernetes/api';
import { Cluster, type Node } from '../kubernetes/cluster';
import { mergePatch } from '../kubernetes/merge-patch';
import { Absences } from './absences';
import { fieldsFor } from './fields';

/** Keeps each Node in step with the report of the host that has its name. */
@Injectable()
export class NodeAnnotator implements OnModuleInit, OnModuleDestroy {
  private readonly logger = new Logger('nodes');
  private readonly absences = new Absences();
  private readonly reader: ReportReader;
  private readonly loop: Loop;
  private withoutNode = new Set<string>();

  constructor(
    private readonly bus: Bus,
    private readonly cluster: Cluster,
  ) {
    this.reader = new ReportReader(bus, (message) => this.logger.warn(message));
    this.loop = new Loop({
      periodMs: HEARTBEAT_INTERVAL_MS,
      pass: () => this.pass(),
      onError: (error) => this.logger.warn(messageOf(error)),
    });
  }

  onModuleInit(): void {
    this.bus.onReconnect(() => this.absences.forget());
    this.reader.onChange(this.loop.wake);
    this.cluster.nodes.onKeptChange(this.loop.wake);
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  private async pass(): Promise<void> {
    await this.reader.refresh();
    const live = [...this.reader.hosts].filter(
      ([, { agentCount, report }]) => agentCount > 0 && !isSimulated(report.host),
    );
    const reports = new Map(live.map(([name, { report }]) => [name, report]));
    const { nodes } = this.cluster;
    if (nodes.outage !== undefined) return;
    const names = nodes.all().map(({ metadata }) => metadata.name);
    const gone = this.absences.observe(names, new Set(reports.keys()), performance.now());
    this.warnOfMissingNodes([...reports.keys()], new Set(names));

    const failures: string[] = [];
    for (const node of nodes.all()) {
      const { name } = node.metadata;
      if (!reports.has(name) && !gone.has(name)) continue;
      await this.annotate(node, reports.get(name)).catch((error: unknown) => {
        // The Node has gone or changed, which the next pass will see.
        if (hasStatus(error, 404, 409)) return;
        failures.push(`cannot annotate the Node ${name}: ${messageOf(error)}`);
      });
    }
    if (failures.length > 0) throw new Error(failures.join('\n'));
  }

  private async annotate(node: Node, report: Report | undefined): Promise<void> {
    const changes = mergePatch(node, { metadata: fieldsFor(report) });
    if (!changes) return;
    await this.cluster.nodes.patch(node, changes);
    const { name } = node.metadata;
    this.logger.log(
      report ? `annotated the Node ${name}` : `cleared the Node ${name}: no host reports as it`,
    );
  }

  private warnOfMissingNodes(hosts: string[], nodes: ReadonlySet<string>): void {
    const before = this.withoutNode;
    this.withoutNode = new Set(hosts.filter((name) => !nodes.has(name)));
    for (const name of this.withoutNode) {
      if (!before.has(name)) this.logger.warn(`there is no Node ${name}`);
    }
  }
}
