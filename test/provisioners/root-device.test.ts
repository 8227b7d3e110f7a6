/** A set's root device hints, from `export ironic` to the disk that the machine boots from. */
import { parse } from 'yaml';
import { blockOf } from '@softmetal/rig';
import { startIronic } from './ironic.fixture';
import { startLab, STEP_MS } from './lab.fixture';

const WWN = '5000c50000000001';

/** Each machine has a disk of 4Gi, which Ironic would choose without hints, and then the one of 5Gi. */
const CASES = [
  {
    name: 'serial',
    hints: { serialNumber: 'system' },
    disks: [{ bus: 'sata', rotational: false }, { serial: 'system' }],
  },
  {
    name: 'wwn',
    hints: { wwn: WWN },
    disks: [
      { bus: 'scsi', wwn: '5000c50000000002' },
      { bus: 'scsi', wwn: WWN },
    ],
  },
  {
    name: 'rotational',
    hints: { rotational: false },
    disks: [{ bus: 'scsi' }, { bus: 'scsi', rotational: false }],
  },
  { name: 'nvme', hints: { deviceName: '/dev/nvme0n1' }, disks: [{}, { bus: 'nvme' }] },
];

import.meta.jest.setTimeout(2 * STEP_MS);

let lab, ironic;

beforeAll(async () => {
  const rack = parse(blockOf('ironic', 'kind: Fleet'));
  const uefi = rack.spec.machineSets.find(({ firmware }) => firmware === 'uefi');
  rack.spec.machineSets = CASES.map(({ name, hints, disks }) => ({
    ...uefi,
    name,
    rootDeviceHints: hints,
    disks: disks.map((disk, index) => ({ size: `${4 + index}Gi`, ...disk })),
  }));
  lab = await startLab();
  await lab.run('up', '--detach', '-f', lab.write('rack.yaml', rack));
  ironic = await startIronic(lab);
  // By PXE, one boot of the agent serves for inspection, cleaning and deployment.
  await ironic.enrol('--boot-interface', 'ipxe');
});
afterAll(() => lab?.host.stop());

/** The machine's drives as Redfish lists them, in the words of the agent's inventory. */
async function drivesOf(name) {
  const { Drives } = await lab.readBmc(name, '~/Storage/1?$expand=.');
  return Drives.map(({ CapacityBytes, SerialNumber, MediaType, Identifiers }) => ({
    size: CapacityBytes,
    serial: SerialNumber,
    rotational: MediaType === 'HDD',
    ...(Identifiers && { wwn: `0x${Identifiers[0].DurableName.toLowerCase()}` }),
  }));
}

describe.each(CASES)('the hint $hints', ({ name: set }) => {
  const name = `rack-${set}-0`;
  afterAll(() => ironic.baremetal('node', 'power', 'off', name));

  test('is about disks on which Redfish and the agent agree', async () => {
    await ironic.node('manage', name);
    await ironic.node('inspect', name);
    const { disks } = await ironic.inventory(name);
    expect(disks.sort((a, b) => a.size - b.size)).toMatchObject(await drivesOf(name));
  });

  test('gets the image onto the second disk, which boots', async () => {
    await ironic.node('provide', name);
    const { disks } = await ironic.deploy(name);
    expect(disks.sort((a, b) => a.sizeMiB - b.sizeMiB)).toEqual([
      { sizeMiB: 4096, partitions: 0 },
      { sizeMiB: 5120, partitions: 1 },
    ]);
  });
});
