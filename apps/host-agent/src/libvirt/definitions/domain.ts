/** libvirt's domain XML (formatdomain.html) for a machine. */
import { cpusOf, domainName, formatCpuList, mebibytes } from '@softmetal/contracts';
import {
  buildXml,
  machineMarkElement,
  nvmeOverride,
  type DomainRef,
  type XmlObject,
} from '@softmetal/libvirt';
import { VENDORS } from '@softmetal/quirks';
import type { Assignment } from '../../placement/assignments';
import { HUGEPAGE_KIB } from '../inventory/hardware';
import { MAX_APIC_VCPUS, type HugepageSources } from '../inventory/hypervisor';
import { digest } from '../ledger';
import { devices, nvmeAlias } from './devices';
import type { MachineVolumes } from './storage';

/** What a definition takes from the host that it is for. */
export interface Platform {
  cluster: string;
  installation: string;
  domainType: 'kvm' | 'qemu';
  amd: boolean;
  hugepageSources?: HugepageSources;
  numa: boolean;
  vncAddress: string;
}

export interface WantedDomain {
  /** Equal revisions mean equal definitions. */
  revision: string;
  xml(): string;
}

export const domainRefOf = ({ fleet, machine }: Assignment): DomainRef => ({
  name: domainName({ namespace: fleet.namespace, name: machine.name }),
  uuid: machine.uuid,
});

export function domainDefinition(
  assignment: Assignment,
  platform: Platform,
  {
    volumes,
    commissioned,
    vncPassword,
  }: { volumes: MachineVolumes; commissioned: boolean; vncPassword: string },
): WantedDomain {
  const { fleet, machine, shape } = assignment;
  const { name } = domainRefOf(assignment);
  const devicesWith = (password: string | undefined): XmlObject =>
    devices(assignment, { name, volumes, vnc: { listen: platform.vncAddress, password } });
  // A running guest is pending a restart if the digest of this changes. So add an element only
  // where a new field is set, or an upgrade would leave every guest pending.
  const hardware = {
    '@type': platform.domainType,
    name,
    uuid: machine.uuid,
    ...memory(assignment, platform),
    ...processors(assignment, platform),
    ...firmwareAndSmbios(assignment, volumes),
    clock: { '@offset': 'utc' },
    // A suspended guest would be neither On nor Off.
    pm: { 'suspend-to-mem': { '@enabled': 'no' }, 'suspend-to-disk': { '@enabled': 'no' } },
    // The password is left out, because anyone may read the digest and could use it to test
    // guesses.
    devices: devicesWith(undefined),
    ...nvmeOverride(volumes.disks.flatMap((disk) => nvmeAlias(disk) ?? [])),
  };
  // A shared machine's CPU pool is not part of its hardware, because it changes while the guest
  // runs.
  const cpuset = machine.cpus ? undefined : formatCpuList(cpusOf(fleet, machine));
  const vcpu = { '@placement': 'static', '@cpuset': cpuset, '#': shape.vcpus };
  const mark = {
    format: 1,
    cluster: platform.cluster,
    namespace: fleet.namespace,
    fleet: fleet.name,
    name: machine.name,
    installation: platform.installation,
    hardware: digest(hardware),
    commissioned,
    bmc: { port: machine.bmcPort, address: machine.bmcAddress, ...fleet.credentials },
    profile: shape.bmc,
  } as const;
  const needs = hostNeeds(assignment, platform);
  const revision = digest([mark, vcpu, ...needs]);
  const xml = (): string => {
    const metadata = machineMarkElement({ ...mark, revision });
    const secretDevices = devicesWith(vncPassword);
    const domain: Record<string, XmlObject[string]> = {
      ...hardware,
      vcpu,
      metadata,
      devices: secretDevices,
    };
    for (const [parent, children] of needs)
      domain[parent] = Object.assign({}, domain[parent], children);
    return buildXml({ domain });
  };
  return { revision, xml };
}

