import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { cutOff } from '@softmetal/rig';
import { createAudit } from './audit.fixture';
import { createChecker } from './checker.fixture';
import { expectOnNodes, expectReady, untilCommandsHandled } from './convergence.fixture';
import { startLab, until } from './lab.fixture';
import { startPoller } from './poller.fixture';
import { createWorkload } from './workload.fixture';

const seed = Number(process.env.SOFTMETAL_FAULTS_SEED ?? 1);

let lab, work, checker, audit, poller;
const injected = new Map();
const count = (name, times = 1) => injected.set(name, (injected.get(name) ?? 0) + times);
const each = (parts, action) => Promise.all(parts.map((part) => part[action]()));

const commandsHandled = () => untilCommandsHandled(lab);

/** libvirt has what the model has, and the scheduler calls every fleet Ready. */
async function converged() {
  await commandsHandled();
  await until(async () => {
    checker.expectConverged(work.machines());
    await expectReady(lab, work);
  });
}

async function check() {
  await converged();
  const domains = checker.expectUnharmed(work.dropped);
  await audit.note(domains);
  await audit.expectPlacedEvents();
  await until(() => expectOnNodes(lab, domains));
  expect(poller?.problems() ?? []).toEqual([]);
  // Nothing restarts a service here, so one that gave up is a failure.
  expect(lab.services.filter(({ runs }) => !runs.at(-1).running).map(({ name }) => name)).toEqual(
    [],
  );
}

let broken;

/** A command is under way when the fault strikes, and another follows it. */
function fault(title, inject) {
  test(title, async () => {
    if (broken) throw new Error(`not tried, since "${broken}" failed`);
    broken = title;
    try {
      await work.step();
      await inject();
      await work.step();
      await check();
    } catch (error) {
      process.stderr.write(lab.logs(25));
      throw error;
    }
    broken = undefined;
  });
}

/** What goes on during an outage that a BMC must not notice. */
async function meanwhile(host = work.pick(lab.hosts)) {
  await Promise.all([work.growEverywhere(), poller.provePower(host)]);
}

const machinesOn = async (host) =>
  (await lab.ask('machines.list')).items.filter((machine) => machine.host === host.name);

/** The commands so far have been planned, and some of the work waits for this host. */
async function waitingFor(host) {
  await commandsHandled();
  await until(async () => {
    const phases = (await machinesOn(host)).map(({ phase }) => phase);
    expect(phases).toContainEqual(expect.stringMatching(/Placed|Unknown/));
  });
}

beforeAll(async () => {
  lab = await startLab();
  work = createWorkload(lab, seed);
  checker = createChecker(lab.hosts);
  audit = createAudit(lab);
  // The services start while NATS has no quorum, and must wait for one.
  const late = lab.nats.nodes.slice(1);
  await each(late, 'kill');
  const started = each(lab.services, 'start');
  await Promise.race([
    started,
    lab.schedulers[0].runs[0].waitForOutput(/cannot create the streams/),
  ]);
  await Promise.all([started, each(late, 'start')]);
  await lab.replicated();
  await until(async () => expect((await lab.ask('hosts.list')).items).toHaveLength(3));
  await lab.cli.apply(work.manifests()[0]);
  await work.create();
  await work.create();
  await check();
  await lab.cli.run('backup', join(lab.dir, 'backup'));
  poller = startPoller(lab);
});

afterAll(async () => {
  await poller?.stop();
  await lab?.stop();
});

test('a scheduler warns of a NATS cluster before 2.9.21, and of no other', () => {
  const isOld = /^2\.([0-8]\.|9\.(1?\d|20)$)/.test(lab.client.info.version);
  expect(lab.schedulers[0].output().includes('upgrade the cluster to 2.9.21')).toBe(isOld);
});

fault('one scheduler is killed, and the other goes on', async () => {
  const scheduler = work.pick(lab.schedulers);
  await scheduler.kill();
  count('scheduler killed');
  await meanwhile();
  await converged();
  await scheduler.start();
});

