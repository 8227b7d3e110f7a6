/** The steps of docs/guides/metal3.md. The tests run in order, each on what the last one left. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { parse } from 'yaml';
import { machineFiles, names } from '../system/cluster.fixture';
import { blockOf } from '@softmetal/rig';
import { startIronic } from './ironic.fixture';
import { startLab, STEP_MS } from './lab.fixture';
import { canRunMetal3, startMetal3 } from './metal3.fixture';

import.meta.jest.setTimeout(2 * STEP_MS);

// Jest runs no hook of a file whose tests are all skipped.
const test = canRunMetal3() ? it : it.skip;

const NAME = 'lab-node-1';
const fleet = () => parse(blockOf('metal3', 'kind: Fleet'));
const events = [];
let lab, ironic, metal3, kubectl, listener;

beforeAll(async () => {
  lab = await startLab();
  ironic = await startIronic(lab);
  metal3 = await startMetal3(lab);
  kubectl = metal3.kubectl;
  listener = createServer(async (request, response) => {
    events.push(await json(request));
    response.end();
  });
  await once(listener.listen(0, lab.host.testAddress), 'listening');
});
beforeEach(() => metal3.forgetStates());
afterAll(async () => {
  listener?.close().closeAllConnections();
  await Promise.all([lab?.host.stop(), metal3?.stop()]);
});

const patch = (kind, text) => kubectl('patch', kind, NAME, '--type', 'merge', '-p', text);
const statusOf = async (kind) => (await metal3.get(kind, NAME)).status;
const scale = (value) =>
  kubectl(
    'patch',
    'fleet',
    'lab',
    '--type',
    'json',
    '-p',
    JSON.stringify([{ op: 'replace', path: '/spec/machineSets/0/replicas', value }]),
  );
const fleetIs = (condition) =>
  metal3.until(async () => {
    const { metadata, status } = await metal3.get('fleet', 'lab');
    const ready = status.conditions.find(({ type }) => type === 'Ready');
    expect(ready).toMatchObject({ observedGeneration: metadata.generation, ...condition });
  });

/** Checks that Kubernetes, Ironic and libvirt all have just these hosts. */
async function expectHosts(...expected) {
  const { items } = await metal3.get('baremetalhosts');
  expect(items.map(({ metadata }) => metadata.name)).toEqual(expected);
  const nodes = await ironic.show('node', 'list', '--fields', 'name');
  expect(nodes.flatMap(Object.values)).toEqual(expected.map((name) => `default~${name}`));
  expect(await names(lab.host)).toEqual(expected);
}

async function expectInspected(name) {
  await metal3.reach(name, 'available');
  expect(metal3.statesOf(name)).toEqual(['registering', 'inspecting', 'preparing', 'available']);
  const { spec } = await metal3.get('baremetalhost', name);
  expect((await metal3.get('hardwaredata', name)).spec.hardware).toMatchObject({
    ramMebibytes: 1024,
    nics: expect.arrayContaining([expect.objectContaining({ mac: spec.bootMACAddress })]),
    storage: [{ sizeBytes: 8 * 2 ** 30, serialNumber: spec.rootDeviceHints.serialNumber }],
  });
}

test('one Fleet leads to hosts that are inspected and available', async () => {
  await kubectl('apply', fleet());
  for (const name of ['lab-node-0', NAME]) await expectInspected(name);
});

test('HostFirmwareSettings changes BIOS settings', async () => {
  const { settings, schema } = await statusOf('hostfirmwaresettings');
  expect(settings.ProcTurboMode).toBe('Enabled');
  expect((await metal3.get('firmwareschema', schema.name)).spec.schema.ProcTurboMode).toMatchObject(
    {
      attribute_type: 'Enumeration',
      allowable_values: ['Enabled', 'Disabled'],
    },
  );

  await patch('hostfirmwaresettings', blockOf('metal3', 'settings:'));
  await metal3.until(() =>
    expect(metal3.statesOf(NAME).slice(-2)).toEqual(['preparing', 'available']),
  );
  await metal3.until(async () =>
    expect((await statusOf('hostfirmwaresettings')).settings).toMatchObject({
      SerialNumber: 'LAB-0001',
      ProcTurboMode: 'Disabled',
    }),
  );
});

