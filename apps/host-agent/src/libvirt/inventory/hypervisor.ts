/** Finds out what this host's libvirt and QEMU can run. */
import { readFile } from 'node:fs/promises';
import { HugepageSize, type Cell, type Check, type Firmware } from '@softmetal/contracts';
import { installAdvice } from '@softmetal/host-system';
import {
  buildXml,
  parseXml,
  type Libvirt,
  isAtLeast,
  type LibvirtVersion,
  type XmlElement,
} from '@softmetal/libvirt';
import type { Settings } from '../../settings';
import { catchFailure, MachineError } from '../converge/errors';
import { HUGEPAGE_KIB } from './hardware';

export interface Hypervisor {
  domainType: 'kvm' | 'qemu';
  /** Whether the host has an AMD processor that guests see, as they do under KVM. */
  amd: boolean;
  firmware: Firmware[];
  hugepageSources?: HugepageSources;
  maxVcpus?: number;
  /** Whether libvirt has <qemu:override>, which our NVMe disks need. */
  hasNvme: boolean;
  overheadMiB: number;
  checks: Check[];
}

/**
 * Without KVM, QEMU also caches the guest code that it has translated. docs/concepts/hosts.md has the
 * figures.
 */
const OVERHEAD_MIB = { kvm: 128, qemu: 320 };
/** An APIC has 255 IDs. More need an x2APIC, which QEMU before 9.0 has only with KVM. */
export const MAX_APIC_VCPUS = 255;

export async function probeHypervisor(
  libvirt: Libvirt,
  accel: Settings['accel'],
): Promise<Hypervisor> {
  const version = await libvirt.host.getVersion();
  // With modular daemons, these calls fail with the name of a virtnetworkd or virtstoraged that is
  // down.
  await catchFailure(libvirt.networks.list());
  await catchFailure(libvirt.pools.lookupByName('default'));
  const hostCapabilities = parseXml(await libvirt.host.getCapabilities());
  const offered = hostCapabilities
    .children('guest')
    .map((guest) => guest.child('arch'))
    .filter((arch) => arch?.attribute('name') === 'x86_64')
    .flatMap((arch) => arch?.children('domain').map((domain) => domain.attribute('type')));
  const cpuinfo = await readFile('/proc/cpuinfo', 'utf8');
  const { domainType, check } = chooseAcceleration(accel, offered, cpuinfo);
  const checks = [versionCheck(version), check];
  const amd = domainType === 'kvm' && /^vendor_id\s*: (AuthenticAMD|HygonGenuine)$/m.test(cpuinfo);
  const hasNvme = isAtLeast(version, 8, 2);
  const known = { domainType, amd, hasNvme, overheadMiB: OVERHEAD_MIB[domainType], checks };
  if (check.result === 'failed') return { ...known, firmware: [] };

  const query = { arch: 'x86_64', machine: 'q35', type: domainType };
  const capabilities = parseXml(await libvirt.host.getDomainCapabilities(query));
  const limit = Number(capabilities.child('vcpu')?.attribute('max') ?? MAX_APIC_VCPUS);
  const maxVcpus = domainType === 'kvm' ? limit : Math.min(limit, MAX_APIC_VCPUS);
  checks.push({
    name: 'vcpus',
    result: 'ok',
    detail: `a machine can have up to ${maxVcpus} vCPUs`,
  });
  const hasUefi = capabilities
    .child('os')
    ?.children('enum')
    .find((options) => options.attribute('name') === 'firmware')
    ?.children('value')
    .some(({ text }) => text === 'efi');
  checks.push(
    hasUefi
      ? { name: 'firmware', result: 'ok', detail: 'BIOS and UEFI' }
      : {
          name: 'firmware',
          result: 'warning',
          detail: 'libvirt finds no UEFI firmware, so only BIOS machines can run here',
          remedy: installAdvice('ovmf'),
        },
  );
  const hugepageSources = await probeHugepages(libvirt, hostCapabilities);
  return { ...known, hugepageSources, maxVcpus, firmware: hasUefi ? ['uefi', 'bios'] : ['bios'] };
}

