/** The <devices> of a machine's domain. */
import { type Disk, isManaged, type PlacedInterface } from '@softmetal/contracts';
import type { XmlObject } from '@softmetal/libvirt';
import { type Assignment, bootInterfaceOf, networkOf } from '../placement/assignments';
import { networkName } from './network';

export function devices(assignment: Assignment, name: string, diskPaths: string[]): XmlObject {
  const { machine, shape } = assignment;
  const bootOrder = (kind: 'disk' | 'network'): XmlObject | undefined => {
    const position = shape.boot.indexOf(kind);
    return position < 0 ? undefined : { '@order': position + 1 };
  };
  const bootInterface = bootInterfaceOf(assignment);
  return {
    disk: shape.disks.map((disk, index) => ({
      ...diskElement(disk, index, diskPaths[index]),
      serial: `${machine.uuid.slice(0, 8)}-${index}`,
      boot: index === 0 ? bootOrder('disk') : undefined,
    })),
    controller: [
      { '@type': 'usb', '@model': 'qemu-xhci' },
      shape.disks.some(({ bus }) => bus === 'scsi')
        ? { '@type': 'scsi', '@model': 'virtio-scsi' }
        : undefined,
    ],
    interface: machine.interfaces.flatMap((nic) =>
      interfaceElements(assignment, nic).map((element, leg) => ({
        ...element,
        boot: nic === bootInterface && leg === 0 ? bootOrder('network') : undefined,
      })),
    ),
    serial: {
      '@type': 'pty',
      // Not in qemu/, which libvirt makes only after it has opened this file.
      log: { '@file': `/var/log/libvirt/${name}-serial.log`, '@append': 'on' },
    },
    // With no password, only the host's own users may reach it.
    graphics: shape.vnc
      ? { '@type': 'vnc', '@autoport': 'yes', '@listen': '127.0.0.1' }
      : undefined,
    // Boot loaders and installers expect a display, even when nobody looks at it.
    video: { model: { '@type': 'vga' } },
    rng: { '@model': 'virtio', backend: { '@model': 'random', '#': '/dev/urandom' } },
    // A server's memory does not shrink.
    memballoon: { '@model': 'none' },
  };
}

function diskElement({ bus }: Disk, index: number, path: string | undefined): XmlObject {
  const letter = String.fromCharCode('a'.charCodeAt(0) + index);
  return {
    '@type': 'file',
    '@device': 'disk',
    driver: { '@name': 'qemu', '@type': 'qcow2', '@discard': 'unmap' },
    source: { '@file': path },
    target: { '@dev': `${bus === 'virtio' ? 'vd' : 'sd'}${letter}`, '@bus': bus },
  };
}

/** One element, or one for each leg of an SR-IOV bond. */
function interfaceElements({ fleet }: Assignment, nic: PlacedInterface): XmlObject[] {
  const network = networkOf(fleet, nic);
  const mac = { '@address': nic.mac };
  if (network.mode === 'sriov') {
    return (nic.vfs ?? []).map((vf) => ({
      '@type': 'hostdev',
      '@managed': 'yes',
      mac,
      source: { address: pciAddress(vf) },
      vlan: network.vlan === undefined ? undefined : { tag: { '@id': network.vlan } },
    }));
  }
  const attachment = isManaged(network)
    ? { '@type': 'network', source: { '@network': networkName(fleet, network.name) } }
    : { '@type': 'bridge', source: { '@bridge': network.bridge } };
  const mtu = network.mtu === undefined ? undefined : { '@size': network.mtu };
  return [{ ...attachment, mac, model: { '@type': 'virtio' }, mtu }];
}

function pciAddress(address: string): XmlObject {
  const [domain, bus, slot, fn] = address.split(/[:.]/).map((part) => `0x${part}`);
  return { '@type': 'pci', '@domain': domain, '@bus': bus, '@slot': slot, '@function': fn };
}
