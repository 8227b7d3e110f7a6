import { Agent, get } from 'node:https';
import { until } from '../lab.fixture';
import { clients } from '../poller.fixture';
import { insist } from './requests.fixture';

/** Starting a client for each of so many requests would take most of the soak's time. */
const agent = new Agent({ keepAlive: true, timeout: 2000, rejectUnauthorized: false });

/** ipmitool is started for one check in so many. */
const IPMI_EVERY = 4;

const fleetOf = ({ name }) => name.split('-')[0];

/** The status of a Redfish GET, or why there is none. Without a login, it asks for the service root. */
const statusOf = (host, { redfishPort: port, uuid }, login) =>
  new Promise((resolve) => {
    const path = `/redfish/v1/${login ? `Systems/${uuid}` : ''}`;
    const auth = login && `${login.username}:${login.password}`;
    const signal = AbortSignal.timeout(30_000);
    const options = { host: host.address, port, path, auth, agent, signal, timeout: 0 };
    const request = get(options, (response) => resolve(response.resume().statusCode));
    // A kept connection may have been closed just now, or by a gateway that has since been killed.
    request.on('error', ({ message }) =>
      resolve(
        request.reusedSocket && !signal.aborted
          ? statusOf(host, { redfishPort: port, uuid }, login)
          : message,
      ),
    );
  });

/** Checks that BMCs answer, and that their passwords change only when a user asks. */
export function createBmcCheck(lab, checker) {
  /** By UUID, as of the last check without faults. */
  let logins = new Map();
  const rotating = new Set();
  /** Hosts whose BMCs have been down, and have not answered since. */
  const recovering = new Set();
  let turn = 0;

  const loginOf = (domain) => (rotating.has(fleetOf(domain)) ? undefined : logins.get(domain.uuid));
  const domainsOn = (host, dropped = new Set()) =>
    [...checker.known.values()].filter(
      (it) => checker.hostOf(it) === host && !dropped.has(it.name),
    );

  async function expectRedfish(host, domains) {
    const answers = [];
    for (const domain of domains)
      answers.push(`${domain.name} ${await statusOf(host, domain, loginOf(domain))}`);
    expect(answers).toEqual(domains.map(({ name }) => `${name} 200`));
  }

  /** Asks one of the BMCs, with a client that runs inside the host. */
  async function expectFromInside(protocol, host, domains) {
    const candidates = domains.filter(loginOf);
    const domain = candidates[turn % candidates.length];
    if (!domain) return;
    expect(await clients(host, domain, loginOf(domain))[protocol].status()).toMatch(/^(on|off)$/);
  }

  return {
    /** The names of the fleets whose passwords a user has rotated since the last check without faults. */
    rotating,

    /** Asks every BMC, but none on a host whose BMCs are `down`, and one on a host that is `cutOff`. */
    async expectAnswers({ down, cutOff, dropped }) {
      const withIpmi = lab.hosts[++turn % IPMI_EVERY === 0 ? turn % lab.hosts.length : -1];
      const ask = async (host) => {
        if (down.includes(host)) return recovering.add(host);
        const domains = domainsOn(host, dropped);
        const answered = cutOff.includes(host)
          ? expectFromInside('redfish', host, domains)
          : expectRedfish(host, domains);
        if (recovering.has(host)) return answered.then(() => recovering.delete(host), String);
        await answered;
        if (host === withIpmi) await expectFromInside('ipmi', host, domains);
      };
      await Promise.all(lab.hosts.map(ask));
    },

    /** Every BMC takes the password that the scheduler gives, as soon as its fleet is Ready. */
    async expectLogins() {
      const [domains, before] = [[...checker.known.values()], logins];
      const loginFor = ({ name, uuid }) =>
        insist(lab, 'machine.credentials', { name: uuid }).catch(async (cause) => {
          // The list tells a machine that has gone from an answer that was out of date.
          const { items } = await insist(lab, 'machines.list', { names: [name] });
          const listed = items.map((each) => `${each.uuid} ${each.phase}`).join() || 'nothing';
          throw new Error(`${name}: ${cause.message}; the scheduler now lists ${listed}`, {
            cause,
          });
        });
      logins = new Map(await Promise.all(domains.map(async (it) => [it.uuid, await loginFor(it)])));
      for (const { name, uuid } of domains.filter(({ uuid }) => before.has(uuid))) {
        const isNew = before.get(uuid).password !== logins.get(uuid).password;
        expect({ name, isNew }).toEqual({ name, isNew: rotating.has(fleetOf({ name })) });
      }
      rotating.clear();
      const ask = async (host) => {
        const expectAll = () => expectRedfish(host, domainsOn(host));
        await (recovering.delete(host) ? until(expectAll) : expectAll());
        await expectFromInside('ipmi', host, domainsOn(host));
      };
      await Promise.all(lab.hosts.map(ask));
    },
  };
}