/** libvirt 7.2 brought the choice of firmware by its features, and fixed changes to a network's leases. */
export function versionCheck(version: LibvirtVersion): Check {
  const { major, minor, patch } = version;
  const name = 'libvirt';
  const detail = `libvirt ${major}.${minor}.${patch} answers`;
  if (isAtLeast(version, 7, 2)) return { name, result: 'ok', detail };
  return {
    name,
    result: 'warning',
    detail: `${detail}, but is too old for UEFI machines and for changes to fixed DHCP leases`,
    remedy: 'upgrade to libvirt 8.0 or later',
  };
}

/** Some sandboxes offer /dev/kvm on CPUs without vmx or svm, and guests hang on it. */
export function chooseAcceleration(
  accel: Settings['accel'],
  offered: (string | undefined)[],
  cpuinfo: string,
): { domainType: Hypervisor['domainType']; check: Check } {
  const name = 'acceleration';
  const kvmWorks = offered.includes('kvm') && /^flags\s*:.*\b(vmx|svm)\b/m.test(cpuinfo);
  const domainType = accel === 'kvm' || (accel === 'auto' && kvmWorks) ? 'kvm' : 'qemu';
  const enableKvm = 'turn on hardware virtualisation, and load kvm_intel or kvm_amd';
  let check: Check = { name, result: 'ok', detail: domainType === 'kvm' ? 'KVM' : 'emulation' };
  if (!offered.includes(domainType)) {
    check = {
      name,
      result: 'failed',
      detail: `libvirt cannot run x86_64 guests of type ${domainType}`,
      remedy:
        offered.length > 0 ? `${enableKvm}, or use --accel tcg` : installAdvice('qemu-system-x86'),
    };
  } else if (accel === 'auto' && !kvmWorks) {
    const detail = 'KVM is not available, so guests are emulated and slow';
    check = { name, result: 'warning', detail, remedy: enableKvm };
  }
  return { domainType, check };
}

/** Where QEMU gets the hugepages of each size. A size that is absent cannot be used. */
export type HugepageSources = Partial<Record<HugepageSize, 'file' | 'memfd'>>;

/**
 * A file needs a hugetlbfs mount of its size, and systemd mounts only the default size. memfd needs
 * no mount, but libvirt's AppArmor profile does not let QEMU use it for hugepages.
 */
async function probeHugepages(
  libvirt: Libvirt,
  capabilities: XmlElement,
): Promise<HugepageSources> {
  const models = capabilities.child('host')?.children('secmodel') ?? [];
  const hasAppArmor = models.some((model) => model.child('model')?.text === 'apparmor');
  const sources: HugepageSources = {};
  for (const size of HugepageSize.options) {
    if (await hasMount(libvirt, size)) sources[size] = 'file';
    else if (!hasAppArmor) sources[size] = 'memfd';
  }
  return sources;
}

/**
 * Asks libvirt, because it reads the mounts only when it starts, and may be in another container.
 */
async function hasMount(libvirt: Libvirt, size: HugepageSize): Promise<boolean> {
  const domain = {
    '@type': 'qemu',
    name: 'softmetal-hugepages',
    memory: { '@unit': 'GiB', '#': 1 },
    memoryBacking: { hugepages: { page: { '@size': HUGEPAGE_KIB[size], '@unit': 'KiB' } } },
    os: { type: { '@arch': 'x86_64', '@machine': 'q35', '#': 'hvm' } },
  };
  return !(
    (await catchFailure(libvirt.host.getQemuCommand(buildXml({ domain })))) instanceof MachineError
  );
}

/** The sizes of which the host has pages that QEMU cannot use. */
export const unmountedSizes = (
  cells: Cell[],
  sources: HugepageSources | undefined,
): HugepageSize[] =>
  HugepageSize.options.filter(
    (size) => sources && !sources[size] && cells.some(({ hugepages }) => hugepages?.[size]),
  );

export const hugepageChecks = (cells: Cell[], sources: HugepageSources | undefined): Check[] =>
  unmountedSizes(cells, sources).map((size) => {
    const pageSize = size.replace('i', '');
    const folder = `/dev/hugepages${pageSize}`;
    return {
      name: 'hugepages',
      result: 'warning',
      detail: `no machine gets pages of ${size}: under AppArmor they need a hugetlbfs mount, and libvirt knows of none`,
      remedy: `add "hugetlbfs ${folder} hugetlbfs pagesize=${pageSize},X-mount.mkdir" to /etc/fstab, run "mount ${folder}", and restart libvirt's daemon`,
    };
  });
