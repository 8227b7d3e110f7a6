/** The steps of docs/guides/ironic.md. The tests run in order, each on what the last one left. */
import { blockOf, eventually } from '@softmetal/rig';
import { startIronic } from './ironic.fixture';
import { startLab, STEP_MS } from './lab.fixture';

const GiB = 2 ** 30;
const blank = (size) => ({ sizeMiB: size * 1024, partitions: 0 });
const written = (size) => ({ sizeMiB: size * 1024, partitions: 1 });

import.meta.jest.setTimeout(2 * STEP_MS);

let lab, ironic;

beforeAll(async () => {
  lab = await startLab();
  await lab.run('up', '--detach', '-f', lab.write('rack.yaml', blockOf('ironic', 'kind: Fleet')));
  ironic = await startIronic(lab);
});
afterAll(() => lab?.host.stop());

describe.each([
  ['PXE, IPMI and BIOS', 'ipmi', 'ipxe', 'bios', [8]],
  ['virtual media, Redfish and UEFI', 'redfish', 'redfish-virtual-media', 'uefi', [8, 6, 6, 6]],
])('by %s', (_, driver, bootInterface, firmware, [first, ...others]) => {
  const name = `rack-${driver}-0`;

  // .ci/run selects this test by its name.
  test('the agent inspects a machine', async () => {
    const flags = ['-l', `bmc=${driver}`, '--driver', driver, '--boot-interface', bootInterface];
    await ironic.enrol(...flags);
    await ironic.node('manage', name);
    await ironic.node('inspect', name);
    const { interfaces } = await lab.machine(name);
    expect(await ironic.inventory(name)).toMatchObject({
      boot: { current_boot_mode: firmware },
      cpu: { count: 1, architecture: 'x86_64' },
      memory: { physical_mb: 1024 },
      disks: [first, ...others].map((size) => ({ size: size * GiB })),
      interfaces: [{ mac_address: interfaces[0].mac }],
    });
  });

  test('it cleans the machine and writes an image, which boots from disk', async () => {
    await ironic.node('provide', name);
    expect(await ironic.deploy(name)).toMatchObject({
      firmware,
      disks: [written(first), ...others.map(blank)],
    });
  });

  test('it erases the image when the machine is undeployed', async () => {
    expect(await lab.hasPartitionTable(name)).toBe(true);
    await ironic.node('undeploy', name);
    expect(await lab.hasPartitionTable(name)).toBe(false);
  });
});

describe("Ironic's own steps", () => {
  const name = 'rack-redfish-0';
  const clean = (step) => ironic.node('clean', name, '--clean-steps', blockOf('ironic', step));
  const versions = async () =>
    Object.fromEntries(
      (await ironic.show('node', 'firmware', 'list', name)).map((row) => [
        row.Component,
        row['Current Version'],
      ]),
    );

  test('change BIOS settings', async () => {
    await ironic.node('manage', name);
    await clean('apply_configuration');
    expect(
      await ironic.show('node', 'bios', 'setting', 'show', name, 'SerialNumber'),
    ).toMatchObject({ value: 'RACK-0001', attribute_type: 'String' });
  });

  test('update the firmware of the BIOS and of the BMC', async () => {
    for (const file of ['bios-2.1.0.bin', 'bmc-3.4.0.bin']) ironic.publish(file, 'firmware');
    await clean('"update"');
    expect(await versions()).toEqual({ bios: '2.1.0', bmc: '3.4.0' });
    // No agent runs now, and fast track would wait for one while the machine is on.
    await ironic.baremetal('node', 'power', 'off', name);
    await eventually(
      async () => expect((await ironic.show('node', 'show', name)).power_state).toBe('power off'),
      { timeoutMs: 120_000, intervalMs: 1000 },
    );
  });

  test('make a RAID volume', async () => {
    await ironic.baremetal(
      'node',
      'set',
      name,
      '--target-raid-config',
      blockOf('ironic', 'logical_disks'),
    );
    await clean('create_configuration');
    expect((await ironic.show('node', 'show', name)).raid_config.logical_disks).toMatchObject([
      { raid_level: '5', size_gb: 10 },
    ]);
  });

  test('and the installed system finds all three', async () => {
    await ironic.node('provide', name);
    expect(await ironic.deploy(name)).toEqual({
      firmware: 'uefi',
      serialNumber: 'RACK-0001',
      biosVersion: '2.1.0',
      disks: [written(8), blank(10)],
    });
  });

  test('delete the volume, which gives the guest its drives back', async () => {
    await ironic.node('undeploy', name);
    await ironic.node('manage', name);
    await clean('delete_configuration');
    await ironic.node('inspect', name);
    expect((await ironic.inventory(name)).disks.map(({ size }) => size / GiB)).toEqual([
      8, 6, 6, 6,
    ]);
  });
});
