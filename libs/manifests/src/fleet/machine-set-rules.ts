/** The rules that span the fields of a machine set. */
import {
  type Disk,
  isIgnition,
  mebibytes,
  MiB,
  parseQuantity,
  servesDhcp,
  subnetOf,
} from '@softmetal/contracts';
import { duplicateNames, duplicates, type Issue, type Path } from '../problem';
import type { Draft, DraftNetwork, DraftSet } from './draft';
import { checkLabels } from './label-rules';

const MIN_MEMORY_MIB = 64;
const MAX_MACHINES = [
  ['replicas', 100_000],
  ['perHost', 1000],
] as const;

/** libvirt names files after a domain, with suffixes, and a file's name holds 255 bytes. */
const MAX_NAME_LENGTH = 200;
const ROOM_FOR_HOST = '-'.length + 63;
const ROOM_FOR_INDEX = '-99999'.length;

export function* checkMachineSets({ metadata, networks, machineSets }: Draft): Generator<Issue> {
  yield* duplicateNames(machineSets, ['spec', 'machineSets'], 'set');
  yield* duplicates(
    machineSets.map(({ machineName }, index) => [
      machineName,
      ['spec', 'machineSets', index, 'machineName'],
    ]),
    'machine',
    'give each its own name',
  );
  for (const [field, limit] of MAX_MACHINES) {
    const total = machineSets.reduce((sum, set) => sum + (set[field] ?? 0), 0);
    const message = `the sets' ${field} add up to ${total}, and ${limit} is the limit`;
    if (total > limit) yield { path: ['spec', 'machineSets'], message };
  }
  for (const [index, set] of machineSets.entries()) {
    const at = ['spec', 'machineSets', index];
    if ('replicas' in set && 'perHost' in set) {
      const message =
        'cannot go with replicas; keep replicas for a total, or perHost for each host';
      yield { path: [...at, 'perHost'], message };
    }
    if ('spreadBy' in set && 'perHost' in set) {
      yield {
        path: [...at, 'spreadBy'],
        message: 'has no effect with perHost; remove one of them',
      };
    }
    yield* checkOwnName(set, at);
    yield* checkNameLength(metadata, set, at);
    yield* checkMemory(set, [...at, 'memory']);
    yield* checkInterfaces(set, networks, at);
    yield* checkBoot(set, networks, at);
    yield* checkFirstBoot(set, at);
    yield* checkLabels(set.labels, [...at, 'labels']);
  }
}

function* checkOwnName(set: DraftSet, at: Path): Generator<Issue> {
  if (!('machineName' in set) || !('perHost' in set || (set.replicas ?? 1) > 1)) return;
  const message = 'names one machine; remove it, or give the set one replica';
  yield { path: [...at, 'machineName'], message };
}

function* checkNameLength(fleet: Draft['metadata'], set: DraftSet, at: Path): Generator<Issue> {
  if (set.machineName !== undefined) {
    const room = MAX_NAME_LENGTH - `${fleet.namespace ?? ''}_`.length;
    const message = `is too long; give a name of ${room} characters at most`;
    if (set.machineName.length > room) yield { path: [...at, 'machineName'], message };
    return;
  }
  const fixed = [fleet.namespace, fleet.name, set.name].join('-').length;
  const length = fixed + ROOM_FOR_INDEX + ('perHost' in set ? ROOM_FOR_HOST : 0);
  if (length <= MAX_NAME_LENGTH) return;
  yield {
    path: [...at, 'name'],
    message: `its machines' names could reach ${length} characters, and ${MAX_NAME_LENGTH} is the limit; shorten the fleet's name or the set's`,
  };
}

function* checkMemory({ memory, hugepages }: DraftSet, path: Path): Generator<Issue> {
  if (memory === undefined) return;
  const bytes = parseQuantity(memory) ?? 0;
  if (bytes < MIN_MEMORY_MIB * MiB) {
    yield { path, message: `${memory} is too little to boot; give at least ${MIN_MEMORY_MIB}Mi` };
  } else if (hugepages && mebibytes(memory) % mebibytes(hugepages) !== 0) {
    const message = `${memory} is not a whole number of hugepages; give a multiple of ${hugepages}`;
    yield { path, message };
  }
}

const listed = (items: { name?: string }[]) => items.map(({ name }) => name).join(', ') || 'none';

/** Whether no item has this name, and none could once its own name is corrected. */
const lacks = (items: { name?: string }[], wanted: string) =>
  items.every(({ name }) => name !== undefined && name !== wanted);

function* checkInterfaces(set: DraftSet, networks: DraftNetwork[], at: Path): Generator<Issue> {
  yield* duplicateNames(set.interfaces, [...at, 'interfaces'], 'interface');
  for (const [index, { network }] of set.interfaces.entries()) {
    if (network === undefined || !lacks(networks, network)) continue;
    yield {
      path: [...at, 'interfaces', index, 'network'],
      message: `network "${network}" is not declared; add it to spec.networks, which has: ${listed(networks)}`,
    };
  }
}

