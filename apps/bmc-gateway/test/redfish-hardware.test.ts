/** BIOS settings, firmware, RAID and sensors, through both protocols and over restarts of the gateway. */
import { randomUUID } from 'node:crypto';
import { readdir, rm, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { eventually } from '@softmetal/rig';
import { basic, outcome, ROOT, startLab } from './redfish.fixture';

const MiB = 2 ** 20;
const UPDATE = `${ROOT}/UpdateService/Actions/UpdateService.SimpleUpdate`;
let lab, one, two;

const running = () => lab.host.virsh('dumpxml', 'one');
const ipmitool = (command) => lab.gateway.ipmitool(one, command);
const settles = (task, TaskState) =>
  eventually(async () => {
    const found = await one.read(task.headers.location);
    expect(found.TaskState).toBe(TaskState);
    return found;
  });

async function restartGateway() {
  await lab.gateway.process.stop();
  await lab.gateway.start();
  for (const { get, path } of [one, two])
    await eventually(async () => expect((await get(path)).status).toBe(200));
}

beforeAll(async () => {
  lab = await startLab();
  one = await lab.addMachine({ name: 'one', emptyDisksMiB: [8, 8, 12, 8], nics: 2 });
  two = await lab.addMachine({ name: 'two' });
});
afterEach(() => one.reset('ForceOff'));
afterAll(() => lab?.stop());

describe('BIOS settings', () => {
  const attributes = async () => (await one.read(`${one.path}/Bios`)).Attributes;
  const set = async (Attributes) =>
    outcome(await one.patch(`${one.path}/Bios/Settings`, { Attributes }));

  test('wait for a boot, over a restart of the gateway, and so does their reset', async () => {
    const defaults = await attributes();
    const change = { ProcTurboMode: 'Disabled', PowerOnDelaySeconds: 7, SerialNumber: 'ABCDEF' };
    expect(await set(change)).toBe('204');
    await restartGateway();
    expect(await attributes()).toEqual(defaults);
    await one.reset('On');
    expect(await attributes()).toEqual({ ...defaults, ...change });
    expect(await ipmitool('fru print')).toMatch(/Product Serial +: ABCDEF/);

    await one.post(`${one.path}/Bios/Actions/Bios.ResetBios`);
    expect(await attributes()).toMatchObject(change);
    await one.reset('ForceRestart');
    expect(await attributes()).toEqual(defaults);
  });

  test('choose the NICs that a network boot tries', async () => {
    expect(await attributes()).toMatchObject({ NicBoot1: 'NetworkBoot', NicBoot2: 'Disabled' });
    await set({ NicBoot1: 'Disabled', NicBoot2: 'NetworkBoot' });
    await one.reset('On');
    // iPXE names the NIC that it boots from.
    const { MACAddress } = await one.read(`${one.path}/EthernetInterfaces/NIC1`);
    await eventually(async () => expect(await one.serialText()).toContain(MACAddress), {
      timeoutMs: 90_000,
    });
    await one.post(`${one.path}/Bios/Actions/Bios.ResetBios`);
  });

  test.each([
    [{ BootMenu: true }, '400 PropertyValueNotInList'],
    [{ Turbo: 'On' }, '400 PropertyUnknown'],
    [{ SerialNumber: 'two\nlines' }, expect.stringMatching(/^400 /)],
    [{ PowerOnDelaySeconds: 241 }, expect.stringMatching(/^400 /)],
    [{ NicBoot3: 'Disabled' }, expect.stringMatching(/^400 /)],
    [{ LogicalProc: 'Enabled' }, expect.stringMatching(/^400 /)],
  ])('%j is refused whole', async (bad, refusal) => {
    const before = await one.read(`${one.path}/Bios/Settings`);
    expect(await set({ EmbeddedSata: 'Off', ...bad })).toEqual(refusal);
    expect(await one.read(`${one.path}/Bios/Settings`)).toEqual(before);
  });
});

test('BootProgress follows the machine', async () => {
  const progress = async () => (await one.read(one.path)).BootProgress.LastState;
  expect(await progress()).toBe('None');
  await one.reset('On');
  await eventually(async () => expect(await progress()).toBe('OSRunning'));
  await lab.host.virsh('reset', 'one');
  await eventually(async () => expect(await progress()).toMatch(/Started$/));
});

test('a start and its boot stages change ETags for If-None-Match, and fail no If-Match', async () => {
  const progress = async () => (await one.read(one.path)).BootProgress.LastState;
  const etagOf = async (path) => (await one.get(path)).headers.etag;
  async function expectOutdatedButWritable(path, etag) {
    expect((await one.get(path, { 'if-none-match': etag })).status).toBe(200);
    const change = { LocationIndicatorActive: false };
    expect(outcome(await one.patch(path, change, { 'if-match': etag }))).toBe('204');
  }

  await one.reset('ForceOff');
  const [system, chassis] = [await etagOf(one.path), await etagOf(one.chassis)];
  await one.reset('On');
  const booting = await one.get(one.path);
  await expectOutdatedButWritable(one.path, system);
  await expectOutdatedButWritable(one.chassis, chassis);
  await eventually(async () =>
    expect(await progress()).not.toBe(booting.body.BootProgress.LastState),
  );
  await expectOutdatedButWritable(one.path, booting.headers.etag);
});

describe('firmware', () => {
  const update = (name, more = {}) => one.post(UPDATE, { ImageURI: lab.images.url(name), ...more });
  const versions = async ({ read } = one) => {
    const { Members } = await read(`${ROOT}/UpdateService/FirmwareInventory?$expand=.`);
    return Object.fromEntries(Members.map(({ SoftwareId, Version }) => [SoftwareId, Version]));
  };

  test('a BIOS update goes on after a restart of the gateway, and waits for a boot', async () => {
    const task = await update('held/bios-2.1.0.iso');
    expect([task.status, task.body.TaskState]).toEqual([202, 'Running']);
    expect(outcome(await update('bios-3.0.iso'))).toMatch(/^409/);
    await eventually(() => expect(lab.images.held).toHaveLength(1));
    await restartGateway();
    await eventually(() => expect(lab.images.held).toHaveLength(2));
    lab.images.held.pop()();
    await settles(task, 'Pending');
    expect((await one.read(one.path)).BiosVersion).toBe('1.0.0');

    await one.reset('On');
    expect(await one.get(task.headers.location)).toMatchObject({
      status: 200,
      body: { TaskState: 'Completed', TaskStatus: 'OK' },
    });
    expect((await one.read(one.path)).BiosVersion).toBe('2.1.0');
    expect(await running()).toContain("<entry name='version'>2.1.0</entry>");
  });

  test('an image that cannot be fetched fails its task, and changes nothing', async () => {
    const before = await versions();
    const { Messages } = await settles(await update('missing.bin'), 'Exception');
    expect(Messages[0].Message).toContain('404');
    expect(await versions()).toEqual(before);
  });

  test("a target names the component, and cannot be another login's machine", async () => {
    const adapter = `${one.chassis}/NetworkAdapters/NIC0`;
    await settles(await update('image-4.5.iso', { Targets: [adapter] }), 'Completed');
    expect((await one.read(adapter)).Controllers).toEqual([{ FirmwarePackageVersion: '4.5' }]);
    expect((await update('image.iso', { Targets: [two.path] })).status).toBe(404);
  });

  test('a BMC update makes only that BMC go away, and leaves its guest running', async () => {
    const others = await versions(two);
    await one.reset('On');
    const processId = await lab.host.virsh('domid', 'one');
    const session = await one.logIn(one.login);
    await update('bmc-7.12.iso');
    await eventually(async () => expect((await one.get(one.path)).status).toBe(503));
    const hostWide = lab.client(lab.gateway.httpsPort, basic(two.login));
    expect([(await hostWide.get(two.path)).status, await versions(two)]).toEqual([200, others]);

    // ipmitool resends until the BMC is back.
    expect(await ipmitool('mc info')).toMatch(/Firmware Revision +: 7.12/);
    expect((await one.read(one.manager)).FirmwareVersion).toBe('7.12');
    expect((await session.get(one.path)).status).toBe(401);
    expect(await lab.host.virsh('domid', 'one')).toBe(processId);
  });
});

describe('RAID', () => {
  const volumes = () => `${one.path}/Storage/1/Volumes`;
  const create = (RAIDType, ids, more = {}) => {
    const Drives = ids.map((id) => ({ '@odata.id': `${one.path}/Storage/1/Drives/${id}` }));
    return one.post(volumes(), { RAIDType, Links: { Drives }, ...more });
  };
  const files = async () =>
    (await readdir(lab.host.path('/var/lib/libvirt/images'), { recursive: true })).filter((name) =>
      name.includes('.raid-'),
    );
  /** The size in MiB of each disk that QEMU has. */
  async function disks() {
    const rows = (await lab.host.virsh('domblkinfo', 'one', '--all')).matchAll(/(vd.) +(\d+)/g);
    return Object.fromEntries([...rows].map(([, id, bytes]) => [id, bytes / MiB]));
  }
  const PLAIN = { vda: 1, vdb: 8, vdc: 8, vdd: 12, vde: 8 };

  test.each([
    ['RAID0', ['vdb', 'vdd'], { vda: 1, vdb: 16, vdc: 8, vde: 8 }],
    ['RAID1', ['vde', 'vdd'], { vda: 1, vdb: 8, vdc: 8, vdd: 8 }],
    ['RAID5', ['vdb', 'vdc', 'vdd', 'vde'], { vda: 1, vdb: 24 }],
    ['RAID6', ['vdb', 'vdc', 'vdd', 'vde'], { vda: 1, vdb: 16 }],
    ['RAID10', ['vdb', 'vdc', 'vdd', 'vde'], { vda: 1, vdb: 16 }],
  ])('%s of %j gives the guest %j', async (level, ids, expected) => {
    const { status, headers } = await create(level, ids);
    expect(status).toBe(201);
    await one.reset('On');
    expect(await disks()).toEqual(expected);
    await one.reset('ForceOff');
    expect((await one.delete(headers.location)).status).toBe(204);
    expect(await files()).toEqual([]);
  });

  test("a running guest's disks change only at its next start", async () => {
    await one.reset('On');
    const now = { '@Redfish.OperationApplyTime': 'Immediate' };
    expect((await create('RAID1', ['vdb', 'vdc'], now)).status).toBe(409);
    const task = await create('RAID1', ['vdb', 'vdc'], { CapacityBytes: 4 * MiB, Name: 'root' });
    expect([task.status, await disks()]).toEqual([202, PLAIN]);
    expect((await create('RAID0', ['vdc', 'vdd'])).status).toBe(409);

    await restartGateway();
    await one.reset('ForceRestart');
    await settles(task, 'Completed');
    const withVolume = { vda: 1, vdb: 4, vdd: 12, vde: 8 };
    expect(await disks()).toEqual(withVolume);
    const { Drives } = await one.read(`${one.path}/Storage/1?$expand=.`);
    expect(Drives.map(({ CapacityBytes }) => CapacityBytes / MiB)).toEqual(Object.values(PLAIN));

    const volume = (await one.members(volumes())).at(-1);
    expect(await one.read(volume)).toMatchObject({ Name: 'root', RAIDType: 'RAID1' });
    expect((await one.delete(volume)).status).toBe(202);
    expect([await disks(), (await files()).length]).toEqual([withVolume, 1]);
    await one.reset('ForceRestart');
    expect(await disks()).toEqual(PLAIN);
    await eventually(async () => expect(await files()).toEqual([]));
  });

  test('a drive that grows under a volume shows its new size, and the volume keeps its own', async () => {
    const grow = (sizeMiB) => truncate(join(lab.host.dir, 'one.img.0'), sizeMiB * MiB);
    const sizeOf = async (path) => (await one.read(path)).CapacityBytes / MiB;
    const { headers } = await create('RAID0', ['vdb', 'vdc']);
    await grow(10);
    const drive = `${one.path}/Storage/1/Drives/vdb`;
    const sizes = [await sizeOf(drive), await sizeOf(headers.location)];
    await one.delete(headers.location);
    await grow(8);
    expect(sizes).toEqual([10, 16]);
  });

  test('of two requests for one drive, one wins', async () => {
    const both = await Promise.all([create('RAID0', ['vdb']), create('RAID1', ['vdb', 'vdc'])]);
    expect(both.map(({ status }) => status).sort()).toEqual([201, 409]);
    await one.delete(both.find(({ status }) => status === 201).headers.location);
    expect(outcome(await one.delete(`${volumes()}/vdb`))).toMatch(/ResourceCannotBeDeleted/);
  });

  describe('of a domain that is undefined', () => {
    async function undefine(name) {
      await lab.host.virsh('undefine', name);
      // The gateway serves a new domain only after its first pass over all the others.
      await lab.gateway.process.stop();
      await lab.gateway.start();
      await lab.addMachine({ name: `after-${randomUUID()}` });
    }

    test('is there again when the domain is', async () => {
      const { headers } = await create('RAID1', ['vdb', 'vdc']);
      const definition = join(lab.host.dir, 'again.xml');
      await writeFile(definition, await lab.host.virsh('dumpxml', 'one'));
      await undefine('one');
      const left = await files();
      await lab.host.virsh('define', definition);
      await eventually(async () => expect((await one.get(one.path)).status).toBe(200));
      expect(left).toHaveLength(1);
      await one.reset('On');
      expect(await disks()).toEqual({ vda: 1, vdb: 8, vdd: 12, vde: 8 });
      await one.reset('ForceOff');
      await one.delete(headers.location);
    });

    test('goes with the drive that it lies beside', async () => {
      const three = await lab.addMachine({ name: 'three', emptyDisksMiB: [8] });
      await lab.host.virsh('pool-create-as', 'drives', 'dir', '--target', lab.host.dir);
      const Drives = [{ '@odata.id': `${three.path}/Storage/1/Drives/vdb` }];
      await three.post(`${three.path}/Storage/1/Volumes`, { RAIDType: 'RAID0', Links: { Drives } });
      const beside = async () => (await readdir(lab.host.dir)).filter((n) => n.includes('.raid-'));
      await undefine('three');
      expect(await beside()).toHaveLength(1);

      await rm(join(lab.host.dir, 'three.img.0'));
      await restartGateway();
      await eventually(async () => expect(await beside()).toEqual([]));
    });
  });
});

test('both protocols give the same readings, which follow power', async () => {
  const { Members } = await one.read(`${one.chassis}/Sensors?$expand=.`);
  const [sensor, sdr] = [await ipmitool('sensor'), await ipmitool('sdr')];
  expect(Members.length).toBeGreaterThan(5);
  for (const { Name, Reading } of Members) {
    for (const table of [sensor, sdr])
      expect(table).toMatch(new RegExp(`^${Name} +\\| ${Reading}\\b.*\\| ok`, 'm'));
  }
  const readings = async () => ({
    watts: (await one.read(`${one.chassis}/Power`)).PowerControl[0].PowerConsumedWatts,
    rpm: (await one.read(`${one.chassis}/Thermal`)).Fans[0].Reading,
    dcmi: Number(/Instantaneous.*?(\d+) Watts/.exec(await ipmitool('dcmi power reading'))[1]),
  });
  expect(await readings()).toEqual({ watts: 8, rpm: 0, dcmi: 8 });
  await one.reset('On');
  for (const reading of Object.values(await readings())) expect(reading).toBeGreaterThan(80);
});