/**
 * Returns the children that the domain's elements need on this host. They are left out of the
 * hardware's digest, so that a release which adds one leaves no guest pending a restart.
 */
function hostNeeds(
  { machine, shape }: Assignment,
  { amd, hugepageSources }: Platform,
): [string, XmlObject][] {
  const needs: [string, XmlObject][] = [];
  if (shape.hugepages && hugepageSources?.[shape.hugepages] === 'memfd') {
    needs.push(['memoryBacking', { source: { '@type': 'memfd' } }]);
  }
  // An AMD guest learns of its threads through this feature, which passthrough leaves off.
  if (amd && (machine.threadsPerCore ?? 1) > 1) {
    needs.push(['cpu', { feature: { '@policy': 'require', '@name': 'topoext' } }]);
  }
  // Interrupts reach the higher APIC IDs only through an IOMMU. VFs behind it need its caching mode.
  if (shape.vcpus > MAX_APIC_VCPUS) {
    const driver = { '@intremap': 'on', '@eim': 'on', '@caching_mode': 'on' };
    needs.push(['features', { ioapic: { '@driver': 'qemu' } }]);
    needs.push(['devices', { iommu: { '@model': 'intel', driver } }]);
  }
  return needs;
}

function memory({ machine, shape }: Assignment, { numa }: Platform): XmlObject {
  const pageKiB = shape.hugepages && HUGEPAGE_KIB[shape.hugepages];
  return {
    memory: { '@unit': 'MiB', '#': mebibytes(shape.memory) },
    memoryBacking: pageKiB && { hugepages: { page: { '@size': pageKiB, '@unit': 'KiB' } } },
    numatune: numa ? { memory: { '@mode': 'strict', '@nodeset': machine.cell } } : undefined,
  };
}

function processors({ machine, shape }: Assignment, platform: Platform): XmlObject {
  const threads = machine.threadsPerCore ?? 1;
  return {
    cputune: machine.cpus && {
      vcpupin: machine.cpus.map((cpu, vcpu) => ({ '@vcpu': vcpu, '@cpuset': cpu })),
      emulatorpin: { '@cpuset': formatCpuList(machine.cpus) },
    },
    cpu: {
      // QEMU's default model lacks x86-64-v2, without which current distributions do not boot.
      '@mode': platform.domainType === 'kvm' ? 'host-passthrough' : 'maximum',
      topology: { '@sockets': 1, '@cores': shape.vcpus / threads, '@threads': threads },
    },
  };
}

function firmwareAndSmbios(
  { machine, shape }: Assignment,
  { ignition }: MachineVolumes,
): XmlObject {
  const { manufacturer = 'softmetal', product = 'Virtual Server' } =
    VENDORS[shape.bmc?.vendor ?? 'generic'] ?? {};
  const system = { manufacturer, product, serial: machine.uuid };
  // Left to itself, libvirt picks a Secure Boot build, which refuses iPXE and most installers.
  const enabled = shape.secureBoot ? 'yes' : 'no';
  const uefi = {
    '@firmware': 'efi',
    firmware: {
      feature: ['enrolled-keys', 'secure-boot'].map((name) => ({
        '@name': name,
        '@enabled': enabled,
      })),
    },
  };
  const entry = Object.entries(system).map(([name, text]) => ({ '@name': name, '#': text }));
  return {
    sysinfo: [
      { '@type': 'smbios', system: { entry } },
      ignition && {
        '@type': 'fwcfg',
        entry: { '@name': 'opt/com.coreos/config', '@file': ignition.path },
      },
    ],
    os: {
      ...(shape.firmware === 'uefi' ? uefi : { bios: { '@useserial': 'yes' } }),
      type: { '@arch': 'x86_64', '@machine': 'q35', '#': 'hvm' },
      smbios: { '@mode': 'sysinfo' },
    },
    features: { acpi: {}, apic: {}, smm: shape.secureBoot ? { '@state': 'on' } : undefined },
  };
}
