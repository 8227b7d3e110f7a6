import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { ClusterKey } from '@softmetal/credentials';
import { eventually, freePort, startHost } from '@softmetal/rig';
import { gatewayFor } from './gateway.fixture';
import { defineMachine } from './machines.fixture';

let host, gateway, one, two;

const systemOf = async (machine) => (await gateway.redfish(machine)).body;
const statusOf = async (machine) => (await gateway.redfish(machine)).status;
const served = (machine) => eventually(async () => expect(await statusOf(machine)).toBe(200));
const closed = (machine) => eventually(() => expect(statusOf(machine)).rejects.toThrow(/REFUSED/));
const setBoot = (machine, target, enabled) =>
  gateway.redfish(machine, 'PATCH', {
    Boot: { BootSourceOverrideTarget: target, BootSourceOverrideEnabled: enabled },
  });

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  gateway = await gatewayFor(host);
  one = await defineMachine(host, gateway.key, { name: 'one' });
  await gateway.start();
  two = await defineMachine(host, gateway.key, { name: 'two', uefi: true });
  await Promise.all([one, two].map(served));
});

afterAll(async () => {
  await gateway?.process?.stop();
  await host?.stop();
});

test('the service root needs no login, in either slash form', async () => {
  for (const path of ['/redfish', '/redfish/', '/redfish/v1', '/redfish/v1/']) {
    expect(await statusOf({ port: one.port, path })).toBe(200);
  }
});

test('a login reaches only its own machine, on any port and protocol', async () => {
  const wrong = { ...one.login, password: 'wrong' };
  for (const login of [undefined, wrong, two.login]) {
    expect(await statusOf({ ...one, login })).toBe(401);
    expect((await gateway.reset({ ...one, login }, 'On')).status).toBe(401);
  }
  for (const login of [wrong, two.login, { ...one.login, username: 'root' }]) {
    await expect(gateway.ipmitool({ ...one, login }, 'power on')).rejects.toThrow(/establish/);
  }
  await expect(gateway.ipmitool(one, '-C 0 power on')).rejects.toThrow(/establish/);
  expect(await statusOf({ ...two, port: one.port })).toBe(401);

  for (const port of [one.port, gateway.httpsPort, gateway.httpPort]) {
    const { Members } = await systemOf({ ...one, port, path: '/redfish/v1/Systems/' });
    expect(Members).toEqual([{ '@odata.id': one.path }]);
    expect(await statusOf({ ...one, port, path: '/redfish/v1/Systems/one' })).toBe(200);
    expect(await statusOf({ ...one, port, path: two.path })).toBe(404);
  }
  expect(await host.virsh('domstate', 'one')).toBe('shut off');
});

test('bad requests get errors from the Base registry', async () => {
  const errorOf = ({ status, body }) => `${status} ${body.error.code.split('.').at(-1)}`;
  const unknown = await gateway.reset(one, 'Sideways');
  expect(errorOf(unknown)).toBe('400 ActionParameterValueNotInList');
  expect(unknown.body.error.message).toContain('PowerCycle');
  expect(errorOf(await gateway.redfish(one, 'PATCH', '{'))).toBe('400 MalformedJSON');
  expect(errorOf(await gateway.redfish(one, 'PATCH', ' '.repeat(70_000)))).toBe(
    '413 PayloadTooLarge',
  );
  expect(errorOf(await gateway.redfish(one, 'DELETE'))).toBe('405 OperationNotAllowed');
  expect(errorOf(await gateway.redfish({ ...one, path: '/x' }))).toBe('404 ResourceMissingAtURI');
});

