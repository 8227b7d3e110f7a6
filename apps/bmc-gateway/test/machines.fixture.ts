import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buildXml, machineMarkElement } from '@softmetal/libvirt';
import { freePort } from '@softmetal/rig';

/** A boot sector that writes "#DISK#" to the serial port, then resets the machine. */
function rebootingDisk() {
  const disk = Buffer.alloc(1024 * 1024);
  const selectSerialPort = [0xba, 0xf8, 0x03];
  const print = [...Buffer.from('#DISK#')].flatMap((byte) => [0xb0, byte, 0xee]);
  const resetAndWait = [0xb0, 0xfe, 0xe6, 0x64, 0xeb, 0xfe];
  disk.set([...selectSerialPort, ...print, ...resetAndWait]);
  disk.set([0x55, 0xaa], 510);
  return disk;
}

/** Defines, or defines again, a marked machine whose boot list holds only its NIC. */
export async function defineMachine(host, key, wanted) {
  const { name, uuid = randomUUID(), port = await freePort(), password, uefi } = wanted;
  const sealedPassword = password && key.seal(password);
  const bmc = { port, address: wanted.address, username: 'admin', sealedPassword };
  const [disk, serialLog, file] = ['img', 'log', 'xml'].map((end) =>
    join(host.dir, `${name}.${end}`),
  );
  const { emptyDisksMiB = [], nics = 1 } = wanted;
  const disks = [disk, ...emptyDisksMiB.map((_, index) => `${disk}.${index}`)];
  const mark = {
    format: 1,
    cluster: key.id,
    namespace: 'default',
    fleet: 'lab',
    name,
    revision: '1',
    hardware: wanted.hardware,
    bmc,
    profile: wanted.profile,
    commissioned: true,
  };
  const domain = {
    '@type': 'qemu',
    name,
    uuid,
    metadata: machineMarkElement(mark),
    memory: { '@unit': 'MiB', '#': 128 },
    os: {
      '@firmware': uefi ? 'efi' : undefined,
      type: { '@machine': 'q35', '#': 'hvm' },
      bios: { '@useserial': 'yes' },
    },
    features: { acpi: {} },
    devices: {
      disk: disks.map((path, index) => ({
        '@type': 'file',
        source: { '@file': path },
        target: { '@dev': `vd${'abcde'[index]}` },
      })),
      interface: Array.from({ length: nics }, (_, index) => ({
        '@type': 'user',
        model: { '@type': 'virtio' },
        boot: index === 0 ? { '@order': 1 } : undefined,
      })),
      serial: wanted.hasConsole
        ? { '@type': 'pty' }
        : { '@type': 'file', source: { '@path': serialLog, '@append': 'on' } },
    },
  };
  await writeFile(disk, rebootingDisk());
  for (const [index, sizeMiB] of emptyDisksMiB.entries())
    await writeFile(disks[index + 1], Buffer.alloc(sizeMiB * 2 ** 20));
  await writeFile(file, buildXml({ domain }));
  await host.virsh('define', file);
  const path = `/redfish/v1/Systems/${uuid}`;
  const serialText = () => readFile(serialLog, 'latin1');
  return { name, uuid, port, path, serialLog, serialText, login: key.loginFor(uuid, bmc) };
}
