import { setTimeout as sleep } from 'node:timers/promises';
import { cutOff } from '@softmetal/rig';

/** A service that cannot reach NATS never says that it is ready. */
const START_WAIT_MS = 5000;

/**
 * Every fault that the lab can have, by kind. `strike` starts one and `heal` ends it. A `part` has one
 * fault at a time, and `stopsBmcsOf` is the host whose BMCs need not answer meanwhile.
 */
export function createFaults(lab, { onGatewayKilled }) {
  const [nats] = lab.nats.nodes;
  /** By service. Other steps go on while one starts, and only its own next fault waits for that. */
  const starts = new Map();

  const killed = (service, more = {}) => ({
    title: `kill ${service.name}`,
    part: service,
    async strike() {
      await starts.get(service);
      await service.kill();
      more.afterKill?.();
    },
    heal() {
      // A service that ends by itself fails the next check.
      const started = service.start().catch(() => undefined);
      starts.set(service, Promise.race([started, sleep(START_WAIT_MS)]));
    },
    ...more,
  });
  const paused = (service, more = {}) => ({
    title: `pause ${service.name}`,
    part: service,
    async strike() {
      await starts.get(service);
      service.pause();
    },
    heal: service.resume,
    ...more,
  });
  const natsEnded = (verb, signal) => ({
    title: `${verb} NATS`,
    part: nats,
    strike: () => nats.kill(signal),
    heal: () => nats.start(),
  });
  const libvirtdEnded = (host, verb, signal) => ({
    title: `${verb} libvirtd on ${host.name}`,
    part: host,
    stopsBmcsOf: host,
    async strike() {
      host.libvirtd.kill(signal);
      await host.libvirtd.exited;
    },
    heal: () => host.startLibvirtd(),
  });
  const filled = (host, name, disk) => ({
    title: `fill the ${name} of ${host.name}`,
    part: disk,
    strike: disk.fill,
    heal: disk.free,
  });
  function isolated(host) {
    let reconnect;
    return {
      title: `cut ${host.name} off`,
      part: host.address,
      cutsOff: host,
      silences: host,
      strike: async () => (reconnect = await cutOff(host)),
      heal: () => reconnect(),
    };
  }

  const { hosts, schedulers, annotator } = lab;
  const withLibvirt = hosts.filter(({ poolDisk }) => poolDisk);
  const kinds = {
    'scheduler killed': schedulers.map((each) => killed(each)),
    'scheduler paused': schedulers.map((each) => paused(each)),
    'agent killed': hosts.map((host) => killed(host.agent, { silences: host })),
    'agent paused': hosts.map((host) => paused(host.agent, { silences: host })),
    'gateway killed': hosts.map((host) =>
      killed(host.gateway, { stopsBmcsOf: host, afterKill: onGatewayKilled }),
    ),
    'gateway paused': hosts.map((host) => paused(host.gateway, { stopsBmcsOf: host })),
    'annotator killed or paused': annotator ? [killed(annotator), paused(annotator)] : [],
    'NATS restarted': [natsEnded('kill', 'SIGKILL'), natsEnded('stop', 'SIGTERM')],
    'NATS paused': [
      { title: 'pause NATS', part: nats, strike: () => nats.pause(), heal: () => nats.resume() },
    ],
    'host cut off': hosts.map(isolated),
    'state folder filled': hosts.map((host) => filled(host, 'state folder', host.stateDisk)),
    'pool filled': withLibvirt.map((host) => filled(host, 'pool', host.poolDisk)),
    'libvirtd restarted': withLibvirt.flatMap((host) => [
      libvirtdEnded(host, 'kill', 'SIGKILL'),
      libvirtdEnded(host, 'stop', 'SIGTERM'),
    ]),
    'libvirtd paused': withLibvirt.map((host) => ({
      title: `pause libvirtd on ${host.name}`,
      part: host,
      stopsBmcsOf: host,
      strike: () => host.libvirtd.kill('SIGSTOP'),
      heal: () => host.libvirtd.kill('SIGCONT'),
    })),
  };
  return Object.entries(kinds)
    .filter(([, faults]) => faults.length > 0)
    .map(([kind, faults]) => faults.map((fault) => ({ kind, ...fault })));
}
