import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { tryLogin } from '@softmetal/bus';
import { DASHBOARD_PORT } from '@softmetal/contracts';
import { Keyring, readClusterKey, readOrCreateClusterKey } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { clusterKeyPath, dashboardFiles, findNatsUrl } from '@softmetal/state-folder';
import { shareWithLibvirtGroup } from '../client/installation';
import type { ServiceName } from '../dispatch';
import { reportingWait } from '../output/terminal';
import { Child, self, type ChildSpec } from './child';
import { claim } from './control';
import { ensureLibvirt } from './libvirtd';
import { followAuthority, joinedAs } from './membership';
import { firstFreePort, prepareNats, untilReloaded, type NatsServer } from './nats';
import { argumentsFor, saveSettings, type UpSettings } from './settings';
import { listUsers, type User } from './users';

const onHost = ['stateDir', 'libvirtUri', 'bind', 'bmcAddress', 'redfishPort'] as const;

const SETTINGS_OF: Record<ServiceName, readonly (keyof UpSettings)[]> = {
  scheduler: ['stateDir'],
  'bmc-gateway': [
    ...onHost,
    'redfishHttpPort',
    'sslCertificate',
    'sslKey',
    'ipmiPorts',
    'agentPort',
  ],
  'host-agent': [
    ...onHost,
    'hostName',
    'labels',
    'accel',
    'excludeVfs',
    'overlayAddress',
    'simulate',
  ],
  annotator: ['stateDir', 'kubeconfig'],
  dashboard: ['stateDir', 'dashboardBind'],
};

const CERTIFICATE_PERIOD_MS = 2000;

const isHost = ({ kind }: User): boolean => kind === 'host';

/**
 * NATS and each service, as children of this process. On a host that has joined a cluster, only
 * the agent and the gateway.
 */
export class System {
  /** Resolves on Ctrl-C, SIGTERM, a closed terminal, or `softmetal down`. */
  readonly stopRequested: Promise<void>;

  private requestStop = (): void => undefined;
  private release = (): void => undefined;
  private nats: { server: NatsServer; child: Child } | undefined;
  private readonly services = new Map<ServiceName, Child>();
  private readonly logDir: string;
  private certificates: Loop | undefined;
  /** True until another host has a credential. The scheduler is then restarted with its settle time. */
  private alone = true;
  private stopping = false;
  /** The start or the last reload, which the next reload and the stop wait for. */
  private busy = Promise.resolve();

