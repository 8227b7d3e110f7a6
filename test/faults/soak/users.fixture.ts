import { startsOn } from '../checker.fixture';
import { until } from '../lab.fixture';
import { createWorkload, sendDurably } from '../workload.fixture';
import { insist, request } from './requests.fixture';

const MAX_FLEETS = 4;
const MAX_REPLICAS = 6;
const MAX_SNAPSHOTS = 3;

/**
 * Users' operations, and what each acknowledged one promises. Each fleet has one user, who waits for
 * an answer before the next request, while the soak goes on. What is drawn depends only on the seed.
 */
export function createUsers(lab, seed, { checker, bmcs, log }) {
  const queues = new Map();
  const errors = [];
  /** By UUID, since the last check: whether the machine must be on, or undefined if either is right. */
  const power = new Map();
  /** By UUID, since the last check: the token that a restore must bring back. */
  const tokens = new Map();
  /** By "fleet/name": each machine's token, or undefined if the snapshot may or may not exist. */
  const snapshots = new Map();
  /** As of the last check. Only these are sure to exist. */
  let [checkedFleets, checkedNames] = [[], []];
  let keyVersion;

  function enqueue(user, title, act) {
    log.step(title);
    const done = (queues.get(user) ?? Promise.resolve()).then(act).then(
      (outcome) => log.outcome(title, outcome ?? 'acknowledged'),
      (error) => errors.push(new Error(`${title}: ${error.message}`)),
    );
    queues.set(user, done);
  }

  /** Commands and requests are not ordered among each other, so a fleet is changed by one or the other. */
  async function deliver(name, data, { number }) {
    if (number % 3 === 0) return sendDurably(lab, name, data);
    const { failure, mayHaveActed } = await request(lab, name, data);
    if (failure && !(failure.code === 'NotFound' && mayHaveActed)) throw new Error(failure.message);
  }
  let verb = 'create';
  const work = createWorkload(lab, seed, (name, data, target) => {
    const size = verb === 'delete' ? '' : ` (${target.replicas}, and ${target.perHost} per host)`;
    enqueue(target, `${verb} ${target.name}${size}`, () => deliver(name, data, target));
  });
  const { below, pick } = work;
  const machinesOf = ({ name }) =>
    [...checker.known.values()].filter((domain) => domain.name.startsWith(`${name}-`));

  function setPower(target) {
    // QEMU cannot start on the CPUs that the lab only pretends to have.
    if (target.pinned && !lab.simulated) return snapshot(target);
    const names = checkedNames.filter((name) => name.startsWith(`${target.name}-`));
    const [name, action] = [pick([...names, undefined]), pick(['on', 'off', 'cycle'])];
    if (name === undefined) return rotate(target);
    enqueue(target, `power ${action} ${name}`, async () => {
      const { uuid } = checker.known.get(name);
      checker.allow(name, 'process');
      // A machine that is being removed has no BMC to ask.
      const retries = ({ code }) => code !== 'NotFound' && !work.dropped.has(name);
      const { failure } = await request(lab, 'machine.power', { name: uuid, action }, { retries });
      if (failure && !work.dropped.has(name)) throw new Error(failure.message);
      power.set(uuid, failure ? undefined : action !== 'off');
      return failure && `refused: ${failure.message}`;
    });
  }

  function rotate(target) {
    enqueue(target, `rotate ${target.name}`, async () => {
      bmcs.rotating.add(target.name);
      await insist(lab, 'fleet.rotate', { name: target.name });
    });
  }

  function rotateKey() {
    enqueue('operator', 'rotate the cluster key', async () => {
      const { version } = await insist(lab, 'cluster.key');
      keyVersion = (await insist(lab, 'cluster.rotate', { version: version + 1 })).version;
    });
  }

  /** Waits for the end, as the command does. Returns the outcome unless it is a success. */
  async function operate(kind, target, name) {
    const data = { fleet: target.name, name, powerOff: true };
    const retries = ({ code, message }) =>
      code === 'Internal' || (code === 'Unavailable' && !/is silent/.test(message));
    const { failure, mayHaveActed } = await request(lab, `snapshot.${kind}`, data, { retries });
    if (failure && !mayHaveActed) return { isRefused: true, text: `refused: ${failure.message}` };
    const items = await until(async () => {
      const { items } = await insist(lab, 'machines.list', { fleet: target.name });
      const isBusy = ({ operation, phase }) =>
        phase !== 'Removing' && operation && !operation.error;
      expect(items.filter(isBusy)).toEqual([]);
      return items;
    });
    const error = failure?.message ?? items.find((it) => it.operation?.error)?.operation.error;
    if (!error)
      for (const { uuid } of items) power.set(uuid, kind === 'create' ? false : undefined);
    else for (const { uuid } of items) power.set(uuid, undefined);
    return error && { text: `in doubt: ${error}` };
  }

  function snapshot(target) {
    const name = `s${below(MAX_SNAPSHOTS)}`;
    const key = `${target.name}/${name}`;
    const isNew = !(target.snapshots ??= new Set()).has(name);
    const kind = isNew ? 'create' : pick(['restore', 'restore', 'delete']);
    if (kind === 'delete') target.snapshots.delete(name);
    else target.snapshots.add(name);

    const actions = {
      async create() {
        // The checker writes no token to a machine that may change, so these are the ones that are saved.
        for (const machine of machinesOf(target)) checker.allow(machine.name, 'process');
        const saved = machinesOf(target).map((it) => [it.uuid, tokenNow(it)]);
        const outcome = await operate('create', target, name);
        if (!outcome?.isRefused) snapshots.set(key, outcome ? undefined : new Map(saved));
        return outcome?.text;
      },
      async restore() {
        for (const machine of machinesOf(target)) checker.allow(machine.name, 'process', 'token');
        const outcome = await operate('restore', target, name);
        if (outcome?.isRefused) return outcome.text;
        for (const machine of machinesOf(target)) {
          const token = outcome ? undefined : snapshots.get(key)?.get(machine.uuid);
          const { snapshotsKeepTokens } = checker.hostOf(machine).hypervisor;
          tokens.set(machine.uuid, snapshotsKeepTokens ? token : token && '');
          if (token !== undefined) power.set(machine.uuid, false);
        }
        return outcome?.text;
      },
      async delete() {
        const data = { fleet: target.name, name };
        const { failure, mayHaveActed } = await request(lab, 'snapshot.delete', data);
        if (!failure || failure.code === 'NotFound') snapshots.delete(key);
        else if (mayHaveActed) snapshots.set(key, undefined);
        return failure && `refused: ${failure.message}`;
      },
    };
    enqueue(target, `${kind} snapshot ${name} of ${target.name}`, actions[kind]);
  }
  const tokenNow = ({ uuid, token }) => (tokens.has(uuid) ? tokens.get(uuid) : token);

  function change(name, edit) {
    verb = name;
    void edit();
  }
  const resize = (target, more) => ({
    replicas: Math.max(0, Math.min(MAX_REPLICAS, target.replicas + more)),
    perHost: below(3) > 0 ? target.perHost : Number(more > 0),
  });
  const changes = [
    ...Array(3).fill((it) => change('grow', () => work.scale(it, resize(it, 1 + below(3))))),
    ...Array(2).fill((it) => change('shrink', () => work.scale(it, resize(it, -1 - below(2))))),
    (it) => change('apply', () => work.scale(it, {})),
    (it) => change('delete', () => work.remove(it)),
  ];
  const uses = [setPower, setPower, setPower, snapshot, snapshot, snapshot, rotate];

  return {
    work,
    enqueue,
    create: () => change('create', work.create),
    removeAll: () => [...work.fleets].forEach((it) => change('delete', () => work.remove(it))),

    /** Draws one operation, and does not wait for it. */
    step() {
      const draw = below(20);
      if (draw === 0) return rotateKey();
      if (work.fleets.length < 2 || (draw < 3 && work.fleets.length < MAX_FLEETS))
        return change('create', work.create);
      const target = pick(work.fleets);
      pick(checkedFleets.includes(target) ? [...changes, ...uses] : changes)(target);
    },

    expectNoErrors() {
      if (errors.length > 0) throw errors[0];
    },
    finished: () => Promise.all(queues.values()),

    /** Whether a machine must be on. The checker sees to one that it knows and that nobody has touched. */
    isOn({ name, uuid }) {
      if (power.has(uuid)) return power.get(uuid);
      const before = checker.known.get(name);
      return before?.uuid === uuid ? before.process !== undefined : startsOn(name);
    },

    /** Checks the acknowledged restores, snapshots and rotations of the cluster key. */
    async expectPromisesKept(domains) {
      for (const { name, uuid, token } of domains.filter((it) => tokens.get(it.uuid) !== undefined))
        expect({ restored: name, token }).toEqual({ restored: name, token: tokens.get(uuid) });

      const hasMachines = (key) =>
        domains.some(({ name }) => name.startsWith(key.replace(/\/.*/, '-')));
      const isSure = (key) => !snapshots.has(key) || snapshots.get(key) !== undefined;
      // A store that is recovered from the hosts knows nothing of a fleet that has no machines.
      for (const key of snapshots.keys()) if (!hasMachines(key)) snapshots.set(key, undefined);
      const { items } = await insist(lab, 'snapshot.list');
      const listed = items.map(({ fleet, name, phase }) => [`${fleet}/${name}`, phase]);
      expect(listed.filter(([key]) => isSure(key) && hasMachines(key)).sort()).toEqual(
        [...snapshots.keys()]
          .filter(isSure)
          .sort()
          .map((key) => [key, 'Ready']),
      );

      const key = await insist(lab, 'cluster.key');
      expect(key).toMatchObject({ version: keyVersion ?? key.version, resealed: true, behind: [] });
    },

    /** Starts a new period, once a check without faults has passed. */
    checked() {
      for (const each of [power, tokens, queues]) each.clear();
      [checkedFleets, checkedNames] = [[...work.fleets], work.machines()];
    },
  };
}