fault('both schedulers are killed', async () => {
  await each(lab.schedulers, 'kill');
  count('scheduler killed', 2);
  await meanwhile();
  await each(lab.schedulers, 'start');
});

fault('both schedulers are paused', async () => {
  await each(lab.schedulers, 'pause');
  count('scheduler paused', 2);
  await meanwhile();
  await each(lab.schedulers, 'resume');
});

fault(
  'a scheduler is paused, and wakes with a command that later ones have overtaken',
  async () => {
    await converged();
    const scheduler = work.pick(lab.schedulers);
    scheduler.pause();
    count('scheduler paused');
    // Schedulers take turns, so one of the first two goes to the paused one.
    await Promise.all([work.repeatThenGrow(), poller.provePower(work.pick(lab.hosts))]);
    await commandsHandled();
    await until(() => checker.expectConverged(work.machines()));
    checker.expectUnharmed(work.dropped);
    scheduler.resume();
    await converged();
  },
);

fault('a scheduler is frozen between plan and commit, and the other goes on', async () => {
  await converged();
  const [frozen, other] = lab.schedulers;
  // With the other's commit held too, the first is sure to have something to commit.
  const [stale, fresh] = [frozen, other].map(({ relay }) => relay.holdNextCommit());
  await work.growEverywhere();
  await until(() => expect(stale.held).toBeDefined());
  frozen.pause();
  count('scheduler frozen between plan and commit');
  fresh.release();
  await meanwhile();
  await until(() => checker.expectConverged(work.machines()));

  stale.release();
  await until(() => expect(stale.answer).toBeDefined());
  expect(stale.answer.error?.description).toMatch(/^wrong last sequence/);
  frozen.resume();
});

for (const [verb, strike, heal] of [
  ['killed', 'kill', 'start'],
  ['paused', 'pause', 'resume'],
]) {
  fault(`an agent is ${verb}`, async () => {
    const host = work.pick(lab.hosts);
    await host.agent[strike]();
    count(`agent ${verb}`);
    await meanwhile(host);
    await waitingFor(host);
    await host.agent[heal]();
  });

  fault(`a gateway is ${verb}`, async () => {
    const host = work.pick(lab.hosts);
    await poller.excuse(host, async () => {
      await host.gateway[strike]();
      count(`gateway ${verb}`);
      await work.growEverywhere();
      await commandsHandled();
      await host.gateway[heal]();
    });
    await poller.provePower(host);
  });

  fault(`the annotator is ${verb}`, async () => {
    await lab.annotator[strike]();
    count(`annotator ${verb}`);
    await work.growEverywhere();
    await converged();
    await lab.annotator[heal]();
  });
}

const leaderOf = (stream) =>
  until(async () => {
    const { leader } = (await lab.manager.streams.info(stream)).cluster;
    expect(leader).toBeDefined();
    return leader;
  });

for (const stream of ['SOFTMETAL_STATE', 'SOFTMETAL_COMMANDS']) {
  fault(`the NATS server that leads ${stream} is killed`, async () => {
    const leader = await leaderOf(stream);
    const node = lab.nats.nodes.find(({ name }) => name === leader);
    await node.kill();
    count('NATS leader killed');
    await meanwhile();
    await converged();
    expect(await leaderOf(stream)).not.toBe(leader);
    await node.start();
    await lab.replicated();
  });
}

fault('a host is cut off until it counts as silent', async () => {
  const host = work.pick(lab.hosts);
  const reconnect = await cutOff(host);
  count('host cut off');
  await meanwhile(host);
  await work.step();
  await until(async () => {
    const { items } = await lab.ask('hosts.list');
    expect(items.find(({ name }) => name === host.name).phase).toBe('Silent');
  });
  await Promise.all([work.create(), poller.provePower(host)]);
  await reconnect();
});

