import { EventEmitter } from 'node:events';
import { Injectable, Logger } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  isUnderWay,
  type Operation,
  OPERATION_REASON,
  type Outcome,
  RequestError,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { backoffMs } from '@softmetal/retry';
import { HostBackend, type MachineStatus, OperationError, type SavedFiles } from '../backend';
import type { Assignment } from '../placement/assignments';
import { Gateway } from './gateway';

interface Attempt {
  id: string;
  isRunning: boolean;
  outcome?: Outcome;
  /** Why the last try failed. Another follows. */
  failure?: string;
  failures: number;
  retryAtMs: number;
}

const NO_FILES: SavedFiles = { bytes: 0, files: 0 };

/**
 * Carries out wipes and snapshots, in the background. Each step can be repeated, and the gateway
 * records the end together with the BMC's new state, so an operation acts once however often it starts.
 */
@Injectable()
export class Resets extends EventEmitter<{ finished: [] }> {
  private readonly logger = new Logger('reset');
  private readonly attempts = new Map<string, Attempt>();
  private readonly limit = pLimit(8);

  constructor(
    private readonly backend: HostBackend,
    private readonly gateway: Gateway,
  ) {
    super();
  }

  /** Starts what is due. Returns the machines whose disks may be missing for now, which the pass must leave alone. */
  reconcile(targets: Assignment[]): Set<string> {
    const wanted = new Map(
      targets.map(({ machine }) => [machine.uuid, machine.tombstone ?? machine.operation?.id]),
    );
    for (const [uuid, { id, isRunning }] of this.attempts)
      if (!isRunning && wanted.get(uuid) !== id) this.attempts.delete(uuid);

    for (const target of targets.filter(({ machine }) => machine.tombstone === undefined)) {
      const { uuid, operation } = target.machine;
      if (!isUnderWay(operation)) {
        this.forgetDropped(target);
        continue;
      }
      const attempt = this.attempts.get(uuid) ?? {
        id: operation.id,
        isRunning: false,
        failures: 0,
        retryAtMs: 0,
      };
      this.attempts.set(uuid, attempt);
      if (!attempt.isRunning && !attempt.outcome && Date.now() >= attempt.retryAtMs)
        void this.run(target, operation, attempt);
    }
    return new Set([...this.attempts].filter(([, { outcome }]) => !outcome).map(([uuid]) => uuid));
  }

  /** Adds what is known of the machine's operation to its status. */
  describe(uuid: string, status: MachineStatus): MachineStatus & { outcome?: Outcome } {
    const { outcome, failure } = this.attempts.get(uuid) ?? {};
    // The outcome waits for a pass that has looked at the machine again.
    if (outcome) return status.reason === OPERATION_REASON ? status : { ...status, outcome };
    return failure === undefined
      ? status
      : { ...status, phase: 'Failed', reason: 'OperationStalled', message: failure };
  }

  private async run(target: Assignment, operation: Operation, attempt: Attempt): Promise<void> {
    attempt.isRunning = true;
    try {
      attempt.outcome = await this.limit(() => this.carryOut(target, operation));
      this.logger.log(
        `${operation.kind} of ${target.machine.name}: ${attempt.outcome.error ?? 'done'}`,
      );
    } catch (error) {
      attempt.failure = `its ${operation.kind} is being tried again: ${messageOf(error)}`;
      const delayMs = backoffMs(++attempt.failures);
      attempt.retryAtMs = Date.now() + delayMs;
      setTimeout(() => this.emit('finished'), delayMs + 10).unref();
      this.logger.warn(`${target.machine.name}: ${attempt.failure}`);
    }
    attempt.isRunning = false;
    this.emit('finished');
  }

  private async carryOut(target: Assignment, operation: Operation): Promise<Outcome> {
    const { backend, gateway } = this;
    const { id, kind, snapshot = '' } = operation;
    const machine = target.machine.uuid;
    const begun = await gateway
      .ask('operation.begin', { machine, operation })
      .catch((error: unknown) => {
        if (!(error instanceof RequestError) || error.code !== 'NotFound') throw error;
        return {
          outcome: { id, error: `${target.machine.name} has not been made yet` },
          mediaDirs: [],
          files: 0,
        };
      });
    let { outcome } = begun;
    if (!outcome) {
      const { mediaDirs, files } = begun;
      let saved = NO_FILES;
      try {
        if (kind === 'snapshot') saved = await backend.saveFiles(target, { snapshot, mediaDirs });
        else
          await backend.resetFiles(target, {
            mediaDirs,
            from: kind === 'restore' ? { snapshot, files } : undefined,
          });
      } catch (error) {
        if (!(error instanceof OperationError)) throw error;
        operation = { ...operation, error: `${target.machine.name}: ${error.message}` };
      }
      const powerOn = kind === 'wipe' && target.shape.power === 'on';
      outcome = await gateway.ask('operation.finish', { machine, operation, ...saved, powerOn });
    }
    // The report that has the outcome also has the new snapshot.
    if (kind === 'snapshot') await gateway.refresh();
    return outcome;
  }

  /** Only a placement that lists the fleet's snapshots can say that one has been deleted. */
  private forgetDropped({ fleet, machine }: Assignment): void {
    for (const snapshot of Object.keys(this.gateway.statusOf(machine.uuid)?.snapshots ?? {})) {
      if (fleet.snapshots?.some(({ id }) => id === snapshot) ?? true) continue;
      // The next pass asks again.
      this.gateway
        .ask('snapshot.forget', { machine: machine.uuid, snapshot })
        .catch(() => undefined);
    }
  }
}
