import { setTimeout as sleep } from 'node:timers/promises';
import { confirmedGivenTwice, createChecker, readDomains } from '../checker.fixture';
import { expectOnNodes, expectReady, untilCommandsHandled } from '../convergence.fixture';
import { startLab, until } from '../lab.fixture';
import { createBmcCheck } from './bmcs.fixture';
import { createFaults } from './faults.fixture';
import { createLog } from './log.fixture';
import { insist } from './requests.fixture';
import { copyStore, recover, rollBack } from './rollback.fixture';
import { createUsers } from './users.fixture';

const FAULTS_PER_ROUND = 15;
/** A host can be retired after 30 s of silence, which so many faults fill. */
const FAULTS_WHILE_HOST_IS_LOST = 25;
const MAX_FAULTS_AT_ONCE = 3;
const MAX_DWELL_MS = 300;

export async function startSoakLab({ simulated }) {
  const schedulerArgs = ['--settle-seconds', '1'];
  const lab = await startLab({ simulated, natsServers: 1, schedulerArgs });
  await Promise.all(lab.services.map((service) => service.start()));
  await until(async () => {
    const { items } = await lab.ask('hosts.list');
    expect(items.map(({ phase }) => phase)).toEqual(lab.hostNames.map(() => 'Ready'));
  });
  return lab;
}

/**
 * Runs rounds of operations and faults until `faults` have struck, and leaves the lab as it found it.
 * `sabotage` is called once, before the first round. Returns the counts.
 */
