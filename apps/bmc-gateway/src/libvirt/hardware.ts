/** What a definition says of a machine. It may be anyone's domain. */
import { isNvme, readDomain, readMachineMark, type XmlElement } from '@softmetal/libvirt';
import {
  BIOS_ATTRIBUTES,
  type BiosAttributes,
  type Machine,
  type MachineDisk,
  type MachineNic,
} from '../bmc';
import { nicBootName, STORED_DEFAULTS, switchOf } from '../bmc/bios';
import { FIRST_VERSION } from '../bmc/updater';
import { bootDevicesOf, bootingNics } from './boot-order';

export const VIRTUALIZATION_FEATURES = ['vmx', 'svm'];

/** How Debian, Fedora and SUSE name the templates of UEFI variables that have keys enrolled. */
const TEMPLATE_WITH_KEYS = /(\bms\b|secboot|snakeoil|suse-)[^/]*$/;

export function readMachine(domain: XmlElement): Machine {
  const { uuid, name, vcpus, memoryMiB } = readDomain(domain);
  const devices = domain.child('devices');
  const mark = readMachineMark(domain);
  return {
    uuid,
    name,
    plainName: mark?.name,
    ...identityOf(domain),
    bios: biosOf(domain),
    canSecureBoot: isQ35(domain),
    canChangeThreads: canChangeThreads(domain),
    vcpus,
    topology: topologyOf(domain),
    memoryMiB,
    disks: devices?.children('disk').flatMap((disk) => readDisk(domain, disk)) ?? [],
    nics: devices?.children('interface').flatMap(readNic) ?? [],
    bootDevices: bootDevicesOf(domain),
    commissioned: mark?.commissioned ?? true,
  };
}

const isQ35 = (domain: XmlElement): boolean =>
  domain.child('os')?.child('type')?.attribute('machine')?.includes('q35') ?? false;

export const named = (elements: XmlElement[] | undefined, name: string): XmlElement | undefined =>
  elements?.find((element) => element.attribute('name') === name);

/** The defaults are QEMU's own, except the serial number and BIOS version, which each start adds. */
export function identityOf(
  domain: XmlElement,
): Pick<Machine, 'serial' | 'manufacturer' | 'product' | 'biosVersion'> {
  const shown = domain.child('os')?.child('smbios')?.attribute('mode') === 'sysinfo';
  const sysinfo = domain.children('sysinfo').find((info) => info.attribute('type') === 'smbios');
  const entriesOf = (table: string) => (shown ? sysinfo?.child(table)?.children('entry') : []);
  const entries = entriesOf('system');
  const chipset = isQ35(domain) ? 'Q35 + ICH9, 2009' : 'i440FX + PIIX, 1996';
  return {
    serial: named(entries, 'serial')?.text ?? domain.child('uuid')?.text ?? '',
    manufacturer: named(entries, 'manufacturer')?.text ?? 'QEMU',
    product: named(entries, 'product')?.text ?? `Standard PC (${chipset})`,
    biosVersion: named(entriesOf('bios'), 'version')?.text ?? FIRST_VERSION,
  };
}

export function biosOf(domain: XmlElement): BiosAttributes {
  const uefi = readDomain(domain).firmware === 'uefi';
  const features = domain.child('cpu')?.children('feature');
  const hidden = VIRTUALIZATION_FEATURES.map((name) => named(features, name)?.attribute('policy'));
  const booting = bootingNics(domain);
  const nics = (domain.child('devices')?.children('interface') ?? [])
    .map((_, index) => [nicBootName(index), booting[index] ? 'NetworkBoot' : 'Disabled'] as const)
    .filter(([name]) => name in BIOS_ATTRIBUTES);
  return {
    BootMode: uefi ? 'Uefi' : 'Legacy',
    SecureBoot: switchOf(uefi && hasEnrolledKeys(domain)),
    BootMenu: switchOf(domain.child('os')?.child('bootmenu')?.attribute('enable') === 'yes'),
    ProcVirtualization: switchOf(!hidden.includes('disable')),
    LogicalProc: switchOf(topologyOf(domain).threads > 1),
    SerialNumber: identityOf(domain).serial,
    ...Object.fromEntries(nics),
    ...STORED_DEFAULTS,
  };
}

function hasEnrolledKeys(domain: XmlElement): boolean {
  const os = domain.child('os');
  const features = os?.child('firmware')?.children('feature');
  const keys = named(features, 'enrolled-keys')?.attribute('enabled');
  if (keys) return keys === 'yes';
  const secure =
    named(features, 'secure-boot')?.attribute('enabled') ??
    os?.child('loader')?.attribute('secure');
  if (secure === 'no') return false;
  // Left to choose, libvirt takes the build with keys, which distributions list first.
  if (os?.attribute('firmware') === 'efi') return isQ35(domain);
  const template = os?.child('nvram')?.attribute('template');
  return secure === 'yes' && (template === undefined || TEMPLATE_WITH_KEYS.test(template));
}

/** Apart from pins, the overlay rewrites nothing that names vCPUs by their numbers. */
function canChangeThreads(domain: XmlElement): boolean {
  const [cpu, tuning] = [domain.child('cpu'), domain.child('cputune')?.children() ?? []];
  const hasDies = ['dies', 'clusters'].some(
    (name) => Number(cpu?.child('topology')?.attribute(name)) > 1,
  );
  const isNumbered =
    cpu?.child('numa') ??
    domain.child('vcpu')?.attribute('current') ??
    tuning.find((each) => each.attribute('vcpus'));
  return !hasDies && !isNumbered;
}

export function topologyOf(domain: XmlElement): Machine['topology'] {
  const vcpus = Number(domain.child('vcpu')?.text ?? 1);
  const topology = domain.child('cpu')?.child('topology');
  if (!topology) return { sockets: vcpus, cores: 1, threads: 1 };
  const [sockets, threads] = [topology.attribute('sockets'), topology.attribute('threads')];
  const each = { sockets: Number(sockets ?? 1), threads: Number(threads ?? 1) };
  return { ...each, cores: Math.ceil(vcpus / each.sockets / each.threads) };
}

function readDisk(domain: XmlElement, disk: XmlElement): MachineDisk[] {
  const target = disk.child('target');
  const id = target?.attribute('dev');
  if (id === undefined || !['disk', 'lun'].includes(disk.attribute('device') ?? 'disk')) return [];
  const bus = isNvme(domain, disk) ? 'nvme' : (target?.attribute('bus') ?? 'virtio');
  return [
    {
      id,
      bus,
      serial: disk.child('serial')?.text,
      wwn: disk.child('wwn')?.text.replace(/^0x/, ''),
      // Linux takes a disk for a rotating one unless it says otherwise.
      isRotational: bus !== 'nvme' && target?.attribute('rotation_rate') !== '1',
      isReadOnly: disk.child('readonly') !== undefined,
    },
  ];
}

function readNic(nic: XmlElement): MachineNic[] {
  const mac = nic.child('mac')?.attribute('address')?.toLowerCase();
  if (mac === undefined) return [];
  const mtu = nic.child('mtu')?.attribute('size');
  const model = nic.child('model')?.attribute('type');
  const linkUp = nic.child('link')?.attribute('state') !== 'down';
  const isVf = nic.attribute('type') === 'hostdev';
  return [
    {
      mac,
      model,
      mtu: mtu === undefined ? undefined : Number(mtu),
      linkUp,
      ...(isVf && { isPassedThrough: true }),
    },
  ];
}
