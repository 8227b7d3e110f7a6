import { Injectable, Module, type OnApplicationShutdown } from '@nestjs/common';
import { bmcAddressOf } from '@softmetal/command-line';
import {
  libvirtNetworkName,
  type Host,
  type Image,
  type ImageSize,
  type PlacedInterface,
  type Placement,
  type Power,
} from '@softmetal/contracts';
import { Keyring } from '@softmetal/credentials';
import { Libvirt, LibvirtUnavailableError } from '@softmetal/libvirt';
import {
  HostBackend,
  NoSecretsError,
  type Goal,
  type HostState,
  type SavedFiles,
} from '../backend';
import { assignmentsOf, networkOf, type Assignment } from '../placement/assignments';
import { agentFolder, fromSettings, Settings } from '../settings';
import { Machines } from './converge/machines';
import { Networks } from './converge/networks';
import { runPass, withGuest } from './converge/pass';
import { Storage } from './converge/storage';
import { Volumes } from './converge/volumes';
import { domainRefOf } from './definitions/domain';
import { BaseImages } from './images/base-images';
import { DomainCache } from './inventory/domains';
import { readHardware } from './inventory/hardware';
import {
  describeBridges,
  describeHost,
  surveyHost,
  unreachableCheck,
  type Survey,
} from './inventory/host';
import { probeHypervisor, type Hypervisor } from './inventory/hypervisor';
import { vfChecks } from './inventory/vfs';
import { Ledger } from './ledger';
import { Snapshots } from './snapshots/snapshots';
import { readLinks } from './wiring/iproute';
import { faultOfPath } from './wiring/overlay-path';
import { findUnderlay } from './wiring/overlays';
import { Uplinks } from './wiring/uplinks';

const SURVEY_PERIOD_MS = 10_000;
/** How often a host that lacks QEMU or firmware is asked again. Asking can make libvirt probe QEMU. */
const PROBE_PERIOD_MS = 60_000;