test('HostFirmwareComponents updates the BIOS and the BMC', async () => {
  const versions = async () => {
    const { components } = await statusOf('hostfirmwarecomponents');
    return Object.fromEntries(components.map((each) => [each.component, each.currentVersion]));
  };
  expect(Object.keys(await versions()).sort()).toEqual(['bios', 'bmc']);

  for (const file of ['bios-2.1.0.bin', 'bmc-3.4.0.bin']) ironic.publish(file, 'firmware');
  await patch('hostfirmwarecomponents', blockOf('metal3', 'updates:'));
  await metal3.until(() =>
    expect(metal3.statesOf(NAME).slice(-2)).toEqual(['preparing', 'available']),
  );
  await metal3.until(async () => expect(await versions()).toEqual({ bios: '2.1.0', bmc: '3.4.0' }));
});

const subscriptions = async () =>
  (await lab.readBmc(NAME, '/redfish/v1/EventService/Subscriptions')).Members;

test('a BMCEventSubscription subscribes to the BMC', async () => {
  const subscription = parse(blockOf('metal3', 'kind: BMCEventSubscription'));
  subscription.spec.destination = `http://${lab.host.testAddress}:${listener.address().port}/events`;
  await kubectl('apply', subscription);
  await metal3.until(async () =>
    expect((await metal3.get('bmceventsubscription', 'events')).status.subscriptionID).toBeTruthy(),
  );
  expect(await subscriptions()).toHaveLength(1);
});

test('a host is provisioned, and its system finds the new settings and firmware', async () => {
  ironic.publish('system.qcow2.sha256', ironic.image.checksum);
  const system = await lab.bootedAfter(NAME, async () => {
    await patch('baremetalhost', blockOf('metal3', 'checksumType:'));
    await metal3.reach(NAME, 'provisioned');
  });
  expect(system).toEqual({
    firmware: 'uefi',
    serialNumber: 'LAB-0001',
    biosVersion: '2.1.0',
    // The second partition is the config drive, with the host's network data.
    disks: [{ sizeMiB: 8192, partitions: 2 }],
  });
});

test('the subscriber has heard of it, and deleting the resource unsubscribes', async () => {
  expect(events).toContainEqual(
    expect.objectContaining({
      Context: 'lab',
      Events: [expect.objectContaining({ EventType: 'Alert', Message: `${NAME} has powered on.` })],
    }),
  );
  await kubectl('delete', 'bmceventsubscription', 'events');
  expect(await subscriptions()).toEqual([]);
});

test('scaling down removes the idle host, and leaves the one in use running', async () => {
  const run = await lab.host.virsh('domid', NAME);
  await scale(0);
  await fleetIs({
    status: 'False',
    message: expect.stringContaining(`${NAME} is in use (provisioned)`),
  });
  await metal3.until(() => expectHosts(NAME));
  await scale(1);
  await fleetIs({ status: 'True' });
  await expectHosts(NAME);
  expect(await lab.host.virsh('domid', NAME)).toBe(run);
});

test('without its image, the host is cleaned and available again', async () => {
  expect(await lab.hasPartitionTable(NAME)).toBe(true);
  await patch('baremetalhost', '{"spec": {"image": null}}');
  await metal3.reach(NAME, 'available');
  expect(metal3.statesOf(NAME)).toContain('deprovisioning');
  expect(await lab.hasPartitionTable(NAME)).toBe(false);
});

async function deleteFleet() {
  await kubectl('delete', 'fleet', 'lab', '--timeout=10m');
  await expectHosts();
  expect((await metal3.get('secrets')).items).toEqual([]);
  expect(await machineFiles(lab.host)).toEqual([]);
}

test('deleting the Fleet leaves nothing behind', deleteFleet);

test.each([
  ['ipmi', 'bios'],
  ['redfish', 'uefi'],
])(
  "with the scheme %s, a host boots the agent under %s from the network's bootFile",
  async (scheme, firmware) => {
    const manifest = fleet();
    manifest.spec.bareMetalHosts.bmcScheme = scheme;
    Object.assign(manifest.spec.machineSets[0], { replicas: 1, firmware });
    await kubectl('apply', manifest);
    await expectInspected('lab-node-0');
    await deleteFleet();
  },
);
