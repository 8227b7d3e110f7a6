/** A simulated machine as its BMC sees it, and as its guest does. */
import type { Definition, Hardware, StoredMachine } from '@softmetal/simulator';
import type { BiosAttributes, Machine, StartSettings } from '../bmc';
import {
  BIOS_ATTRIBUTES,
  effectiveBios,
  nicBootName,
  STORED_DEFAULTS,
  switchOf,
} from '../bmc/bios';
import { machineUnder } from '../bmc/bios-rules';
import { FIRST_VERSION } from '../bmc/updater';

export function machineOf({ uuid, name, plainName, commissioned, hardware }: Definition): Machine {
  const { vcpus, threadsPerCore: threads, memoryMiB, disks, nics } = hardware;
  const nicBoots = nics
    .map(({ boots }, index) => [nicBootName(index), boots ? 'NetworkBoot' : 'Disabled'] as const)
    .filter(([attribute]) => attribute in BIOS_ATTRIBUTES);
  return {
    uuid,
    name,
    plainName,
    serial: uuid,
    manufacturer: 'softmetal',
    product: 'Simulated Server',
    biosVersion: FIRST_VERSION,
    bios: {
      BootMode: hardware.firmware === 'uefi' ? 'Uefi' : 'Legacy',
      SecureBoot: switchOf(hardware.secureBoot),
      BootMenu: 'Disabled',
      ProcVirtualization: 'Enabled',
      LogicalProc: switchOf(threads > 1),
      SerialNumber: uuid,
      ...Object.fromEntries(nicBoots),
      ...STORED_DEFAULTS,
    },
    canSecureBoot: true,
    canChangeThreads: true,
    vcpus,
    topology: { sockets: 1, cores: vcpus / threads, threads },
    memoryMiB,
    disks: disks.map(({ id, bus, serial, wwn, isRotational }) => {
      return { id, bus, serial, wwn: wwn?.replace(/^0x/, ''), isRotational, isReadOnly: false };
    }),
    nics: nics.map(({ mac, mtu, isVf }) => {
      return { mac, mtu, model: isVf ? undefined : 'virtio', linkUp: true };
    }),
    bootDevices: [
      ...(nics.length > 0 ? ['network' as const] : []),
      ...(disks.length > 0 ? ['disk' as const] : []),
      ...(['cd', 'usb', 'http', 'setup'] as const),
    ],
    commissioned,
  };
}

export type GuestDisk = Hardware['disks'][number] & {
  /** Under this key the hypervisor stores what the disk holds. */
  key: string;
};

export interface GuestView {
  machine: Machine;
  bios: BiosAttributes;
  disks: GuestDisk[];
  nics: (Hardware['nics'][number] & { hasCarrier: boolean })[];
}

/** Lays the BMC's settings over the hardware that the guest was started with. */
export function guestViewOf(
  { definition, guest, disks: stored }: StoredMachine,
  { bios: changed, volumes = [], linksDown = [], identity, biosVersion }: StartSettings,
): GuestView {
  const hardware = guest?.hardware ?? definition.hardware;
  const defined = machineOf({ ...definition, hardware });
  const bios = effectiveBios(defined.bios, changed);
  const disks = hardware.disks.flatMap((disk) => {
    const volume = volumes.find(({ drives }) => drives.includes(disk.id));
    if (volume && volume.drives[0] !== disk.id) return [];
    const key = volume?.path ?? disk.id;
    const written = stored.images[key];
    const first = volume ? undefined : disk.image;
    const image = written === undefined ? first : (written ?? undefined);
    return { ...disk, key, image, bytes: stored.volumes[key] ?? disk.bytes };
  });
  return {
    machine: { ...machineUnder(bios, defined), ...identity, ...(biosVersion && { biosVersion }) },
    bios,
    disks,
    nics: hardware.nics.map((nic, index) => ({
      ...nic,
      boots: bios[nicBootName(index)] === 'NetworkBoot',
      hasCarrier: !linksDown.includes(nic.mac),
    })),
  };
}