/** Runs machines as libvirt domains. */
@Injectable()
class LibvirtBackend extends HostBackend implements OnApplicationShutdown {
  private hypervisor: Hypervisor | undefined;
  private probeDueAtMs = 0;
  private survey: Survey | undefined;
  private surveyDueAtMs = 0;
  private host: Host | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly keyring: Keyring,
    private readonly libvirt: Libvirt,
    private readonly cache: DomainCache,
    private readonly ledger: Ledger,
    private readonly networks: Networks,
    private readonly images: BaseImages,
  ) {
    super();
    const changed = (): void => void this.emit('changed');
    images.on('changed', changed);
    libvirt
      .on('domainLifecycle', changed)
      .on('networkLifecycle', changed)
      .on('disconnected', changed);
    libvirt.on('connected', () => {
      this.probeDueAtMs = 0;
      this.surveyDueAtMs = 0;
      changed();
    });
  }

  async converge({
    placement,
    installation,
    hasPassed,
    isBusy = () => false,
  }: Goal): Promise<HostState> {
    const { libvirt, cache, keyring, ledger, networks, settings } = this;
    const { poolDir, bind: vncAddress } = settings;
    const storage = new Storage(libvirt, { rescan: Date.now() >= this.surveyDueAtMs });
    const survey = await this.refreshSurvey(storage);
    const { numa } = survey.hardware;
    const platform = { ...survey, numa, cluster: keyring.clusterId, installation, vncAddress };
    const secretsOf = ({ machine, fleet }: Assignment) =>
      keyring.secretsFor(machine.uuid, fleet.credentials, placement.generation);
    const volumes = new Volumes(libvirt, storage, this.images);
    const machines = new Machines({
      libvirt,
      cache,
      ledger,
      storage,
      volumes,
      platform,
      poolDir,
      secretsOf,
    });
    const snapshots = this.snapshots(storage);
    const { statuses, failedNetworks } = await runPass(placement, {
      cache,
      ledger,
      storage,
      networks,
      machines,
      hasPassed,
      isBusy,
      tidy: async (target) => {
        if (await snapshots.removeDropped(target)) this.resurvey();
      },
      poolDir,
    });
    await ledger.save();

    const [domains, links] = [await cache.read(), await readLinks()];
    const addresses = { wanted: settings.overlayAddress, bmcAddress: bmcAddressOf(settings) };
    this.host = {
      ...describeHost(settings, survey, [...domains.values()], placement, links),
      underlay: await findUnderlay(addresses, placement, links),
    };
    for (const [uuid, status] of statuses) statuses.set(uuid, withGuest(status, domains.get(uuid)));
    return {
      host: this.host,
      checks: [...survey.checks, ...vfChecks(this.host, settings)],
      ...describeBridges(placement, links),
      ...(failedNetworks.length > 0 && { failedNetworks }),
      machines: statuses,
    };
  }

  async describeOutage(placement: Placement, error: unknown): Promise<HostState> {
    const lacksSecrets = error instanceof NoSecretsError;
    if (!lacksSecrets && !(error instanceof LibvirtUnavailableError)) throw error;
    const known = { hardware: readHardware(this.settings.sysfsRoot), diskGiB: 0, firmware: [] };
    const links = await readLinks();
    const status = {
      phase: 'Unknown',
      reason: lacksSecrets ? 'AwaitingSecrets' : 'LibvirtUnavailable',
      message: error.message,
    } as const;
    return {
      host: this.host ?? describeHost(this.settings, known, [], placement, links),
      checks: [lacksSecrets ? error.check : unreachableCheck(error.message)],
      ...describeBridges(placement, links),
      machines: new Map(assignmentsOf(placement).map(({ machine }) => [machine.uuid, status])),
    };
  }

  async findInstallation(): Promise<string | undefined> {
    const domains = [...(await this.cache.read()).values()];
    return domains.map(({ definition }) => definition.mark?.installation).find(Boolean);
  }

  async power(target: Assignment): Promise<Power | 'InTransition'> {
    const state = await this.libvirt.domains.getState(domainRefOf(target));
    if (state === 'running') return 'On';
    return state === 'shut-off' ? 'Off' : 'InTransition';
  }

  async leaseExpiry({ fleet }: Assignment, nic: PlacedInterface): Promise<number | undefined> {
    const name = libvirtNetworkName(fleet, networkOf(fleet, nic));
    const network = await this.libvirt.networks.lookupByName(name);
    if (!network) throw new Error(`its network ${name} is gone`);
    const leases = await this.libvirt.networks.getDhcpLeases(network, { mac: nic.mac });
    return leases.find(({ ip }) => ip === nic.ip)?.expiresAt?.getTime();
  }

  async checkOverlays({ fleet, machine }: Assignment): Promise<void> {
    const { hostName } = this.settings;
    for (const nic of machine.interfaces) {
      const network = networkOf(fleet, nic);
      const { name, overlay } = network;
      const gateway = overlay?.peers.find(({ host }) => host === overlay.gatewayHost);
      if (!overlay || !gateway || gateway.host === hostName) continue;
      const fault = await faultOfPath(hostName, gateway, network);
      if (fault) throw new Error(`on network ${name}, ${fault.detail}: ${fault.remedy}`);
    }
  }

  saveFiles(...request: Parameters<HostBackend['saveFiles']>): Promise<SavedFiles> {
    return this.snapshots()
      .save(...request)
      .finally(() => this.resurvey());
  }

  resetFiles(...request: Parameters<HostBackend['resetFiles']>): Promise<void> {
    return this.snapshots().reset(...request);
  }

  measureImage(image: Image): Promise<ImageSize> {
    return this.images.measure(image);
  }

  onApplicationShutdown(): void {
    this.images.stop();
    this.libvirt.close();
  }

  private snapshots(storage = new Storage(this.libvirt, { rescan: false })): Snapshots {
    const { libvirt, images, ledger, settings } = this;
    return new Snapshots(libvirt, {
      storage,
      volumes: new Volumes(libvirt, storage, images),
      ledger,
      settings,
    });
  }

  /** Snapshots change the room that is left for disks, which the next report should show. */
  private resurvey(): void {
    this.surveyDueAtMs = 0;
    this.emit('changed');
  }

  private async refreshSurvey(storage: Storage): Promise<Survey> {
    if (!this.hypervisor || Date.now() >= this.probeDueAtMs) {
      this.hypervisor = await probeHypervisor(this.libvirt, this.settings.accel);
      const isComplete = this.hypervisor.firmware.includes('uefi');
      this.probeDueAtMs = isComplete ? Infinity : Date.now() + PROBE_PERIOD_MS;
    }
    if (!this.survey || storage.options.rescan) {
      this.cache.invalidateAll();
      this.survey = await surveyHost(this.hypervisor, storage, this.settings);
      this.surveyDueAtMs = Date.now() + SURVEY_PERIOD_MS;
    }
    return this.survey;
  }
}

@Module({
  providers: [
    fromSettings(Libvirt, ({ libvirtUri }) => new Libvirt(libvirtUri)),
    fromSettings(Ledger, (settings) => Ledger.open(agentFolder(settings))),
    fromSettings(Uplinks, (settings) => Uplinks.open(agentFolder(settings), settings.netSysctlDir)),
    DomainCache,
    Networks,
    BaseImages,
    { provide: HostBackend, useClass: LibvirtBackend },
  ],
  exports: [HostBackend],
})
export class LibvirtModule {}
