import { EventEmitter } from 'node:events';
import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { bmcAddressOf } from '@softmetal/command-line';
import { isUnderWay, type MachineReport, type Placement, type Report } from '@softmetal/contracts';
import { Keyring } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { Operations } from '@softmetal/service';
import { HostBackend, type HostState, NoSecretsError } from './backend';
import { Gateway } from './gateway/gateway';
import { Resets } from './gateway/resets';
import { AcceptedPlacement, Installation } from './placement/accepted-placement';
import { assignmentsOf } from './placement/assignments';
import { Secrets } from './secrets';
import { SelfTests } from './self-test/self-tests';
import { Pace, Settings } from './settings';

/** The host's one loop: it converges, starts self-tests and makes a report. It does not need NATS. */
@Injectable()
export class Agent extends EventEmitter<{ report: [] }> implements OnModuleDestroy {
  lastPass: Report | undefined;

  private readonly logger = new Logger('agent');
  private readonly loop: Loop;

  constructor(
    private readonly settings: Settings,
    private readonly keyring: Keyring,
    private readonly secrets: Secrets,
    private readonly accepted: AcceptedPlacement,
    private readonly installation: Installation,
    private readonly backend: HostBackend,
    private readonly selfTests: SelfTests,
    private readonly gateway: Gateway,
    private readonly resets: Resets,
    { measure, readyUnless }: Operations,
    pace: Pace,
  ) {
    super();
    this.loop = new Loop({
      periodMs: pace.passPeriodMs,
      pauseMs: () => pace.passPauseMs,
      pass: () => this.pass(),
      onError: (error) => this.logger.warn(`the pass failed: ${messageOf(error)}`),
    });
    measure({
      name: 'softmetal_host_machines',
      help: "This host's machines, by phase.",
      phases: () => this.report?.machines.map(({ phase }) => phase) ?? [],
    });
    readyUnless(() =>
      this.report
        ? this.report.checks.find(({ result }) => result === 'failed')?.detail
        : 'looking at the host',
    );
    backend.on('changed', this.loop.wake);
    secrets.on('changed', this.loop.wake);
    resets.on('finished', this.loop.wake);
    gateway.on('changed', () => this.emit('report'));
    selfTests.on('finished', this.loop.wake);
    // Nest's hooks would wait for NATS, and a host must recover from a reboot without it.
    this.loop.wake();
  }

  /** What the BMCs have to report is added here, so that it does not wait for a pass. */
  get report(): Report | undefined {
    const { lastPass: report, gateway } = this;
    const machines =
      report?.machines.map((each) => ({ ...each, ...gateway.statusOf(each.uuid) })) ?? [];
    return report && { ...report, machines };
  }

  /**
   * If this throws, NATS delivers the placement again. If two hosts share a name, the other one may
   * then get it.
   */
  async offer(placement: Placement): Promise<void> {
    const { id, confirmed } = this.installation;
    if (!confirmed) throw new Error('libvirt has not answered yet');
    if ((placement.installation ?? id) !== id) {
      throw new Error(
        'the placement is for another installation: this host was reinstalled, or shares its name',
      );
    }
    await this.secrets.awaitFor(placement);
    await this.accepted.offer(placement);
    if (this.accepted.refusal) this.logger.warn(this.accepted.refusal.message);
    this.loop.wake();
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop.stop();
    this.selfTests.stop();
  }

  private async pass(): Promise<void> {
    const { settings, backend } = this;
    const placement = this.accepted.current;
    // This comes first, so that a receipt is reported only by a pass that had those secrets.
    const [cluster, { keys, checks }] = [this.keyring.clusterId, await this.secrets.describe()];
    const { machines: statuses, ...host } = await this.converge(placement).catch((error: unknown) =>
      backend.describeOutage(placement, error),
    );
    const machines = assignmentsOf(placement).map((target) => {
      const { uuid, name, bmcPort, bmcAddress } = target.machine;
      const tested = this.selfTests.reconcile(target, statuses.get(uuid) ?? { phase: 'Unknown' });
      const status = this.resets.describe(uuid, tested);
      return { uuid, name, namespace: target.fleet.namespace, bmcPort, bmcAddress, ...status };
    });
    this.lastPass = {
      format: 1,
      cluster,
      keys,
      bmc: { address: bmcAddressOf(settings), redfishPort: settings.redfishPort },
      refusal: this.accepted.refusal,
      installation: this.installation.id,
      generation: placement.generation,
      ...host,
      checks: [...host.checks, ...checks],
      machines: withTimestamps(machines, this.lastPass?.machines ?? [], new Date()),
    };
    this.emit('report');
  }

  private async converge(placement: Placement): Promise<HostState> {
    const { backend, installation, selfTests } = this;
    await installation.confirm(() => backend.findInstallation());
    if (this.keyring.clusterId === '') throw new NoSecretsError();
    // A self-test must not start a machine that is being removed or reset.
    for (const { machine } of assignmentsOf(placement)) {
      if (machine.tombstone !== undefined || isUnderWay(machine.operation))
        selfTests.cancel(machine.uuid);
    }
    // An operation that ends during the pass counts as busy until the next one.
    const busy = this.resets.reconcile(assignmentsOf(placement));
    const isBusy = (uuid: string) => busy.has(uuid);
    const hasPassed = (uuid: string) => selfTests.stateOf(uuid) === 'passed';
    return backend.converge({ placement, installation: installation.id, hasPassed, isBusy });
  }
}

/**
 * Gives each phase and power state the time of the first report that had it. Events take their IDs
 * from these times.
 */
function withTimestamps(
  machines: MachineReport[],
  before: MachineReport[],
  now: Date,
): MachineReport[] {
  const last = new Map(before.map((machine) => [machine.uuid, machine]));
  return machines.map((machine) => {
    const old = last.get(machine.uuid);
    return {
      ...machine,
      phaseSince: old?.phase === machine.phase ? old.phaseSince : now.toISOString(),
      powerSince: old && old.guest === machine.guest ? old.powerSince : now.toISOString(),
    };
  });
}