export async function soak(lab, { seed, faults: total, sabotage = undefined }) {
  const log = createLog(seed);
  const checker = createChecker(lab.hosts);
  const bmcs = createBmcCheck(lab, checker);
  const users = createUsers(lab, seed, { checker, bmcs, log });
  const { work } = users;
  const { below, pick, dropped } = work;
  const kinds = createFaults(lab, { onGatewayKilled: () => checker.writeTokens(dropped) });
  const active = new Set();
  const retired = new Set();
  const copies = [];

  /** What must hold at any moment. */
  async function checkSafety() {
    users.expectNoErrors();
    expect(confirmedGivenTwice(lab.hosts, retired)).toEqual([]);
    checker.expectIntact(dropped);
    const down = [...active].map(({ stopsBmcsOf }) => stopsBmcsOf);
    const cutOff = [...active].map(({ cutsOff }) => cutsOff);
    await bmcs.expectAnswers({ down, cutOff, dropped });
    const isKilled = (service) => [...active].some(({ part }) => part === service);
    const ended = lab.services.filter((it) => !it.runs.at(-1).running && !isKilled(it));
    expect({ ended: ended.map(({ name }) => name) }).toEqual({ ended: [] });
  }

  /** Waits for `condition`, but fails at once if an invariant is broken meanwhile. */
  async function untilSafely(condition) {
    let [broken, checkedAtMs] = [undefined, Date.now()];
    await until(async () => {
      if (Date.now() - checkedAtMs > 1000) {
        await checkSafety().catch((error) => (broken = error));
        checkedAtMs = Date.now();
      }
      if (!broken) await condition();
    });
    if (broken) throw broken;
  }

  /** What must hold once the faults have stopped. */
  async function checkAll() {
    log.step('wait until everything is Ready');
    await users.finished();
    users.expectNoErrors();
    await untilCommandsHandled(lab);
    await untilSafely(async () => {
      await expectReady(lab, work);
      checker.expectConverged(work.machines(), users.isOn);
      const { items } = await lab.ask('hosts.list');
      expect(items.filter(({ phase }) => phase !== 'Ready')).toEqual([]);
      await users.expectPromisesKept(readDomains(lab.hosts));
    });
    const domains = checker.expectUnharmed(dropped);
    await bmcs.expectLogins();
    if (lab.kubernetes) await until(() => expectOnNodes(lab, domains));
    users.checked();
  }

  async function strike(fault) {
    log.fault(fault.kind, fault.title);
    log.active = active.add(fault).size;
    await fault.strike();
    await checkSafety();
  }

  async function heal(fault) {
    // No service is expected to start on a full disk.
    const host = lab.hosts.find(({ agent, gateway }) => [agent, gateway].includes(fault.part));
    const full = host && [...active].find(({ part }) => part === host.stateDisk);
    if (full && fault.kind.endsWith('killed')) await heal(full);
    log.step(`end of "${fault.title}"`);
    await fault.heal();
    active.delete(fault);
    log.active = active.size;
  }

  /** Mixes so many faults with operations, and ends all of them but `lasting`. */
  async function mix(count, lasting = undefined) {
    const healable = () => [...active].filter((fault) => fault !== lasting);
    for (const end = Math.min(total, log.faults + count); log.faults < end;) {
      const fault = pick(pick(kinds));
      if ([...active].some(({ part }) => part === fault.part)) continue;
      // The operation before the fault is under way when it strikes.
      if (below(3) > 0) users.step();
      await sleep(below(MAX_DWELL_MS));
      await strike(fault);
      if (below(3) > 0) {
        users.step();
        await sleep(below(MAX_DWELL_MS));
        await checkSafety();
      }
      const kept = below(MAX_FAULTS_AT_ONCE);
      while (healable().length > kept) await heal(pick(healable()));
    }
    while (healable().length > 0) await heal(pick(healable()));
  }

  const schedulerPauses = kinds.flat().filter(({ kind }) => kind === 'scheduler paused');

  /** A scheduler sleeps through a whole round, and wakes with requests that later ones have overtaken. */
  async function oversleep() {
    const pause = pick(schedulerPauses);
    await strike(pause);
    await mix(FAULTS_PER_ROUND, pause);
    await users.finished();
    await heal(pause);
  }

  /** A host falls silent, is retired while other faults go on, and then comes back. */
  async function loseHost() {
    const fault = pick(kinds.flat().filter(({ silences }) => silences));
    const name = pick(fault.silences.names);
    await strike(fault);
    await mix(FAULTS_WHILE_HOST_IS_LOST, fault);

    log.step(`retire ${name}`);
    retired.add(name);
    for (const domain of checker.known.values()) if (domain.host === name) dropped.add(domain.name);
    await insist(lab, 'host.retire', { name }, { retries: ({ code }) => code !== 'NotFound' });
    log.count('hosts retired');
    await mix(2, fault);
    await heal(fault);

    log.step(`uncordon ${name}`);
    await untilSafely(() => insist(lab, 'host.cordon', { name, cordoned: false }));
    retired.delete(name);
  }

  /** As the manual asks, users wait until the store is recovered. A scheduler may sleep through it all. */
  async function rollBackStore() {
    const age = 1 + below(Math.min(copies.length, 3));
    const pause = below(2) === 0 ? pick(schedulerPauses) : undefined;
    if (pause) await strike(pause);
    log.fault('NATS rolled back', `roll NATS back by ${age} rounds`);
    await rollBack(lab, copies.at(-age));
    await checkSafety();
    log.step('recover the store, and apply every fleet again');
    await recover(lab, work.manifests());
    if (pause) await heal(pause);
    copies.length = 0;
  }

  try {
    await insist(lab, 'fleet.apply', work.manifests()[0]);
    users.create();
    users.create();
    await checkAll();
    await sabotage?.({ domains: [...checker.known.values()], work });
    while (log.faults < total) {
      copies.push(copyStore(lab));
      const hasRoom = total - log.faults > FAULTS_WHILE_HOST_IS_LOST;
      const draw = below(8);
      if (draw === 0 && hasRoom) await loseHost();
      else if (draw === 1) await oversleep();
      else await mix(FAULTS_PER_ROUND);
      await checkAll();
      if (below(3) > 0) continue;
      await rollBackStore();
      await checkAll();
    }
    users.removeAll();
    await checkAll();
  } catch (error) {
    const steps = `Seed ${seed} failed after these steps:\n${log.steps()}`;
    throw new Error(`${steps}\n\n${error.message}`, { cause: error });
  }
  return log;
}
