import { randomUUID } from 'node:crypto';
import { fleet } from '../system/cli.fixture';
import { cloudEvent, until } from './lab.fixture';
import { createRandom } from './random.fixture';

export const LOGIN = { username: 'operator', password: 'c0rrect-h0rse-9' };

/** With no boot sector on its disk, the firmware halts: a running guest costs next to nothing. */
const set = (name, more) => ({
  name,
  vcpus: 1,
  memory: '64Mi',
  firmware: 'bios',
  disks: [{ size: '16Mi' }],
  boot: ['disk'],
  selfTest: 'none',
  ...more,
});

/** Never changes. `probe` is powered on and off, and `steady` runs from start to end. */
const BASE = fleet('base', {
  cpuExclude: '2-31',
  bmc: { credentials: LOGIN },
  machineSets: [set('probe', { perHost: 1 }), set('steady', { perHost: 1, power: 'on' })],
});

/** All fleets draw on the same MACs, BMC ports and CPUs. */
function manifestOf({ name, number, pinned, replicas, perHost }) {
  const interfaces = [{ name: 'eth0', network: 'net' }];
  const shape = pinned ? { interfaces, cpuPolicy: 'dedicated' } : { interfaces };
  return fleet(name, {
    cpuExclude: pinned ? '0-1' : '2-31',
    networks: [
      { name: 'net', subnet: `198.19.${number % 256}.0/24`, macPrefix: '06:42:42:00:00:00' },
    ],
    machineSets: [
      set('any', { ...shape, replicas }),
      set('each', { ...shape, perHost }),
      ...(pinned ? [] : [set('run', { interfaces, selfTest: 'power', power: 'on' })]),
    ],
  });
}

const numbered = (prefix, count) => Array.from({ length: count }, (_, i) => `${prefix}-${i}`);

/** Returns once NATS has the command. A publisher that hears nothing sends the same again. */
export async function sendDurably(lab, name, data) {
  const [body, msgID] = [cloudEvent(name, data), randomUUID()];
  const stream = lab.client.jetstream({ timeout: 2000 });
  await until(() => stream.publish(`softmetal.command.${name}`, body, { msgID }));
}

/** A seeded series of commands, and the model of what they should leave. `send` is also given the fleet. */
export function createWorkload(lab, seed, send = (name, data) => sendDurably(lab, name, data)) {
  const { below, pick } = createRandom(seed);
  const fleets = [];
  const counts = { apply: 0, scale: 0, delete: 0 };
  const dropped = new Set();

  const onEachHost = (name, setName, count) =>
    lab.hostNames.flatMap((host) => numbered(`${name}-${host}-${setName}`, count));
  const machines = () => [
    ...onEachHost('base', 'probe', 1),
    ...onEachHost('base', 'steady', 1),
    ...fleets.flatMap(({ name, pinned, replicas, perHost }) => [
      ...numbered(`${name}-any`, replicas),
      ...onEachHost(name, 'each', perHost),
      ...numbered(`${name}-run`, pinned ? 0 : 1),
    ]),
  ];

  async function change(kind, target, edit) {
    const before = machines();
    edit();
    const after = new Set(machines());
    for (const name of before) if (!after.has(name)) dropped.add(name);
    counts[kind]++;
    if (kind === 'delete') await send('fleet.delete', { name: target.name }, target);
    else await send('fleet.apply', manifestOf(target), target);
  }

  function create() {
    const number = counts.apply + 1;
    const pinned = number % 2 === 1;
    const created = { name: `f${number}`, number, pinned, replicas: 1 + below(4), perHost: 0 };
    return change('apply', created, () => fleets.push(created));
  }

  const scale = (target, size) => change('scale', target, () => Object.assign(target, size));
  const remove = (target) =>
    change('delete', target, () => fleets.splice(fleets.indexOf(target), 1));

  return {
    counts,
    below,
    pick,
    fleets,
    machines,
    /** Machines that a command has removed since the last check. */
    dropped,
    manifests: () => [BASE, ...fleets.map(manifestOf)],
    create,
    scale,
    remove,

    step() {
      const draw = below(10);
      if (fleets.length < 2 || (draw < 2 && fleets.length < 3)) return create();
      const target = pick(fleets);
      if (draw === 9) return remove(target);
      return scale(target, { replicas: (target.replicas + 1 + below(5)) % 6, perHost: below(2) });
    },

    /** Either of the first two commands would remove machines, if it acted after the third. */
    async repeatThenGrow() {
      const target = pick(fleets);
      for (const more of [0, 0, 2]) await scale(target, { replicas: target.replicas + more });
    },

    /** Adds a machine to every host, so that a fault on any of them is in the way of some work. */
    growEverywhere() {
      const target = pick(fleets);
      return scale(target, { perHost: target.perHost + 1 });
    },
  };
}