test.each([3, 17])('Redfish, virsh and ipmitool with suite %i see one state', async (suite) => {
  const ipmitool = (command) => gateway.ipmitool(two, `-C ${suite} ${command}`);
  expect(await ipmitool('mc info')).toMatch(/IPMI Version +: 2.0/);
  await ipmitool('raw 0x00 0x08 0x03 0x08');
  await ipmitool('chassis bootdev pxe options=persistent,efiboot');
  expect(await systemOf(two)).toMatchObject({
    PowerState: 'Off',
    Boot: { BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Continuous' },
  });
  await setBoot(two, 'Hdd');
  expect(await ipmitool('chassis bootparam get 5')).toContain('data: e008000000');

  expect((await gateway.reset(two, 'On')).status).toBe(204);
  expect(await ipmitool('power status')).toBe('Chassis Power is on');
  const processId = await host.virsh('domid', 'two');
  await ipmitool('power cycle');
  expect(await host.virsh('domstate', 'two')).toBe('running');
  expect(await host.virsh('domid', 'two')).not.toBe(processId);
  await ipmitool('power soft');
  await ipmitool('power off');
  expect((await systemOf(two)).PowerState).toBe('Off');

  await host.virsh('start', 'two', '--paused');
  expect((await systemOf(two)).PowerState).toBe('On');
  await ipmitool('power on');
  expect(await host.virsh('domstate', 'two')).toBe('running');
  await host.virsh('destroy', 'two');
  expect(await ipmitool('power status')).toBe('Chassis Power is off');
});

test("Once ends at the guest's own reboot, and the definition never changes", async () => {
  const definition = await host.virsh('dumpxml', '--inactive', 'one');
  await setBoot(one, 'Hdd', 'Once');
  await gateway.reset(one, 'On');
  await eventually(async () => {
    expect(await readFile(one.serialLog, 'latin1')).toMatch(/#DISK#.*Booting from ROM/s);
  });
  expect((await readFile(one.serialLog, 'latin1')).match(/#DISK#/g)).toHaveLength(1);
  expect((await systemOf(one)).Boot.BootSourceOverrideEnabled).toBe('Disabled');
  await gateway.reset(one, 'ForceOff');
  expect(await host.virsh('dumpxml', '--inactive', 'one')).toBe(definition);
});

test('follows the mark, waits for a taken port, and lets go of an undefined domain', async () => {
  const stranger = await defineMachine(host, new ClusterKey('another'), { name: 'stranger' });
  const before = await defineMachine(host, gateway.key, { name: 'three' });
  await served(before);
  await closed(stranger);
  await setBoot(before, 'Pxe', 'Once');
  const stateFile = join(gateway.stateDir, 'bmc', `${before.uuid}.json`);
  expect(existsSync(stateFile)).toBe(true);

  const port = await freePort();
  const squatter = createServer().listen(port, '127.0.0.1');
  const after = await defineMachine(host, gateway.key, { ...before, port, password: 'changed' });
  await gateway.process.waitForOutput(new RegExp(`cannot open https port ${port}`));
  await closed(before);
  expect(await gateway.ipmitool(after, 'power status')).toBe('Chassis Power is off');
  squatter.close();
  await served(after);
  expect(await statusOf({ ...after, login: before.login })).toBe(401);

  await host.virsh('undefine', 'three');
  await closed(after);
  const udp = createSocket('udp4');
  await once(udp.bind(port, '127.0.0.1'), 'listening');
  udp.close();
  await eventually(() => expect(existsSync(stateFile)).toBe(false));
});

test('says that libvirt is away, starts without it, and keeps the override', async () => {
  await setBoot(one, 'Pxe', 'Continuous');
  await served(one);
  await host.stopLibvirtd();
  expect(await statusOf(one)).toBe(503);
  await expect(gateway.ipmitool(one, 'power status')).rejects.toThrow(/unavailable/);

  expect((await gateway.process.stop()).exitCode).toBe(0);
  await gateway.start();
  expect(await statusOf({ ...one, port: gateway.httpsPort })).toBe(503);
  await host.startLibvirtd();
  await served(one);
  expect((await systemOf(one)).Boot.BootSourceOverrideTarget).toBe('Pxe');
});
