import fc from 'fast-check';
import { Fleet, Host, keyOf } from '@softmetal/contracts';
import { plan } from '@softmetal/planner';
import { changesBetween } from '../events/watch-publisher';
import { assessHost } from '../state/hosts';
import { NO_PLAN, planInputOf, recordsOf } from '../state/snapshot';
import { listFleets } from './fleets';
import { listHosts } from './hosts';
import { listMachines } from './machines';

/** A scheduler's maps, which change in place as the real ones do. */
function site() {
  const store = { version: 0, fleets: new Map(), policies: new Map(), placements: new Map() };
  const hosts = new Map();
  let [unplaced, plannedFleets, uuids] = [[], new Map(), 0];
  const write = (map, key, value) => void (map.set(key, value), store.version++);
  const snapshotOf = (records, known) => ({
    ...recordsOf(records, records.version),
    hosts: new Map(known),
    plan: { ...NO_PLAN, fleets: plannedFleets, unplaced },
  });
  return {
    apply(name, replicas, role) {
      const machineSets = [{ name: 's', replicas, vcpus: 1, memory: '1Gi', labels: { role } }];
      const head = { apiVersion: 'softmetal.dev/v1', kind: 'Fleet', metadata: { name } };
      const fleet = Fleet.parse({ ...head, spec: { machineSets } });
      const record = { generation: 1, state: 'active', fleet, credentials: { username: 'u' } };
      write(store.fleets, keyOf(fleet.metadata), record);
    },
    plan() {
      const planned = plan({
        ...planInputOf(snapshotOf(store, hosts)),
        newUuid: () => `u${uuids++}`,
      });
      for (const placement of planned.placements)
        write(store.placements, placement.host, placement);
      [unplaced, plannedFleets] = [planned.unplaced, new Map(store.fleets)];
    },
    report(name, phase, agentCount) {
      const placement = store.placements.get(name);
      const report = {
        host: Host.parse({ name, cells: [{ id: 0, cores: [[0]], memoryMiB: 4096 }] }),
        cluster: 'c',
        checks: [],
        bmc: { address: name },
        generation: placement?.generation ?? 0,
        machines: (placement?.fleets ?? []).flatMap(({ machines }) =>
          machines.map(({ uuid }) => ({ uuid, phase })),
        ),
      };
      hosts.set(name, assessHost(report, { agentCount, key: { id: 'c', version: 1 }, placement }));
    },
    retire: (host, retired) => write(store.policies, host, { host, retired }),
    snapshot: () => snapshotOf(store, hosts),
    /** With no object that a view has seen before. */
    copy: () => snapshotOf(structuredClone(store), structuredClone(hosts)),
  };
}

function views(snapshot, limit) {
  const pages = [listMachines(snapshot, { limit })];
  while (pages.at(-1).continue)
    pages.push(listMachines(snapshot, { limit, continue: pages.at(-1).continue }));
  return JSON.stringify({
    items: pages.flatMap(({ items }) => items),
    unplaced: pages.flatMap(({ unplaced }) => unplaced),
    fleets: listFleets(snapshot, { limit: 10 }),
  });
}

const one = fc.constantFrom;
const host = one('hv1', 'hv2', 'hv3');
const step = fc.oneof(
  fc.tuple(one('apply'), one('a', 'b'), fc.nat(11), one('x', 'y')),
  fc.tuple(one('plan')),
  fc.tuple(one('report'), host, one('Preparing', 'Ready', 'Failed'), one(1, 1, 0)),
  fc.tuple(one('retire'), host, one(false, false, true)),
);

test('what is kept between requests never changes an answer', () => {
  const phases = new Set();
  const property = fc.property(fc.array(step, { minLength: 30, maxLength: 40 }), (steps) => {
    const scheduler = site();
    for (const [name, ...args] of steps) {
      scheduler[name](...args);
      const answer = views(scheduler.snapshot(), 3);
      expect(answer).toBe(views(scheduler.copy(), 1000));
      for (const { phase } of JSON.parse(answer).items) phases.add(phase);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  expect([...phases].sort().join()).toBe('Failed,Placed,Preparing,Ready,Removing,Unknown');
});

test('a watch message names every fleet and host whose lists differ', () => {
  const lists = (snapshot, name) => {
    const request = { fleet: name, limit: 1000 };
    const host = listHosts(snapshot, request).items.find((each) => each.name === name);
    return JSON.stringify([listFleets(snapshot, request), listMachines(snapshot, request), host]);
  };
  let differences = 0;
  const property = fc.property(fc.array(step, { minLength: 30, maxLength: 40 }), (steps) => {
    const scheduler = site();
    for (const [name, ...args] of steps) {
      const before = scheduler.snapshot();
      scheduler[name](...args);
      const after = scheduler.snapshot();
      const { fleets, hosts } = changesBetween(before, after);
      const changed = ['a', 'b', 'hv1', 'hv2', 'hv3'].filter(
        (each) => lists(before, each) !== lists(after, each),
      );
      expect([...fleets.map((fleet) => fleet.name), ...hosts]).toEqual(
        expect.arrayContaining(changed),
      );
      differences += changed.length;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  expect(differences).toBeGreaterThan(500);
});
