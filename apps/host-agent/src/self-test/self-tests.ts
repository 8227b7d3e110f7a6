import { EventEmitter } from 'node:events';
import { Injectable, Logger } from '@nestjs/common';
import type { Power } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { retry } from '@softmetal/retry';
import { HostBackend, type MachineStatus } from '../backend';
import { bootInterfaceOf, type Assignment } from '../placement/assignments';
import { Pace } from '../settings';
import { BmcClient, type BmcConnection } from './bmc-client';

const RETRY_MS = 15_000;
const BMC_TIMEOUT_MS = 20_000;
/** The other host may still be starting the network. */
const OVERLAY_TIMEOUT_MS = 20_000;
/** An emulated UEFI guest takes 20 s to reach iPXE on an idle host. */
const DHCP_TIMEOUT_MS = 240_000;

interface Attempt {
  abort: AbortController;
  state: 'running' | 'passed' | 'failed';
  /** Why the last attempt failed. It is still reported while the next one runs. */
  failure?: string;
  retryAtMs?: number;
}

/** Runs self-tests in the background, so that a guest which takes minutes to boot delays no pass. */
@Injectable()
export class SelfTests extends EventEmitter<{ finished: [] }> {
  private readonly logger = new Logger('self-test');
  private readonly attempts = new Map<string, Attempt>();

  constructor(
    private readonly backend: HostBackend,
    private readonly bmc: BmcClient,
    private readonly pace: Pace,
  ) {
    super();
  }

  stateOf(uuid: string): Attempt['state'] | undefined {
    return this.attempts.get(uuid)?.state;
  }

  /** Starts a test if the machine needs one, and returns its status with the test's failure, if any. */
  reconcile(target: Assignment, status: MachineStatus): MachineStatus {
    const { uuid } = target.machine;
    if (status.phase === 'Ready') this.cancel(uuid);
    if (status.phase !== 'Testing') return status;

    const { state, failure, retryAtMs = 0 } = this.attempts.get(uuid) ?? { state: 'failed' };
    if (state === 'failed' && Date.now() >= retryAtMs) {
      void this.run(target, { abort: new AbortController(), state: 'running', failure });
    }
    if (failure === undefined) return status;
    return {
      ...status,
      phase: 'Failed',
      reason: 'SelfTestFailed',
      message: failure,
      pending: undefined,
    };
  }

  cancel(uuid: string): void {
    this.attempts.get(uuid)?.abort.abort();
    this.attempts.delete(uuid);
  }

  stop(): void {
    for (const uuid of this.attempts.keys()) this.cancel(uuid);
  }

  private async run(target: Assignment, attempt: Attempt): Promise<void> {
    const { signal } = attempt.abort;
    this.attempts.set(target.machine.uuid, attempt);
    try {
      await this.pace.selfTests(() =>
        selfTest(target, this.bmc.asUser(target), this.backend, signal),
      );
      attempt.state = 'passed';
      this.logger.log(`${target.machine.name} passed`);
    } catch (error) {
      if (signal.aborted) return;
      attempt.state = 'failed';
      attempt.failure = messageOf(error);
      attempt.retryAtMs = Date.now() + RETRY_MS;
      setTimeout(() => this.emit('finished'), RETRY_MS + 10).unref();
      this.logger.warn(`${target.machine.name} failed: ${attempt.failure}`);
    }
    this.emit('finished');
  }
}

/** Proves that a new machine works through its own BMC, then leaves it in its first power state. */
async function selfTest(
  target: Assignment,
  bmc: BmcConnection,
  backend: HostBackend,
  signal: AbortSignal,
): Promise<void> {
  const waitFor = <T>(timeoutMs: number, problem: string, check: () => Promise<T>): Promise<T> =>
    retry(check, { timeoutMs, signal, firstDelayMs: 20, maxDelayMs: 500 }).catch(
      (cause: unknown) => {
        throw new Error(`${problem} within ${timeoutMs / 1000} s: ${messageOf(cause)}`, { cause });
      },
    );

  const turn = async (wanted: Power): Promise<void> => {
    signal.throwIfAborted();
    await bmc.reset(wanted === 'On' ? 'On' : 'ForceOff');
    await waitFor(BMC_TIMEOUT_MS, `it did not turn ${wanted}`, async () => {
      const [actual, reported] = [await backend.power(target), await bmc.power()];
      if (actual !== wanted || reported !== wanted) {
        throw new Error(`the BMC says ${reported}, and the hypervisor says ${actual}`);
      }
    });
  };

  const bootUntilLease = async (): Promise<void> => {
    const nic = bootInterfaceOf(target);
    if (!nic) throw new Error('it has no interface to boot from');
    // An earlier machine with this MAC may have left a lease.
    const stale = await backend.leaseExpiry(target, nic);
    await bmc.bootOnceFromNetwork();
    await turn('On');
    await waitFor(DHCP_TIMEOUT_MS, 'it sent no DHCP request', async () => {
      const expiry = await backend.leaseExpiry(target, nic);
      if (expiry === undefined || expiry === stale) throw new Error(`${nic.mac} has no lease`);
    });
  };

  // The BMC must answer even if the set asks for no test, because the machine is useless without it.
  const found = await waitFor(BMC_TIMEOUT_MS, 'its BMC did not answer', () => bmc.power());
  if (target.shape.selfTest !== 'none') {
    await waitFor(OVERLAY_TIMEOUT_MS, 'its network did not cross hosts', () =>
      backend.checkOverlays(target),
    );
    // The machine is on if an earlier attempt was interrupted.
    if (found === 'On') await turn('Off');
    try {
      await (target.shape.selfTest === 'dhcp' ? bootUntilLease() : turn('On'));
    } finally {
      if (!signal.aborted) await turn('Off');
    }
  }
  if (target.shape.power === 'on') await turn('On');
}
