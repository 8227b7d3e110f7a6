/** The <devices> of a machine's domain. */
import { isManaged, libvirtNetworkName, mtuOf, type PlacedInterface } from '@softmetal/contracts';
import type { XmlObject } from '@softmetal/libvirt';
import { type Assignment, bootInterfaceOf, networkOf } from '../../placement/assignments';
import { isOnPci, type MachineVolumes, type WantedDisk } from './storage';

/**
 * PCIe slots, with NICs and disks in alternate ones. Left to libvirt, an added NIC would move the
 * disks, and the guest's boot entries and device names go by their addresses.
 */
const SLOTS = { usb: 1, rng: 2, scsi: 3, firstNic: 4, firstDisk: 5 };

const slot = (bus: number): XmlObject => ({
  '@type': 'pci',
  '@domain': 0,
  '@bus': bus,
  '@slot': 0,
  '@function': 0,
});

export interface Vnc {
  listen: string;
  password: string | undefined;
}

export function devices(
  assignment: Assignment,
  { name, volumes, vnc }: { name: string; volumes: MachineVolumes; vnc: Vnc },
): XmlObject {
  const { machine, shape } = assignment;
  const bootOrder = (kind: 'disk' | 'network'): XmlObject | undefined => {
    const position = shape.boot.indexOf(kind);
    return position < 0 ? undefined : { '@order': position + 1 };
  };
  const bootInterface = bootInterfaceOf(assignment);
  return {
    disk: [
      ...volumes.disks.map((disk, index) => ({
        ...diskElement(disk),
        boot: index === 0 ? bootOrder('disk') : undefined,
        address: isOnPci(disk) ? slot(SLOTS.firstDisk + 2 * index) : undefined,
      })),
      volumes.cloudInit && seedElement(volumes.cloudInit.path),
    ],
    controller: [
      { '@type': 'usb', '@model': 'qemu-xhci', address: slot(SLOTS.usb) },
      shape.disks.some(({ bus }) => bus === 'scsi')
        ? { '@type': 'scsi', '@model': 'virtio-scsi', address: slot(SLOTS.scsi) }
        : undefined,
    ],
    interface: machine.interfaces
      .flatMap((nic) =>
        interfaceElements(assignment, nic).map((element, leg) => ({
          ...element,
          boot: nic === bootInterface && leg === 0 ? bootOrder('network') : undefined,
        })),
      )
      .map((element, index) => ({ ...element, address: slot(SLOTS.firstNic + 2 * index) })),
    serial: {
      '@type': 'pty',
      // The log is not in qemu/, because libvirt makes that folder only after it has opened this
      // file.
      log: { '@file': `/var/log/libvirt/${name}-serial.log`, '@append': 'on' },
    },
    graphics: shape.vnc
      ? { '@type': 'vnc', '@autoport': 'yes', '@listen': vnc.listen, '@passwd': vnc.password }
      : undefined,
    tpm: shape.tpm
      ? { '@model': 'tpm-crb', backend: { '@type': 'emulator', '@version': '2.0' } }
      : undefined,
    // Boot loaders and installers expect a display, even when nobody looks at it.
    video: { model: { '@type': 'vga' } },
    rng: {
      '@model': 'virtio',
      backend: { '@model': 'random', '#': '/dev/urandom' },
      address: slot(SLOTS.rng),
    },
    // A server's memory does not shrink.
    memballoon: { '@model': 'none' },
  };
}

export const nvmeAlias = ({ bus, target }: WantedDisk): string | undefined =>
  bus === 'nvme' ? `ua-nvme-${target}` : undefined;

/** In revolutions a minute, where 1 means that the disk does not rotate. */
const ROTATION_RATES = { hdd: 7200, ssd: 1 };

function diskElement(disk: WantedDisk): XmlObject {
  const { bus, path, sparse, target, serial, wwn, rotational } = disk;
  const rate = rotational === undefined ? undefined : ROTATION_RATES[rotational ? 'hdd' : 'ssd'];
  const alias = nvmeAlias(disk);
  return {
    '@type': 'file',
    '@device': 'disk',
    driver: { '@name': 'qemu', '@type': 'qcow2', '@discard': sparse ? 'unmap' : 'ignore' },
    source: { '@file': path },
    target: {
      '@dev': target,
      ...(isOnPci(disk) ? { '@bus': 'virtio' } : { '@bus': bus, '@rotation_rate': rate }),
    },
    serial,
    wwn,
    alias: alias && { '@name': alias },
  };
}

/** The seed is a disk, because the CD drive belongs to the BMC. */
function seedElement(path: string): XmlObject {
  return {
    '@type': 'file',
    '@device': 'disk',
    driver: { '@name': 'qemu', '@type': 'raw' },
    source: { '@file': path },
    target: { '@dev': 'vdz', '@bus': 'virtio' },
    readonly: {},
  };
}

/** Returns one element, or one for each leg of an SR-IOV bond. */
function interfaceElements({ fleet }: Assignment, nic: PlacedInterface): XmlObject[] {
  const network = networkOf(fleet, nic);
  if (network.mode === 'sriov') {
    return (nic.vfs ?? []).map((vf, leg) => ({
      '@type': 'hostdev',
      '@managed': 'yes',
      mac: { '@address': nic.legMacs?.[leg] ?? nic.mac },
      source: { address: pciAddress(vf) },
      vlan: network.vlan === undefined ? undefined : { tag: { '@id': network.vlan } },
    }));
  }
  const attachment = isManaged(network)
    ? { '@type': 'network', source: { '@network': libvirtNetworkName(fleet, network) } }
    : { '@type': 'bridge', source: { '@bridge': network.bridge } };
  const size = mtuOf(network);
  const mtu = size === undefined ? undefined : { '@size': size };
  return [{ ...attachment, mac: { '@address': nic.mac }, model: { '@type': 'virtio' }, mtu }];
}

function pciAddress(address: string): XmlObject {
  const [domain, bus, slot, fn] = address.split(/[:.]/).map((part) => `0x${part}`);
  return { '@type': 'pci', '@domain': domain, '@bus': bus, '@slot': slot, '@function': fn };
}