for (const signal of ['SIGTERM', 'SIGKILL']) {
  fault(`libvirtd is restarted, by ${signal}`, async () => {
    const host = work.pick(lab.hosts);
    await poller.excuse(host, async () => {
      host.libvirtd.kill(signal);
      await host.libvirtd.exited;
      count('libvirtd restarted');
      await work.growEverywhere();
      await waitingFor(host);
      await host.startLibvirtd();
    });
    await poller.provePower(host);
  });
}

fault("a pool's disk fills up after a machine has been placed on it", async () => {
  await converged();
  const host = work.pick(lab.hosts);
  // A host that is known to be full is given nothing.
  host.agent.pause();
  await work.growEverywhere();
  await waitingFor(host);
  await host.poolDisk.fill();
  count("pool's disk filled");
  host.agent.resume();

  await until(async () =>
    expect(await machinesOn(host)).toContainEqual(
      expect.objectContaining({ phase: 'Failed', message: expect.stringMatching(/No space left/) }),
    ),
  );
  await meanwhile(host);
  await host.poolDisk.free();
});

/** Stops all of NATS, empties its folders and starts it again. */
async function wipeStore() {
  // What a lost store had accepted and not yet carried out is lost with it.
  await check();
  await audit.beforeWipe();
  await each(lab.nats.nodes, 'kill');
  for (const { dir } of lab.nats.nodes) rmSync(dir, { recursive: true });
  count('store wiped, with all of NATS down');
  await Promise.all(lab.hosts.map((host) => poller.provePower(host)));
  await each(lab.nats.nodes, 'start');
  await lab.replicated();
}

/** The operator's steps, once the store is seen to be behind the hosts. */
async function recover() {
  await until(async () => {
    const { exitCode, stderr } = await lab.cli.attempt('get', 'fleets');
    expect({ exitCode, stderr }).toEqual({ exitCode: 1, stderr: expect.stringMatching(/recover/) });
  });
  await until(async () => expect((await lab.ask('hosts.list')).items).toHaveLength(3));
  const refused = await lab.cli.attempt(
    'apply',
    '-f',
    lab.cli.write('all.yaml', work.manifests()[0]),
  );
  expect(refused).toMatchObject({ failed: true, stderr: expect.stringMatching(/recover/) });
  checker.expectUnharmed(work.dropped);

  await lab.cli.run('recover');
  const wanted = work.manifests().map(({ metadata }) => metadata.name);
  // An old backup brings back the fleets that were deleted since.
  for (const { metadata } of (await lab.ask('fleets.list')).items)
    if (!wanted.includes(metadata.name)) await lab.cli.run('delete', 'fleet', metadata.name);
  await lab.cli.apply({ apiVersion: 'v1', kind: 'List', items: work.manifests() });
  await check();
}

fault('the store is wiped', async () => {
  await wipeStore();
  await recover();
});

fault('an old backup is restored', async () => {
  await wipeStore();
  await lab.cli.run('restore', join(lab.dir, 'backup'));
  count('old backup restored');
  await recover();
});

test('no password is in a stream, a file of NATS, a log, XML, a Node or the backup', async () => {
  const { leaks, withUsername } = await audit.scan();
  expect(leaks).toEqual([]);
  // The name is stored beside each sealed password, so the scan has read the right places.
  for (const place of [/^SOFTMETAL_STATE$/, /\.blk$/, /\.xml$/, /^the backup$/])
    expect(withUsername).toContainEqual(expect.stringMatching(place));

  const rows = [
    ...injected,
    ...Object.entries(work.counts).map(([kind, times]) => [`commands: ${kind}`, times]),
    ['machines checked', audit.machineCount()],
    ['power-ons and power-offs', poller.counts.power * 2],
    ['Redfish polls', poller.counts.redfish],
    ['IPMI polls', poller.counts.ipmi],
  ];
  const lines = rows.map(([name, times]) => `${String(times).padStart(5)}  ${name}\n`);
  process.stdout.write(`\nSeed ${seed}\n${lines.join('')}\n`);
});
