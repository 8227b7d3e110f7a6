/** Checks the invariants against what the hosts' hypervisors have stored. */
import { randomUUID } from 'node:crypto';

export const readDomains = (hosts) => hosts.flatMap((host) => host.hypervisor.readDomains(host));

/** The name of a machine on a `retired` host is free, though the machine may still be there. */
export function givenTwice(domains, retired = new Set()) {
  const owners = new Map();
  for (const { name, host, uuid, macs, ips, ports, cpus, disks } of domains) {
    const claims = [
      ...(retired.has(host) ? [] : [`name ${name}`]),
      `UUID ${uuid}`,
      ...macs.map((mac) => `MAC ${mac}`),
      ...ips.map((ip) => `IP ${ip}`),
      ...ports.map((port) => `BMC port ${port} of ${host}`),
      ...cpus.map((cpu) => `CPU ${cpu} of ${host}`),
      ...disks.map((disk) => `disk ${disk} of ${host}`),
    ];
    for (const claim of claims) owners.set(claim, [...(owners.get(claim) ?? []), uuid]);
  }
  return [...owners]
    .filter(([, uuids]) => uuids.length > 1)
    .map(([claim, uuids]) => `${claim} belongs to ${uuids.join(' and ')}`);
}

/** Hosts are not read at one instant, so while they work, only what a second look confirms counts. */
export function confirmedGivenTwice(hosts, retired) {
  const suspected = givenTwice(readDomains(hosts), retired);
  if (suspected.length === 0) return [];
  return givenTwice(readDomains(hosts), retired).filter((it) => suspected.includes(it));
}

export const isProbe = (name) => name.includes('-probe-');
export const startsOn = (name) => /-(steady|run)-/.test(name);

export function createChecker(hosts) {
  /** By name: each machine as it was at the last check, with the token that was written to its disk. */
  const known = new Map();
  /** By name: the fields that a user has asked to change since the last check. */
  const changing = new Map();
  const hostOf = (domain) => hosts.find(({ names }) => names.includes(domain.host));

  /** Each machine but the `dropped` is as at the last check. This holds at any moment. */
  function expectIntact(dropped) {
    const domains = readDomains(hosts);
    for (const [name, before] of known) {
      if (dropped.has(name)) continue;
      const now = domains.find((domain) => domain.name === name);
      const fields = [...(changing.get(name) ?? []), ...(isProbe(name) ? ['process'] : [])];
      const ignored = Object.fromEntries(fields.map((field) => [field, undefined]));
      expect({ ...now, ...ignored }).toEqual({ ...before, ...ignored });
    }
    return domains;
  }

  /** Writes a token to each known disk that has none, on the hosts where that is possible now. */
  function writeTokens(dropped) {
    for (const [name, domain] of known) {
      const host = hostOf(domain);
      if (domain.token !== '' || dropped.has(name) || changing.has(name)) continue;
      if (!host.hypervisor.canWriteTokens(host)) continue;
      domain.token = randomUUID();
      host.hypervisor.writeToken(host, domain, domain.token);
    }
  }

  return {
    ...{ known, hostOf, expectIntact, writeTokens },

    /** Lets these fields of a machine change until the next `expectUnharmed`. */
    allow(name, ...fields) {
      changing.set(name, new Set([...(changing.get(name) ?? []), ...fields]));
    },

    /** Exactly these machines exist, and no disk or network but theirs. `isOn` may answer undefined. */
    expectConverged(names, isOn = ({ name }) => (isProbe(name) ? undefined : startsOn(name))) {
      const domains = readDomains(hosts);
      expect(domains.map(({ name }) => name).sort()).toEqual([...names].sort());
      const hasWrongPower = (domain) => isOn(domain) === (domain.process === undefined);
      expect({ wrongPower: domains.filter(hasWrongPower) }).toEqual({ wrongPower: [] });
      for (const host of hosts) {
        const here = domains.filter((domain) => hostOf(domain) === host);
        host.hypervisor.expectNothingLeftOver(host, here);
      }
    },

    /** The check for when no work is under way. Empties `dropped`, and returns the domains. */
    expectUnharmed(dropped) {
      const domains = expectIntact(dropped);
      expect(givenTwice(domains)).toEqual([]);
      for (const each of [known, changing, dropped]) each.clear();
      for (const domain of domains) {
        // A pattern that matched nothing would make the checks above pass.
        expect(domain).toMatchObject({ ports: [expect.any(String)], disks: [expect.any(String)] });
        expect(domain.token).toMatch(/^([\da-f-]{36})?$/);
        expect(domain.ips).toHaveLength(domain.name.startsWith('base-') ? 0 : 1);
        known.set(domain.name, domain);
      }
      writeTokens(dropped);
      return domains;
    },
  };
}
