/** Ironic's driver for Dell, with the settings in docs/guides/bad-bmcs.md. The tests run in order. */
import { parse } from 'yaml';
import { blockOf } from '@softmetal/rig';
import { newerClients, startIronic } from './ironic.fixture';
import { startLab, STEP_MS } from './lab.fixture';

import.meta.jest.setTimeout(2 * STEP_MS);

const [sushy] = newerClients('SOFTMETAL_SUSHY') ?? [];
// Jest runs no hook of a file whose tests are all skipped.
const test = sushy ? it : it.skip;

const NAME = 'rack-redfish-0';
const MANAGER = '/redfish/v1/Managers/iDRAC.Embedded.1';
let lab, ironic;

function withDellDriver(configuration) {
  const lines = blockOf('bad-bmcs', 'enabled_hardware_types').split('\n');
  return configuration.replace(
    /^(\w+ = ).*/gm,
    (line, setting) => lines.find((each) => each.startsWith(setting)) ?? line,
  );
}

beforeAll(async () => {
  const rack = parse(blockOf('ironic', 'kind: Fleet'));
  const set = rack.spec.machineSets.find(({ name }) => name === 'redfish');
  rack.spec.machineSets = [{ ...set, bmc: { vendor: 'dell' } }];
  lab = await startLab();
  await lab.run('up', '--detach', '-f', lab.write('rack.yaml', rack));
  ironic = await startIronic(lab, { configure: withDellDriver, sushy });
});
afterAll(() => lab?.host.stop());

test("the idrac driver boots the agent from virtual media, through Dell's own action", async () => {
  await ironic.enrol('--driver', 'idrac');
  await ironic.node('manage', NAME);
  await ironic.node('inspect', NAME);
  expect(await ironic.show('node', 'show', NAME)).toMatchObject({
    boot_interface: 'idrac-redfish-virtual-media',
    driver_info: { redfish_system_id: '/redfish/v1/Systems/System.Embedded.1' },
    properties: { vendor: 'Dell Inc.' },
  });
  expect((await ironic.inventory(NAME)).system_vendor).toMatchObject({
    manufacturer: 'Dell Inc.',
    product_name: 'PowerEdge R640',
  });

  const { items, events } = JSON.parse(await lab.run('trace', NAME, '-o', 'json'));
  const changes = items.filter(({ isRead, user }) => !isRead && user !== 'softmetal');
  expect(changes.map(({ status, request }) => `${status} ${request}`)).toEqual(
    expect.arrayContaining([
      `204 POST ${MANAGER}/Actions/Oem/EID_674_Manager.ImportSystemConfiguration`,
      expect.stringMatching(/^204 POST .*\/VirtualMedia\/CD\/Actions\/VirtualMedia.InsertMedia$/),
    ]),
  );
  expect(changes.map(({ body }) => body?.Boot?.BootSourceOverrideTarget)).not.toContain('Cd');
  expect(events.map(({ message }) => message)).toContain('Booting from cd');
});

test('it writes an image, which boots from disk', async () => {
  await ironic.node('provide', NAME);
  const { firmware, disks } = await ironic.deploy(NAME);
  expect([firmware, disks[0].partitions]).toEqual(['uefi', 1]);
});
