import { Logger, type INestApplicationContext } from '@nestjs/common';
import ipaddr from 'ipaddr.js';
import pLimit from 'p-limit';
import { readOwnCertificate, type OwnCertificateFlags } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { VENDORS } from '@softmetal/quirks';
import {
  ask,
  importSavedBmcs,
  listenForRequests,
  StandaloneFolder,
  type OnRequest,
} from '@softmetal/vbmc';
import { DEFAULT_POLICY, type Machine } from '../bmc';
import { Discovery } from '../machines/discovery';
import { type Enrol, withProfile } from '../machines/enrolment';
import { Registry } from '../machines/registry';
import { listenTcp } from '../ports/listeners';
import { Ports } from '../ports/ports';
import type { Reach } from '../redfish/access/sessions';
import type { Mode } from '../settings';
import type { EmulatorConfig } from './emulator-config';
import type { StandaloneFlags } from './flags';
import { Htpasswd } from './htpasswd';
import { StartedBmcs, type Gateway } from './started-bmcs';

interface Options extends StandaloneFlags, OwnCertificateFlags {
  stateDir: string;
  libvirtUri: string;
  bind: string;
}

type RedfishSide = Pick<Mode, 'ports' | 'hostPolicy'>;

const logger = new Logger('standalone');

const isLoopback = (host: string): boolean =>
  ipaddr.isValid(host) ? ipaddr.process(host).range() === 'loopback' : host === 'localhost';

const noRedfish = ({ bind }: Options): RedfishSide => ({
  ports: {
    bind,
    redfishPort: 0,
    redfishHttpPort: 0,
    certificates: { at: () => Promise.resolve({}) },
  },
});

/** Everything that can be wrong with the flags is found here, before any BMC is disturbed. */
async function redfishSide(
  options: Options,
  isAllowed: (machine: Machine) => boolean,
): Promise<RedfishSide> {
  const { interface: bind = options.bind, port, authFile } = options;
  const own = await readOwnCertificate(options);
  const users = authFile === undefined ? undefined : await Htpasswd.read(authFile);
  const ignore = (): void => undefined;
  const close = await listenTcp({ host: bind, port }, (socket) => socket.destroy(), ignore);
  close();
  if (!users && !isLoopback(bind)) {
    logger.warn(`anyone who can reach ${bind} port ${port} controls every domain: see --auth-file`);
  }
  // A domain that is not allowed can still have a BMC, which `vbmc` has started.
  const reach: Reach = ({ machine }) => isAllowed(machine);
  return {
    hostPolicy: {
      admit: async (login) => (!users || (await users.admit(login)) ? reach : undefined),
    },
    ports: {
      bind,
      redfishPort: own ? port : 0,
      redfishHttpPort: own ? 0 : port,
      certificates: { at: () => Promise.resolve(own ?? {}) },
    },
  };
}

/** A domain has one model, so a gateway with Redfish takes over from one that has IPMI alone. */
async function claim(folder: StandaloneFolder, options: Options, onRequest: OnRequest) {
  for (;;) {
    const server = await listenForRequests(folder, onRequest);
    if (server) return void process.once('exit', () => server.close());
    const other = await ask(folder, 'status');
    if (other && (options.background || !other.background)) {
      throw new Error(`a standalone gateway, process ${other.pid}, already uses ${folder.path}`);
    }
    if (other) await ask(folder, 'yield');
  }
}

/** Serves the domains that exist. In the background, only the BMCs of `vbmc`, while there are any. */
export async function startStandalone(
  options: Options,
  config: EmulatorConfig | undefined,
  serve: (mode: Mode) => Promise<INestApplicationContext>,
): Promise<INestApplicationContext> {
  const { libvirtUri, background = false } = options;
  const isAllowed = ({ uuid, name }: Machine): boolean =>
    config?.allowedInstances?.some((one) => one === name || one.toLowerCase() === uuid) ??
    !background;
  const redfish = background ? noRedfish(options) : await redfishSide(options, isAllowed);
  const folder = new StandaloneFolder(options.stateDir);
  const key = await folder.key();
  const bmcs = new StartedBmcs(folder, key, libvirtUri, isAllowed);
  // `vbmc` has done this before it begins a gateway in the background.
  if (!background) await importSavedBmcs(folder, (message) => logger.warn(message));
  await bmcs.load();

  const serialize = pLimit(1);
  let onReady: (gateway: Gateway) => void = () => undefined;
  const ready = new Promise<Gateway>((resolve) => (onReady = resolve));
  /** This never resolves, so further requests get no reply until the process has gone. */
  const end = (): Promise<never> => new Promise(() => process.kill(process.pid, 'SIGTERM'));

  await claim(folder, options, (request, reply) => {
    serialize(async () => {
      const gateway = await ready;
      if (request === 'yield' && background) return end();
      await (request === 'sync' ? bmcs.sync(gateway) : gateway.ports.settle());
      reply({ pid: process.pid, libvirtUri, background, bmcs: bmcs.status(gateway) });
      if (background && bmcs.none) await end();
    }).catch((error: unknown) => reply({ error: messageOf(error) }));
  });

  const bmcPolicy = { ...DEFAULT_POLICY, lenientInsert: true, ...config?.policy };
  const enrol: Enrol = ({ machine, mark }) =>
    bmcs.enrol({ machine: withProfile(machine, options), mark });
  const hostVendor = VENDORS[options.vendor ?? 'generic'];
  const app = await serve({ ...redfish, bmcPolicy, hostVendor, key, folder: folder.path, enrol });
  const gateway = {
    discovery: app.get(Discovery),
    registry: app.get(Registry),
    ports: app.get(Ports),
  };
  await bmcs.sync(gateway);
  const failure = gateway.ports.failureOf('host');
  if (failure !== undefined) throw new Error(failure);
  onReady(gateway);
  return app;
}
