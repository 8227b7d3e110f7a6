/** libvirt's domain XML (formatdomain.html) for a machine. */
import { cpusOf, domainName, formatCpuList, mebibytes } from '@softmetal/contracts';
import { buildXml, machineMarkElement, type XmlObject } from '@softmetal/libvirt';
import { HUGEPAGE_KIB } from '../inventory/hardware';
import type { Assignment } from '../placement/assignments';
import { devices } from './devices';
import { digest } from './digest';

/** What a definition takes from the host that it is for. */
export interface Platform {
  cluster: string;
  domainType: 'kvm' | 'qemu';
  numa: boolean;
}

export interface WantedDomain {
  /** Equal revisions mean equal definitions, so that libvirt need not be asked. */
  revision: string;
  xml(): string;
}

export function domainDefinition(
  assignment: Assignment,
  platform: Platform,
  { diskPaths, commissioned }: { diskPaths: string[]; commissioned: boolean },
): WantedDomain {
  const { fleet, machine } = assignment;
  const name = domainName({ namespace: fleet.namespace, name: machine.name });
  const body = {
    '@type': platform.domainType,
    name,
    uuid: machine.uuid,
    ...memory(assignment, platform),
    ...processors(assignment, platform),
    ...firmware(assignment),
    clock: { '@offset': 'utc' },
    // A suspended guest would be neither On nor Off.
    pm: { 'suspend-to-mem': { '@enabled': 'no' }, 'suspend-to-disk': { '@enabled': 'no' } },
    devices: devices(assignment, name, diskPaths),
  };
  const mark = {
    format: 1,
    cluster: platform.cluster,
    namespace: fleet.namespace,
    fleet: fleet.name,
    name: machine.name,
    commissioned,
    bmc: { port: machine.bmcPort, ...fleet.credentials },
  } as const;
  const revision = digest([body, mark]);
  return {
    revision,
    xml: () =>
      buildXml({ domain: { ...body, metadata: machineMarkElement({ ...mark, revision }) } }),
  };
}

function memory({ machine, shape }: Assignment, { numa }: Platform): XmlObject {
  const pageKiB = shape.hugepages && HUGEPAGE_KIB[shape.hugepages];
  return {
    memory: { '@unit': 'MiB', '#': mebibytes(shape.memory) },
    memoryBacking: pageKiB && { hugepages: { page: { '@size': pageKiB, '@unit': 'KiB' } } },
    numatune: numa ? { memory: { '@mode': 'strict', '@nodeset': machine.cell } } : undefined,
  };
}

function processors({ fleet, machine, shape }: Assignment, platform: Platform): XmlObject {
  const cpuset = formatCpuList(cpusOf(fleet, machine));
  const threads = machine.threadsPerCore ?? 1;
  return {
    vcpu: { '@placement': 'static', '@cpuset': cpuset, '#': shape.vcpus },
    cputune: machine.cpus && {
      vcpupin: machine.cpus.map((cpu, vcpu) => ({ '@vcpu': vcpu, '@cpuset': cpu })),
      emulatorpin: { '@cpuset': cpuset },
    },
    cpu: {
      // QEMU's default model lacks x86-64-v2, without which current distributions do not boot.
      '@mode': platform.domainType === 'kvm' ? 'host-passthrough' : 'maximum',
      topology: { '@sockets': 1, '@cores': shape.vcpus / threads, '@threads': threads },
    },
  };
}

function firmware({ machine, shape }: Assignment): XmlObject {
  const system = { manufacturer: 'softmetal', product: 'Virtual Server', serial: machine.uuid };
  // Left to itself, libvirt picks a Secure Boot build, which refuses iPXE and most installers.
  const uefi = {
    '@firmware': 'efi',
    firmware: {
      feature: ['enrolled-keys', 'secure-boot'].map((name) => ({
        '@name': name,
        '@enabled': 'no',
      })),
    },
  };
  return {
    sysinfo: {
      '@type': 'smbios',
      system: {
        entry: Object.entries(system).map(([name, text]) => ({ '@name': name, '#': text })),
      },
    },
    os: {
      ...(shape.firmware === 'uefi' ? uefi : { bios: { '@useserial': 'yes' } }),
      type: { '@arch': 'x86_64', '@machine': 'q35', '#': 'hvm' },
      smbios: { '@mode': 'sysinfo' },
    },
    features: { acpi: {}, apic: {} },
  };
}