  constructor(
    private readonly settings: UpSettings,
    private readonly say: (text: string) => void,
  ) {
    this.logDir = join(settings.stateDir, 'logs');
    this.stopRequested = new Promise((resolve) => (this.requestStop = resolve));
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, this.requestStop);
  }

  start(): Promise<void> {
    return (this.busy = this.startInOrder());
  }

  stop(): Promise<void> {
    return reportingWait('the services have not all stopped', this.stopInOrder(), this.say);
  }

  private async stopInOrder(): Promise<void> {
    this.stopping = true;
    // Otherwise a child could be started after the others have been stopped.
    await this.busy.catch(() => undefined);
    await this.certificates?.stop();
    await Promise.all([...this.services.values()].map((service) => service.stop()));
    await this.nats?.child.stop();
    this.release();
  }

  private async startInOrder(): Promise<void> {
    const { settings, say } = this;
    const { stateDir, libvirtUri } = settings;
    if (settings.simulate === undefined)
      await reportingWait(
        'libvirt is starting, or probing QEMU',
        ensureLibvirt(libvirtUri, say),
        say,
      );

    // The mask also applies to the files that nats-server writes.
    process.umask(0o077);
    await mkdir(this.logDir, { recursive: true });
    this.release = await claim(stateDir, { stop: this.requestStop, reload: () => this.reload() });
    const joined = (await joinedAs(stateDir)) !== undefined;
    await (joined ? this.startHost() : this.startAll());
    await saveSettings(settings);
    if (!joined) await shareWithLibvirtGroup(stateDir);
  }

  private async startAll(): Promise<void> {
    const { settings, say } = this;
    const key = await readOrCreateClusterKey(clusterKeyPath(settings));
    const server = await prepareNats(settings);
    const users = await listUsers(settings.stateDir);
    await server.configure(users, key);
    await server.trust(key);
    this.nats = { server, child: new Child(server, this.logDir, say) };
    await reportingWait('nats-server is starting', this.nats.child.start(), say);
    say(`nats-server: started (${server.at})`);

    this.keepCertificates(async () => {
      const key = await readClusterKey(clusterKeyPath(settings));
      if (server.needsCertificate(key)) await this.reload();
    });

    this.alone = !users.some(isHost);
    // The scheduler makes the streams that the agent and the annotator read.
    await Promise.all([
      this.startService('scheduler'),
      this.startService('bmc-gateway', '--remove-cluster-key=false'),
    ]);
    await Promise.all([
      this.startService('host-agent'),
      settings.kubeconfig && this.startService('annotator'),
      this.startDashboard(),
    ]);
  }

  /** Unless a port is named, it takes the first free one, so that two installations can share a machine. */
  private async startDashboard(): Promise<void> {
    const { stateDir, dashboardBind = '127.0.0.1', dashboardPort } = this.settings;
    await rm(dashboardFiles(stateDir).url, { force: true });
    if (dashboardPort === 0) return;
    const port =
      dashboardPort ?? (await firstFreePort(dashboardBind, DASHBOARD_PORT, '--dashboard-bind'));
    await this.startService('dashboard', `--dashboard-port=${port}`);
  }

  /** Invariant 7: whatever is wrong with NATS, the gateway runs. */
  private async startHost(): Promise<void> {
    const keyring = await Keyring.open(this.settings);
    this.keepCertificates(() => followAuthority(this.settings.stateDir, keyring));
    const [failure] = await Promise.all([
      reportingWait('NATS has not answered', findNatsUrl(this.settings).then(tryLogin), this.say),
      this.startService('bmc-gateway', '--remove-cluster-key=true'),
    ]);
    if (failure) {
      this.addService('host-agent', [], { endsWithParent: true }).startWithoutWaiting();
      this.say(`warning: ${failure.message}. The agent keeps trying.`);
      return;
    }
    // If NATS goes away just now, the agent waits for it, and must not hold up a stop.
    await Promise.race([this.startService('host-agent'), this.stopRequested]);
  }

  private keepCertificates(pass: () => Promise<void>): void {
    const onError = (error: unknown) => this.say(`warning: ${messageOf(error)}`);
    this.certificates = new Loop({ periodMs: CERTIFICATE_PERIOD_MS, pass, onError });
    this.certificates.wake();
  }

  private addService(name: ServiceName, args: string[], spec: Partial<ChildSpec> = {}): Child {
    const mode =
      name === 'bmc-gateway' ? [`--simulator=${this.settings.simulate !== undefined}`] : [];
    const command = self(name, ...argumentsFor(this.settings, SETTINGS_OF[name]), ...mode, ...args);
    // With no other host, there is no report to wait for.
    const defaults = name === 'scheduler' && this.alone ? { SOFTMETAL_SETTLE_SECONDS: '0' } : {};
    const service = new Child({ name, command, defaults, ...spec }, this.logDir, this.say);
    this.services.set(name, service);
    return service;
  }

  private async startService(name: ServiceName, ...args: string[]): Promise<void> {
    const waitingFor = `${name} is starting (see ${join(this.logDir, name)}.log)`;
    await reportingWait(waitingFor, this.addService(name, args).start(), this.say);
    this.say(`${name}: started`);
  }

  /** Runs after the start, and after any reload under way. */
  private reload(): Promise<void> {
    return (this.busy = this.busy.catch(() => undefined).then(() => this.reloadNow()));
  }

  private async reloadNow(): Promise<void> {
    if (!this.nats || this.stopping) throw new Error('NATS is not running here');
    const users = await listUsers(this.settings.stateDir);
    const key = await readClusterKey(clusterKeyPath(this.settings));
    const renews = this.nats.server.needsCertificate(key);
    await this.nats.server.configure(users, key);
    await untilReloaded(this.nats.child.hangUp());
    // nats-server 2.9.10 serves a new account's imports only after a second reload.
    await untilReloaded(this.nats.child.hangUp());
    if (renews) {
      await this.nats.server.trust(key);
      await shareWithLibvirtGroup(this.settings.stateDir);
    }
    if (!this.alone || !users.some(isHost)) return;
    this.alone = false;
    await this.services.get('scheduler')?.stop();
    await this.startService('scheduler');
  }
}
