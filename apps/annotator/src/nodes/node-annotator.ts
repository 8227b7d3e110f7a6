import { Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Bus, ReportReader } from '@softmetal/bus';
import { Loop, messageOf } from '@softmetal/process';
import { fieldsFor } from './fields';
import { Nodes } from './nodes';

/** How long a Node that was edited by hand, or that joined late, can lack our fields. */
const RECHECK_MS = 15_000;

/** Keeps each Node in step with the report of the host that has its name. */
@Injectable()
export class NodeAnnotator implements OnModuleInit, OnModuleDestroy {
  private readonly logger = new Logger('nodes');
  private readonly reader: ReportReader;
  private readonly loop: Loop;
  private readonly written = new Map<string, { fields: string; atMs: number; absent: boolean }>();

  constructor(
    bus: Bus,
    private readonly nodes: Nodes,
  ) {
    this.reader = new ReportReader(bus, (message) => this.logger.warn(message));
    this.loop = new Loop({
      periodMs: RECHECK_MS,
      pass: () => this.pass(),
      onError: (error) => this.logger.warn(messageOf(error)),
    });
  }

  onModuleInit(): void {
    this.reader.onChange(this.loop.wake);
    this.loop.wake();
  }

  onModuleDestroy(): Promise<void> {
    return this.loop.stop();
  }

  private async pass(): Promise<void> {
    await this.reader.refresh();
    const failures: string[] = [];
    for (const [name, report] of this.reader.reports) {
      const wanted = fieldsFor(report);
      const fields = JSON.stringify(wanted);
      const last = this.written.get(name);
      if (last?.fields === fields && Date.now() - last.atMs < RECHECK_MS) continue;
      try {
        const result = await this.nodes.write(name, wanted);
        this.written.set(name, { fields, atMs: Date.now(), absent: result === 'absent' });
        if (result === 'patched') this.logger.log(`annotated the Node ${name}`);
        if (result === 'absent' && !last?.absent) this.logger.warn(`there is no Node ${name}`);
      } catch (error) {
        failures.push(`cannot annotate the Node ${name}: ${messageOf(error)}`);
      }
    }
    if (failures.length > 0) throw new Error(failures.join('\n'));
  }
}
