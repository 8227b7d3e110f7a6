import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { readOrCreateClusterKey } from '@softmetal/credentials';
import { clusterKeyPath } from '@softmetal/process';
import type { ServiceName } from '../services';
import { Child, type ChildSpec } from './child';
import { claim } from './control';
import { ensureLibvirtd } from './libvirtd';
import { prepareNats } from './nats';
import { self } from './programs';
import { argumentsFor, saveSettings, type UpSettings } from './settings';

const onHost = ['stateDir', 'libvirtUri', 'bind', 'bmcAddress', 'redfishPort'] as const;

const SETTINGS_OF: Record<ServiceName, readonly (keyof UpSettings)[]> = {
  scheduler: ['stateDir'],
  'bmc-gateway': [...onHost, 'redfishHttpPort', 'sslCertificate', 'sslKey'],
  'host-agent': [...onHost, 'hostName', 'accel'],
  annotator: ['stateDir', 'kubeconfig'],
};

/** The whole of softmetal on one machine: NATS and each service, as children of this process. */
export class System {
  /** Resolves on Ctrl-C, SIGTERM, a closed terminal, or `softmetal down`. */
  readonly stopRequested: Promise<void>;

  private requestStop = (): void => undefined;
  private release = (): void => undefined;
  private nats: Child | undefined;
  private readonly services: Child[] = [];
  private starting: Promise<void> | undefined;

  constructor(
    private readonly settings: UpSettings,
    private readonly say: (text: string) => void,
  ) {
    this.stopRequested = new Promise((resolve) => (this.requestStop = resolve));
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, this.requestStop);
  }

  start(): Promise<void> {
    return (this.starting = this.startInOrder());
  }

  async stop(): Promise<void> {
    // Otherwise a child could be started after the others have been stopped.
    await this.starting?.catch(() => undefined);
    await Promise.all(this.services.map((service) => service.stop()));
    await this.nats?.stop();
    this.release();
  }

  private async startInOrder(): Promise<void> {
    const { settings, say } = this;
    const { stateDir, libvirtUri, kubeconfig } = settings;
    say(`libvirtd: ${await ensureLibvirtd(libvirtUri)} (${libvirtUri})`);

    const logDir = join(stateDir, 'logs');
    // Also for what nats-server writes.
    process.umask(0o077);
    await mkdir(logDir, { recursive: true });
    this.release = await claim(stateDir, this.requestStop);
    await readOrCreateClusterKey(clusterKeyPath(settings));

    const nats = await prepareNats(settings);
    this.nats = new Child(nats, logDir, say);
    await this.nats.start();
    say(`nats-server: started (${nats.at})`);

    const startService = async (name: ServiceName): Promise<void> => {
      const spec: ChildSpec = {
        name,
        command: self(name, ...argumentsFor(settings, SETTINGS_OF[name])),
      };
      const service = new Child(spec, logDir, say);
      this.services.push(service);
      await service.start();
      say(`${name}: started`);
    };
    // The scheduler makes the streams that the agent and the annotator read.
    await Promise.all([startService('scheduler'), startService('bmc-gateway')]);
    await Promise.all([startService('host-agent'), kubeconfig && startService('annotator')]);
    await saveSettings(settings);
  }
}
