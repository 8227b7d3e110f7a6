/** Reads libvirt's own files, with none of the product's code. */
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { POOL } from './lab.fixture';

/** In the unused end of a qcow2 file's first cluster, which QEMU leaves alone. */
const TOKEN_OFFSET = 60 * 1024;

const all = (xml, pattern) => [...xml.matchAll(pattern)].map(([, value]) => value);

/** Undefined for what is not there, or has just gone. */
function ifPresent(read) {
  try {
    return read();
  } catch (error) {
    if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
  }
}

const readText = (host, path) => ifPresent(() => readFileSync(host.path(path), 'latin1'));

const documents = (host, folder, ending = '.xml') =>
  (ifPresent(() => readdirSync(host.path(folder))) ?? [])
    .filter((name) => name.endsWith(ending))
    .flatMap((name) => readText(host, `${folder}/${name}`) ?? []);

/** QEMU's process ID and start time, which no restart keeps. */
function processOf(host, name) {
  const pid = readText(host, `/run/libvirt/qemu/${name}.pid`)?.trim();
  const stat = pid && readText(host, `/proc/${pid}/stat`);
  return stat ? `${pid} since ${stat.split(') ').at(-1).split(' ')[19]}` : undefined;
}

export function readDomains(hosts) {
  return hosts.flatMap((host) => {
    const leases = documents(host, '/var/lib/libvirt/dnsmasq', '.softmetal').join('');
    return documents(host, '/etc/libvirt/qemu').map((xml) => {
      const [name] = all(xml, /<name>(.*?)</g);
      const macs = all(xml, /<mac address='(.*?)'/g);
      const leaseOf = (mac) => all(leases, new RegExp(`${mac},(.*?),`, 'g'));
      return {
        name,
        host: host.name,
        uuid: all(xml, /<uuid>(.*?)</g)[0],
        macs,
        ips: macs.flatMap(leaseOf),
        ports: all(xml, /<softmetal:bmc [^>]*port="(\d+)"/g),
        cpus: all(xml, /<vcpupin [^>]*cpuset='(.*?)'/g),
        disks: all(xml, /<source file='(.*?)'/g),
        process: processOf(host, name),
      };
    });
  });
}

export function givenTwice(domains) {
  const owners = new Map();
  for (const { name, host, uuid, macs, ips, ports, cpus, disks } of domains) {
    const claims = [
      ...[`name ${name}`, `UUID ${uuid}`],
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

export const isProbe = (name) => name.includes('-probe-');

export function createChecker(hosts) {
  /** By name: each machine as it was first found, with the token then written to its disk. */
  const known = new Map();
  const diskOf = ({ host, disks }) => hosts.find(({ name }) => name === host).path(disks[0]);

  function mark(domain) {
    const token = randomUUID();
    const file = openSync(diskOf(domain), 'r+');
    writeSync(file, token, TOKEN_OFFSET);
    closeSync(file);
    known.set(domain.name, { ...domain, token });
  }

  return {
    /** Exactly these machines exist, and no disk or network but theirs. */
    expectConverged(names) {
      const domains = readDomains(hosts);
      expect(domains.map(({ name }) => name).sort()).toEqual([...names].sort());
      const running = domains.filter(({ name, process }) => process && !isProbe(name));
      expect(running.map(({ name }) => name).sort()).toEqual(
        names.filter((name) => /-(steady|run)-/.test(name)).sort(),
      );
      for (const host of hosts) {
        const here = domains.filter((domain) => domain.host === host.name);
        const files = readdirSync(host.path(POOL)).map((file) => `${POOL}/${file}`);
        expect(files.sort()).toEqual(here.flatMap(({ disks }) => disks).sort());
        const networks = documents(host, '/etc/libvirt/qemu/networks').join('');
        const fleets = here.filter(({ macs }) => macs.length).map(({ name }) => name.split('-')[0]);
        expect(new Set(all(networks, /<name>default_(.*?)_net</g))).toEqual(new Set(fleets));
      }
    },

    /** Each machine but the `dropped` is as at the last check. Empties that set, and returns the domains. */
    expectUnharmed(dropped) {
      const domains = readDomains(hosts);
      expect(givenTwice(domains)).toEqual([]);
      for (const name of dropped) known.delete(name);
      dropped.clear();
      for (const [name, before] of known) {
        const now = domains.find((domain) => domain.name === name);
        const disk = now && ifPresent(() => readFileSync(diskOf(now), 'latin1'));
        const token = disk?.slice(TOKEN_OFFSET, TOKEN_OFFSET + before.token.length);
        expect({ ...now, token, ...(isProbe(name) && { process: undefined }) }).toEqual(before);
      }
      for (const domain of domains.filter(({ name }) => !known.has(name))) {
        // A pattern that matched nothing would make the checks above pass.
        expect(domain).toMatchObject({ ports: [expect.any(String)], disks: [expect.any(String)] });
        expect(domain.ips).toHaveLength(domain.name.startsWith('base-') ? 0 : 1);
        mark(domain);
      }
      return domains;
    },
  };
}
