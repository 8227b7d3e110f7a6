/** Reads libvirt's own files, with none of the product's code. */
import { closeSync, openSync, readdirSync, writeSync } from 'node:fs';
import { ifPresent, readText } from './host-files.fixture';

export const POOL = '/var/lib/libvirt/images/softmetal';

/** In the unused end of a qcow2 file's first cluster, which QEMU leaves alone. */
const TOKEN_OFFSET = 60 * 1024;
const TOKEN_LENGTH = 36;

const all = (xml, pattern) => [...xml.matchAll(pattern)].map(([, value]) => value);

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

function tokenOf(host, disk) {
  const token = readText(host, disk)?.slice(TOKEN_OFFSET, TOKEN_OFFSET + TOKEN_LENGTH);
  return token === undefined ? 'no disk' : token.replaceAll('\0', '');
}

export const libvirt = {
  readDomains(host) {
    const leases = documents(host, '/var/lib/libvirt/dnsmasq', '.softmetal').join('');
    return documents(host, '/etc/libvirt/qemu').map((xml) => {
      const [name] = all(xml, /<name>(.*?)</g);
      const macs = all(xml, /<mac address='(.*?)'/g);
      const leaseOf = (mac) => all(leases, new RegExp(`${mac},(.*?),`, 'g'));
      const ports = all(xml, /<softmetal:bmc [^>]*port="(\d+)"/g);
      const disks = all(xml, /<source file='(.*?)'/g);
      return {
        name,
        host: host.name,
        uuid: all(xml, /<uuid>(.*?)</g)[0],
        macs,
        ips: macs.flatMap(leaseOf),
        ports,
        redfishPort: ports[0],
        cpus: all(xml, /<vcpupin [^>]*cpuset='(.*?)'/g),
        disks,
        token: tokenOf(host, disks[0]),
        process: processOf(host, name),
      };
    });
  },

  canWriteTokens: () => true,
  /** A snapshot copies what a guest sees, and the token lies outside that. */
  snapshotsKeepTokens: false,

  writeToken(host, { disks: [disk] }, token) {
    const file = openSync(host.path(disk), 'r+');
    writeSync(file, token, TOKEN_OFFSET);
    closeSync(file);
  },

  /** The host has no disk, snapshot or network but those of these domains. */
  expectNothingLeftOver(host, domains) {
    const disks = domains.flatMap(({ disks }) => disks);
    const isTheirSnapshot = (file) =>
      file.includes('_snapshot-') &&
      disks.some((disk) => disk.startsWith(file.split('snapshot-')[0]));
    const files = readdirSync(host.path(POOL)).map((file) => `${POOL}/${file}`);
    expect(files.filter((file) => !isTheirSnapshot(file)).sort()).toEqual(disks.sort());
    const networks = documents(host, '/etc/libvirt/qemu/networks').join('');
    const fleets = domains.filter(({ macs }) => macs.length).map(({ name }) => name.split('-')[0]);
    expect(new Set(all(networks, /<name>default_(.*?)_net</g))).toEqual(new Set(fleets));
  },
};
