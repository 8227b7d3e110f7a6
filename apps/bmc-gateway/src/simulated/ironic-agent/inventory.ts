/** What Ironic's agent finds on a machine, in its own format. */
import * as z from 'zod';
import { MiB } from '@softmetal/contracts';
import type { GuestDisk, GuestView } from '../hardware';

/** The agent leaves smaller disks alone unless a hint names one. */
const MIN_ROOT_BYTES = 4096 * MiB;

/** Linux names the disks of each kind in the order in which it finds them. */
function describeDisk(disk: GuestDisk, { disks }: GuestView) {
  const kindOf = ({ bus }: GuestDisk) => ({ nvme: 'nvme', virtio: 'vd' })[bus] ?? 'sd';
  const kind = kindOf(disk);
  const index = disks.filter((each) => kindOf(each) === kind).indexOf(disk);
  const name = kind === 'nvme' ? `nvme${index}n1` : kind + String.fromCharCode(97 + index);
  return {
    name: `/dev/${name}`,
    model: 'Simulated Disk',
    vendor: 'softmetal',
    size: disk.bytes,
    rotational: disk.isRotational,
    serial: disk.serial,
    wwn: disk.wwn ?? null,
    wwn_with_extension: disk.wwn ?? null,
  };
}

export const RootDeviceHints = z.record(z.string(), z.unknown());

const COMPARISONS: Record<string, (found: number, wanted: number) => boolean> = {
  '>=': (found, wanted) => found >= wanted,
  '<=': (found, wanted) => found <= wanted,
  '>': (found, wanted) => found > wanted,
  '<': (found, wanted) => found < wanted,
};

/** A hint is a value, perhaps after an operator such as `s==`, `<in>` or `>=`. Sizes are in GiB. */
function meets(found: unknown, hint: unknown): boolean {
  const [, operator = '', value = ''] = /^(?:(s?==|<in>|[<>]=?) )?(.*)$/s.exec(String(hint)) ?? [];
  const [text, wanted] = [String(found).toLowerCase(), value.toLowerCase()];
  if (operator === '<in>') return text.includes(wanted);
  return COMPARISONS[operator]?.(Number(found), Number(value)) ?? text === wanted;
}

export function rootDiskOf(
  view: GuestView,
  hints: z.infer<typeof RootDeviceHints> = {},
): GuestDisk | undefined {
  if (Object.keys(hints).length === 0) {
    const bigEnough = view.disks.filter(({ bytes }) => bytes >= MIN_ROOT_BYTES);
    return bigEnough.sort((a, b) => a.bytes - b.bytes)[0];
  }
  return view.disks.find((disk) => {
    const size = Math.floor(disk.bytes / (1024 * MiB));
    const facts: Record<string, unknown> = { ...describeDisk(disk, view), size };
    return Object.entries(hints).every(([name, hint]) => meets(facts[name], hint));
  });
}

/** The body of the request that ends an inspection. */
export function inspectionOf(view: GuestView): object {
  const { machine, bios, nics, disks } = view;
  const bootMac = nics.find(({ boots }) => boots)?.mac ?? null;
  const root = rootDiskOf(view);
  const inventory = {
    hostname: machine.plainName,
    interfaces: nics.map(({ name, mac, ip = null, ipv6 = null, hasCarrier }) => ({
      name,
      mac_address: mac,
      ipv4_address: ip?.includes(':') ? null : ip,
      ipv6_address: ip?.includes(':') ? ip : ipv6,
      has_carrier: hasCarrier,
      speed_mbps: 25_000,
      lldp: null,
      client_id: null,
    })),
    cpu: {
      model_name: 'Simulated CPU',
      frequency: '2400.000',
      count: machine.vcpus,
      socket_count: machine.topology.sockets,
      architecture: 'x86_64',
      flags: ['aes', 'pse', 'pdpe1gb', ...(bios.ProcVirtualization === 'Enabled' ? ['vmx'] : [])],
    },
    memory: { total: machine.memoryMiB * MiB, physical_mb: machine.memoryMiB },
    disks: disks.map((disk) => describeDisk(disk, view)),
    system_vendor: {
      manufacturer: machine.manufacturer,
      product_name: machine.product,
      serial_number: bios.SerialNumber,
      firmware: { vendor: machine.manufacturer, version: machine.biosVersion, build_date: '' },
    },
    boot: { current_boot_mode: bios.BootMode === 'Uefi' ? 'uefi' : 'bios', pxe_interface: bootMac },
  };
  const rootDisk = root ? describeDisk(root, view) : null;
  return { inventory, boot_interface: bootMac, root_disk: rootDisk, error: null };
}
