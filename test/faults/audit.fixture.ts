import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from './lab.fixture';
import { LOGIN } from './workload.fixture';

function* filesUnder(folder) {
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    try {
      if (entry.isFile()) yield [path, readFileSync(path, 'latin1')];
    } catch (error) {
      // Its owner is still running, and has replaced it.
      if (error.code !== 'ENOENT') throw error;
    }
  }
}

/** Collects every machine's password, every event, and every text that must hold no password. */
export function createAudit(lab) {
  const passwords = new Map();
  const events = [];
  const texts = [];
  let nextEvent = 1;

  async function readEvents() {
    for await (const message of lab.messages('SOFTMETAL_EVENTS', nextEvent)) {
      events.push(message.json());
      nextEvent = message.seq + 1;
    }
  }
  const ofType = (name) => events.filter(({ type }) => type.startsWith(`dev.softmetal.${name}`));

  async function collectStore() {
    await until(readEvents);
    for (const stream of await until(lab.streams)) {
      await until(async () => {
        for await (const message of lab.messages(stream)) texts.push([stream, message.string()]);
      });
    }
    texts.push(...filesUnder(lab.nats.dir));
  }

  return {
    machineCount: () => passwords.size,

    async note(domains) {
      for (const { name, uuid } of domains.filter(({ uuid }) => !passwords.has(uuid)))
        passwords.set(uuid, (await until(() => lab.ask('machine.credentials', { name }))).password);
    },

    /** Machines that came and went between two checks are known by their other events. */
    async expectPlacedEvents() {
      await until(async () => {
        await readEvents();
        const uuidsOf = (name) => ofType(name).map(({ data }) => data.uuid);
        const placed = new Set(uuidsOf('machine.placed'));
        const machines = [...passwords.keys(), ...uuidsOf('machine.')];
        expect(machines.filter((uuid) => !placed.has(uuid))).toEqual([]);
      });
      expect(ofType('command.rejected')).toEqual([]);
    },

    async beforeWipe() {
      await collectStore();
      nextEvent = 1;
    },

    /** Returns where a password was found, and how many texts were searched. */
    async scan() {
      await collectStore();
      for (const part of [...lab.services, ...lab.nats.nodes])
        texts.push([`the log of ${part.name}`, part.output()]);
      for (const host of lab.hosts) {
        texts.push([`the log of libvirtd on ${host.name}`, host.libvirtd.output()]);
        for (const folder of ['/etc/libvirt', '/run/libvirt', '/var/log/libvirt'])
          texts.push(...filesUnder(host.path(folder)));
        texts.push(...filesUnder(host.path(host.stateDir)));
      }
      texts.push(['the backup', readFileSync(join(lab.dir, 'backup'), 'latin1')]);
      texts.push(['Nodes', JSON.stringify(await lab.kubernetes.request('GET', '/api/v1/nodes'))]);

      const secrets = [LOGIN.password, ...passwords.values()].flatMap((password) => [
        password,
        btoa(password).replace(/=+$/, ''),
      ]);
      const holding = (words) =>
        texts.filter(([, text]) => words.some((word) => text.includes(word))).map(([name]) => name);
      return { leaks: holding(secrets), withUsername: holding([LOGIN.username]) };
    },
  };
}