function* checkBoot(set: DraftSet, networks: DraftNetwork[], at: Path): Generator<Issue> {
  const { boot = [], bootInterface, interfaces } = set;
  const devices = boot.map((device, index) => [device, [...at, 'boot', index]] as const);
  yield* duplicates(devices, 'device', 'list each once');

  if (bootInterface !== undefined && lacks(interfaces, bootInterface)) {
    yield {
      path: [...at, 'bootInterface'],
      message: `the set has no interface "${bootInterface}"; name one of its own: ${listed(interfaces)}`,
    };
  }

  if (set.selfTest !== 'dhcp') return;
  const nic = interfaces.find(({ name }) => bootInterface === undefined || name === bootInterface);
  const network = networks.find(({ name }) => name === nic?.network);
  const obstacle = interfaces.length === 0 ? 'the set has no interface' : dhcpObstacle(network);
  if (obstacle === undefined) return;
  yield {
    path: [...at, 'selfTest'],
    message: `dhcp waits for the boot interface to ask our DHCP server for an IPv4 address, but ${obstacle}; use selfTest: power`,
  };
}

function dhcpObstacle({ name, mode, dhcp, subnet, libvirtName }: DraftNetwork = {}):
  string | undefined {
  if (name === undefined || mode === undefined) return undefined;
  if (libvirtName !== undefined) return `network "${name}" may be somebody else's`;
  if (!servesDhcp({ mode, dhcp })) return `we serve no DHCP on network "${name}"`;
  return subnet && subnetOf(subnet).family === 6 ? `network "${name}" is IPv6` : undefined;
}

/** First-boot data is stored in the placement of each host, which has to fit in one message. */
const MAX_FIRST_BOOT_KIB = 256;

function* checkFirstBoot(set: DraftSet, at: Path): Generator<Issue> {
  const { secureBoot, firmware, ignition, cloudInit, disks = [] } = set;
  if (secureBoot && firmware === 'bios') {
    yield { path: [...at, 'secureBoot'], message: 'needs firmware: uefi' };
  }
  if (ignition !== undefined && !isIgnition(ignition)) {
    const message = 'must be JSON with ignition.version, as butane prints it';
    yield { path: [...at, 'ignition'], message };
  }
  if ('ignition' in set && 'ignitionVolume' in set) {
    yield { path: [...at, 'ignitionVolume'], message: 'cannot go with ignition; remove one' };
  }
  for (const [field, value] of Object.entries({ ignition, cloudInit })) {
    if (Buffer.byteLength(JSON.stringify(value ?? '')) <= MAX_FIRST_BOOT_KIB * 1024) continue;
    const message = `is over ${MAX_FIRST_BOOT_KIB} KiB; serve the bulk over HTTP, and name its URL here`;
    yield { path: [...at, field], message };
  }
  for (const [index, disk] of disks.entries()) {
    yield* checkImage(disk, [...at, 'disks', index]);
    yield* checkIdentity(disk, disks.slice(0, index), [...at, 'disks', index]);
  }
}

/** Refuses what the guest would not see, and what would make a root device hint match two disks. */
function* checkIdentity(disk: Partial<Disk>, earlier: Partial<Disk>[], at: Path): Generator<Issue> {
  const { bus, wwn, rotational } = disk;
  if (wwn !== undefined && bus !== undefined && bus !== 'scsi') {
    yield { path: [...at, 'wwn'], message: `a ${bus} disk has no WWN; set bus: scsi` };
  }
  if ((bus === 'virtio' && rotational === false) || (bus === 'nvme' && rotational)) {
    const message = `a guest sees every ${bus} disk as ${rotational ? 'an SSD' : 'rotational'}; set bus: scsi or sata`;
    yield { path: [...at, 'rotational'], message };
  }
  for (const field of ['serial', 'wwn'] as const) {
    const twin = earlier.findIndex((other) => other[field] === disk[field]);
    if (disk[field] === undefined || twin < 0) continue;
    yield {
      path: [...at, field],
      message: `disk ${twin} has the same one; give each disk its own`,
    };
  }
}

function* checkImage({ size, image, sparse }: Partial<Disk>, disk: Path): Generator<Issue> {
  if (!image && size === undefined) {
    yield {
      path: [...disk, 'size'],
      message: 'is required without an image; give one such as 20Gi',
    };
  }
  if (!image) return;
  const at = (field?: string): Path => [...disk, 'image', ...(field ? [field] : [])];
  if (sparse === false) {
    yield {
      path: [...disk, 'sparse'],
      message: 'a clone of an image is always sparse; remove one',
    };
  }
  if (('url' in image || 'sha256' in image) === 'volume' in image) {
    yield { path: at(), message: 'give either url and sha256, or volume' };
  } else if (!('volume' in image)) {
    if ('pool' in image) yield { path: at('pool'), message: 'goes with volume, not with url' };
    if (!('url' in image)) yield { path: at('url'), message: 'is required with sha256' };
    if (!('sha256' in image)) {
      yield { path: at('sha256'), message: 'is required with url; sha256sum prints it' };
    }
  }
  if (image.url === undefined) return;
  const url = URL.parse(image.url);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    yield {
      path: at('url'),
      message: 'must be an http or https URL; for a local file, use volume',
    };
  } else if (url.username || url.password) {
    yield { path: at('url'), message: 'must not hold a login, which every host would store' };
  }
}
