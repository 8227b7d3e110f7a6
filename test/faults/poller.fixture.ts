import { setTimeout as sleep } from 'node:timers/promises';
import { confirmedGivenTwice, isProbe, readDomains } from './checker.fixture';
import { until } from './lab.fixture';
import { LOGIN } from './workload.fixture';

const POLL_INTERVAL_MS = 500;

/** curl and ipmitool, run inside the host so that they reach it while it is cut off. */
export function clients(host, { ports: [port], redfishPort, uuid }, login = LOGIN) {
  async function curl(path, ...args) {
    const url = `https://${host.address}:${redfishPort}/redfish/v1/Systems/${uuid}${path}`;
    const options = ['-sSk', '--fail-with-body', '--max-time', '60', '--config', '-'];
    const input = `user = "${login.username}:${login.password}"`;
    return (await host.run('curl', [...options, ...args, url], { input })).stdout;
  }
  async function ipmitool(action) {
    const bmc = ['-H', host.address, '-p', port, '-U', login.username, '-E'];
    const args = ['-I', 'lanplus', '-C', '17', '-N', '10', ...bmc, 'power', action];
    return (await host.run('ipmitool', args, { env: { IPMI_PASSWORD: login.password } })).stdout;
  }
  const reset = (ResetType) =>
    curl('/Actions/ComputerSystem.Reset', '--json', JSON.stringify({ ResetType }));
  return {
    redfish: {
      status: async () => JSON.parse(await curl('')).PowerState.toLowerCase(),
      on: () => reset('On'),
      off: () => reset('ForceOff'),
    },
    ipmi: {
      status: async () => (await ipmitool('status')).split(' ').at(-1),
      on: () => ipmitool('on'),
      off: () => ipmitool('off'),
    },
  };
}

/** Uses the BMCs from start to end, and looks for what is given twice between the checks too. */
export function startPoller({ hosts }) {
  const find = (host, test) => readDomains([host]).find(({ name }) => test(name));
  const steady = new Map(
    hosts.map((host) => [
      host,
      clients(
        host,
        find(host, (name) => name.includes('-steady-')),
      ),
    ]),
  );
  const counts = { redfish: 0, ipmi: 0, power: 0 };
  const problems = [];
  const excused = new Set();
  let polling = true;
  let current;

  async function poll(host) {
    for (const [protocol, client] of Object.entries(steady.get(host))) {
      expect({ protocol, power: await client.status() }).toEqual({ protocol, power: 'on' });
      counts[protocol]++;
    }
  }

  async function run() {
    for (let turn = 0; polling; turn++) {
      const host = hosts[turn % hosts.length];
      if (!excused.has(host))
        await (current = poll(host).catch(({ message }) => problems.push(message)));
      problems.push(...confirmedGivenTwice(hosts));
      await sleep(POLL_INTERVAL_MS);
    }
  }
  const running = run();

  return {
    counts,
    /** Empties the list. */
    problems: () => problems.splice(0),

    /** Powers the host's probe on by one protocol and off by the other, each at the first try. */
    async provePower(host) {
      const { redfish, ipmi } = clients(host, find(host, isProbe));
      const [first, second] = counts.power++ % 2 ? [redfish, ipmi] : [ipmi, redfish];
      await first.on();
      await until(async () => expect(await second.status()).toBe('on'));
      expect(find(host, isProbe).process).toBeDefined();
      await second.off();
      await until(async () => expect(await first.status()).toBe('off'));
      expect(find(host, isProbe).process).toBeUndefined();
    },

    /** For faults of the gateway and of libvirtd, which a BMC needs. It must come back. */
    async excuse(host, fault) {
      excused.add(host);
      await current;
      await fault();
      await until(() => poll(host));
      excused.delete(host);
    },

    stop() {
      polling = false;
      return running;
    },
  };
}
