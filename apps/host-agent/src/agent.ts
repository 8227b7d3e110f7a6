import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { Logger, type OnModuleDestroy } from '@nestjs/common';
import type { Placement, Report } from '@softmetal/contracts';
import type { ClusterKey } from '@softmetal/credentials';
import { Libvirt, LibvirtUnavailableError } from '@softmetal/libvirt';
import { bmcAddressOf, Loop, messageOf } from '@softmetal/process';
import { BmcClient } from './commission/bmc-client';
import { Commissioner } from './commission/commissioner';
import { Machines } from './converge/machines';
import { Networks } from './converge/networks';
import { converge } from './converge/pass';
import { Storage } from './converge/storage';
import { DomainCache } from './inventory/domains';
import { readHardware } from './inventory/hardware';
import { readLinks } from './inventory/links';
import { type Survey, surveyHost } from './inventory/survey';
import { AcceptedPlacement } from './placement/accepted-placement';
import { Ledger } from './placement/ledger';
import {
  describeBridges,
  describeHost,
  describeMachines,
  unreachableCheck,
} from './report/compose';
import type { Settings } from './settings';

const PASS_PERIOD_MS = 15_000;
/** How long a change that libvirt announces with no event can go unnoticed. */
const SURVEY_PERIOD_MS = 60_000;

type Findings = Omit<Report, 'format' | 'cluster' | 'bmc' | 'refusal'>;

/** The host's one loop: look, converge, report. It needs no NATS, only the placement on disk. */
export class Agent extends EventEmitter<{ report: [] }> implements OnModuleDestroy {
  report: Report | undefined;
  readonly commissioner: Commissioner;

  private readonly logger = new Logger('agent');
  private readonly libvirt: Libvirt;
  private readonly cache: DomainCache;
  private readonly loop: Loop;
  private survey: Survey | undefined;
  private surveyDueAtMs = 0;

  private constructor(
    private readonly settings: Settings,
    private readonly cluster: string,
    private readonly accepted: AcceptedPlacement,
    private readonly ledger: Ledger,
    readonly bmc: BmcClient,
  ) {
    super();
    this.loop = new Loop({
      periodMs: PASS_PERIOD_MS,
      pass: () => this.pass(),
      onError: (error) => this.logger.warn(`the pass failed: ${messageOf(error)}`),
    });
    const { wake } = this.loop;
    this.libvirt = new Libvirt(settings.libvirtUri);
    this.cache = new DomainCache(this.libvirt, cluster);
    this.commissioner = new Commissioner(this.libvirt, bmc, wake);
    this.libvirt.on('domainLifecycle', wake).on('networkLifecycle', wake).on('disconnected', wake);
    this.libvirt.on('connected', () => {
      this.surveyDueAtMs = 0;
      wake();
    });
  }

  static async start(settings: Settings, key: ClusterKey): Promise<Agent> {
    const folder = join(settings.stateDir, 'agent');
    const accepted = await AcceptedPlacement.open(folder, settings.hostName);
    const bmc = await BmcClient.create(key, bmcAddressOf(settings));
    return new Agent(settings, key.id, accepted, await Ledger.open(folder), bmc);
  }

  get placement(): Placement {
    return this.accepted.current;
  }

  async offer(placement: Placement): Promise<void> {
    await this.accepted.offer(placement);
    if (this.accepted.refusal !== undefined) this.logger.warn(this.accepted.refusal);
    this.loop.wake();
  }

  async onModuleDestroy(): Promise<void> {
    await this.loop.stop();
    this.commissioner.stop();
    this.libvirt.close();
    await this.bmc.close();
  }

  private async pass(): Promise<void> {
    const { placement, settings } = this;
    const findings = await this.work(placement).catch((error: unknown) => {
      if (!(error instanceof LibvirtUnavailableError)) throw error;
      return this.withoutLibvirt(placement, error.message);
    });
    this.report = {
      format: 1,
      cluster: this.cluster,
      bmc: { address: bmcAddressOf(settings), redfishPort: settings.redfishPort },
      refusal: this.accepted.refusal,
      ...findings,
    };
    this.emit('report');
  }

  private async work(placement: Placement): Promise<Findings> {
    const { libvirt, cache, cluster, ledger, commissioner, settings } = this;
    const rescan = Date.now() >= this.surveyDueAtMs;
    const storage = new Storage(libvirt, { rescan });
    if (rescan || !this.survey) {
      cache.forgetAll();
      this.survey = await surveyHost(libvirt, storage, settings);
      this.surveyDueAtMs = Date.now() + SURVEY_PERIOD_MS;
    }
    const { survey } = this;

    const platform = { cluster, domainType: survey.domainType, numa: survey.hardware.numa };
    const { poolDir } = settings;
    const statuses = await converge(placement, {
      cache,
      commissioner,
      networks: new Networks(libvirt, cluster),
      machines: new Machines({ libvirt, cache, ledger, storage, platform, poolDir }),
      links: await readLinks(),
    });
    await ledger.save();

    return {
      host: describeHost(settings, survey, [...(await cache.read()).values()], placement),
      checks: survey.checks,
      ...describeBridges(placement, await readLinks()),
      ...describeMachines(placement, (uuid) => statuses.get(uuid) ?? { phase: 'Unknown' }),
    };
  }

  /** The hardware has not changed, but nothing can be said of the machines. */
  private async withoutLibvirt(placement: Placement, message: string): Promise<Findings> {
    const { settings } = this;
    const known = { hardware: readHardware(settings.sysfsRoot), diskGiB: 0, firmware: [] };
    const status = { phase: 'Unknown', reason: 'LibvirtUnavailable', message } as const;
    return {
      host: this.report?.host ?? describeHost(settings, known, [], placement),
      checks: [unreachableCheck(message)],
      ...describeBridges(placement, await readLinks()),
      ...describeMachines(placement, () => status),
    };
  }
}
