/** Each quirk on the wire, beside a machine without it. */
import { QUIRK_NAMES, VENDORS } from '@softmetal/quirks';
import { eventually } from '@softmetal/rig';
import { basic, outcome, ROOT, startLab, walk } from './redfish.fixture';

let lab, plain;
let count = 0;

const add = (profile, more = {}) =>
  lab.addMachine({ name: `m${count++}`, profile, emptyDisksMiB: [8], ...more });

beforeAll(async () => {
  lab = await startLab();
  plain = await add(undefined);
});
afterAll(() => lab?.stop());

const CD = 'VirtualMedia/Cd';
const setBoot = (m, Boot, path = m.path, headers = {}) => m.patch(path, { Boot }, headers);
const bootOf = async (m) => (await m.read(m.path)).Boot;
const PXE = { BootSourceOverrideTarget: 'Pxe' };
const insert = (m, more = {}) =>
  m.post(`${m.path}/${CD}/Actions/VirtualMedia.InsertMedia`, {
    Image: lab.images.url('a.iso'),
    ...more,
  });
const eject = (m, body) => m.post(`${m.path}/${CD}/Actions/VirtualMedia.EjectMedia`, body);
const update = (m, name) =>
  m.post(`${ROOT}/UpdateService/Actions/UpdateService.SimpleUpdate`, {
    ImageURI: lab.images.url(name),
  });
const soon = (ask) => eventually(async () => expect((await ask()).status).toBeLessThan(300));

async function makeVolume(m) {
  const Drives = [{ '@odata.id': `${m.path}/Storage/1/Drives/vdb` }];
  const made = await m.post(`${m.path}/Storage/1/Volumes`, {
    RAIDType: 'RAID0',
    Links: { Drives },
  });
  return made.headers.location;
}

/** For each quirk: what is asked, what a plain BMC answers, what this one does, and the way round it. */
const CASES = {
  'boot-via-settings': [
    async (m) => outcome(await setBoot(m, PXE)),
    '204',
    '400 PropertyNotWritable',
    async (m) => {
      const path = (await m.read(m.path))['@Redfish.Settings'].SettingsObject['@odata.id'];
      expect(outcome(await setBoot(m, PXE, path))).toBe('204');
      expect(await m.read(path)).toMatchObject({ Id: 'SD', Boot: PXE });
    },
  ],
  'usb-cd-target': [
    async (m) => (
      await setBoot(m, { BootSourceOverrideTarget: 'Cd' }),
      (await bootOf(m)).BootSourceOverrideTarget
    ),
    'Cd',
    'None',
    async (m) => {
      expect((await bootOf(m))['BootSourceOverrideTarget@Redfish.AllowableValues']).toContain(
        'UsbCd',
      );
      await setBoot(m, { BootSourceOverrideTarget: 'UsbCd' });
      expect((await bootOf(m)).BootSourceOverrideTarget).toBe('UsbCd');
      expect(await lab.gateway.ipmitool(m, 'chassis bootparam get 5')).toContain('CD/DVD');
    },
  ],
  'override-resets-to-once': [
    async (m) => {
      await setBoot(m, { ...PXE, BootSourceOverrideEnabled: 'Continuous' });
      await setBoot(m, { BootSourceOverrideTarget: 'Hdd' });
      return (await bootOf(m)).BootSourceOverrideEnabled;
    },
    'Continuous',
    'Once',
  ],
  'no-continuous-boot': [
    async (m) => outcome(await setBoot(m, { ...PXE, BootSourceOverrideEnabled: 'Continuous' })),
    '204',
    '400 PropertyValueNotInList',
    (m) => soon(() => setBoot(m, { ...PXE, BootSourceOverrideEnabled: 'Once' })),
  ],
  'no-boot-change-in-post': [
    async (m) => (await m.reset('On'), outcome(await setBoot(m, PXE))),
    '204',
    '400 UnableToModifyDuringSystemPOST',
    async (m) => (await m.reset('ForceOff'), soon(() => setBoot(m, PXE))),
  ],
  'power-change-busy': [
    async (m) => (await m.reset('On'), outcome(await m.reset('ForceOff'))),
    '204',
    '400 InvalidOperationForSystemState',
    (m) => soon(() => m.reset('ForceOff')),
  ],
  'power-on-conflict': [
    async (m) => (await m.reset('On'), await m.reset('ForceOff'), outcome(await m.reset('On'))),
    '204',
    '409 ActionParameterValueConflict',
    (m) => soon(() => m.reset('On')),
  ],
  'insert-without-flags': [
    async (m) => outcome(await insert(m, { Inserted: true })),
    '204',
    '400 ActionParameterUnknown',
    (m) => soon(() => insert(m)),
  ],
  'no-query-in-image-url': [
    async (m) => outcome(await insert(m, { Image: lab.images.url('a.iso?name=a.iso') })),
    '204',
    '400 PropertyValueFormatError',
    (m) => soon(() => insert(m)),
  ],
  'media-patch-only': [
    async (m) => ['Actions' in (await m.read(`${m.path}/${CD}`)), outcome(await insert(m))],
    [true, '204'],
    [false, '404 ResourceMissingAtURI'],
    async (m) => {
      const [path, Image] = [`${m.path}/${CD}`, lab.images.url('a.iso')];
      expect((await m.get(path)).headers.allow).toContain('PATCH');
      expect(outcome(await m.patch(path, { Image }))).toBe('400 PropertyMissing');
      expect(outcome(await m.patch(path, { Image, Inserted: true }))).toBe('204');
    },
  ],
  'transfer-protocol-required': [
    async (m) => outcome(await insert(m)),
    '204',
    '400 ActionParameterMissing',
    (m) => soon(() => insert(m, { TransferProtocolType: 'HTTP' })),
  ],
  'media-credentials-required': [
    async (m) => outcome(await insert(m)),
    '204',
    '400 GeneralError',
    (m) => soon(() => insert(m, { UserName: 'none', Password: 'none' })),
  ],
  'eject-needs-body': [
    async (m) => (await eject(m)).status,
    204,
    415,
    (m) => soon(() => eject(m, {})),
  ],
  'dvd-only': [async (m) => (await m.read(`${m.path}/${CD}`)).MediaTypes, ['CD', 'DVD'], ['DVD']],
  'slot-without-insert': [
    async (m) => {
      const [first] = await m.members(`${m.manager}/VirtualMedia`);
      const posted = await m.post(`${first}/Actions/VirtualMedia.InsertMedia`, {
        Image: lab.images.url('a.iso'),
      });
      const { MediaTypes, Actions } = await m.read(first);
      return [MediaTypes[0], Object.keys(Actions).length, posted.status];
    },
    ['CD', 2, 204],
    ['CD', 0, 405],
    (m) => soon(() => insert(m)),
  ],
  'no-bios-apply-time': [
    async (m) => {
      const body = {
        Attributes: { BootMenu: 'Disabled' },
        '@Redfish.SettingsApplyTime': { ApplyTime: 'OnReset' },
      };
      const { SupportedApplyTimes } = (await m.read(`${m.path}/Bios`))['@Redfish.Settings'];
      return [SupportedApplyTimes, outcome(await m.patch(`${m.path}/Bios/Settings`, body))];
    },
    [['OnReset'], '204'],
    [undefined, '400 PropertyUnknown'],
  ],
  'registry-needs-compression': [
    async (m) => {
      const [file] = await m.members(`${ROOT}/Registries`);
      const { Uri } = (await m.read(file)).Location[0];
      return [
        (await m.get(Uri, { 'accept-encoding': 'identity' })).status,
        (await m.get(Uri)).status,
      ];
    },
    [200, 200],
    [406, 200],
  ],
  'busy-after-volume-delete': [
    async (m) => (await m.delete(await makeVolume(m)), outcome(await m.get(m.path))),
    '200',
    '500 SYS518',
    (m) => soon(() => m.get(m.path)),
  ],
  'volume-delete-without-apply-time': [
    async (m) =>
      outcome(
        await m.send('DELETE', await makeVolume(m), { '@Redfish.OperationApplyTime': 'Immediate' }),
      ),
    '204',
    '501 SYS029',
  ],
  'task-starts-new': [
    async (m) => {
      const { body, headers } = await update(m, 'held/nic.iso');
      await eventually(() => expect(lab.images.held).toHaveLength(1));
      lab.images.held.pop()();
      await eventually(async () =>
        expect((await m.read(headers.location)).TaskState).toBe('Completed'),
      );
      return body.TaskState;
    },
    'Running',
    'New',
  ],
  'bios-task-vanishes': [
    async (m) => {
      const { location } = (await update(m, 'bios.iso')).headers;
      const task = location.replace('TaskMonitors', 'Tasks');
      await eventually(async () => expect((await m.read(task)).TaskState).toBe('Pending'));
      return (await m.get(location)).status;
    },
    202,
    404,
  ],
  'managers-link': [
    async (m) => Object.keys((await m.read(m.path)).Links),
    ['Chassis', 'ManagedBy'],
    ['Chassis', 'Managers'],
  ],
  'etag-required': [
    async (m) => outcome(await setBoot(m, PXE)),
    '204',
    '428 PreconditionRequired',
    async (m) => {
      const { etag } = (await m.get(m.path)).headers;
      expect(outcome(await setBoot(m, PXE, m.path, { 'if-match': etag }))).toBe('204');
      expect((await setBoot(m, PXE, m.path, { 'if-match': etag })).status).toBe(412);
      const { ETag } = (await m.read(`${m.path}/Bios`))['@Redfish.Settings'];
      expect(ETag).toBe((await m.get(`${m.path}/Bios/Settings`)).headers.etag);
    },
  ],
  'weak-etag-refused': [
    async (m) => {
      const { etag } = (await m.get(m.path)).headers;
      return [etag.startsWith('W/'), (await setBoot(m, PXE, m.path, { 'if-match': etag })).status];
    },
    [false, 204],
    [true, 412],
    async (m) => {
      const strong = (await m.get(m.path)).headers.etag.slice(2);
      expect(outcome(await setBoot(m, PXE, m.path, { 'if-match': strong }))).toBe('204');
    },
  ],
  'action-refuses-etag': [
    async (m) =>
      (
        await m.post(
          `${m.path}/Actions/ComputerSystem.Reset`,
          { ResetType: 'ForceOff' },
          { 'if-match': '"1"' },
        )
      ).status,
    204,
    412,
  ],
};

test('every quirk has a case', () => expect(Object.keys(CASES)).toEqual(QUIRK_NAMES));

test.each(Object.entries(CASES))('%s', async (name, [ask, usual, odd, workAround]) => {
  const quirky = await add({ quirks: [name] });
  expect([await ask(plain), await ask(quirky)]).toEqual([usual, odd]);
  await workAround?.(quirky);
  await Promise.all([plain.reset('ForceOff'), eject(plain), quirky.reset('ForceOff')]);
});

describe.each(['dell', 'hpe', 'supermicro'])('a BMC of %s', (vendor) => {
  const { name, manufacturer, ids, media, bmc } = VENDORS[vendor];
  let m;
  beforeAll(async () => (m = await add({ vendor })));

  test('has its identity and paths, and every link leads somewhere', async () => {
    const { responses } = await walk(m);
    const read = (path) => responses.get(ROOT + path).body;
    expect(read('/').Vendor).toBe(name);
    expect(read(`/Systems/${ids.Systems}`)).toMatchObject({
      Id: ids.Systems,
      UUID: m.uuid,
      Manufacturer: manufacturer,
    });
    expect(read(`/Managers/${ids.Managers}`)).toMatchObject({
      Model: bmc.model,
      FirmwareVersion: bmc.version,
    });
    expect(read(`/Managers/${ids.Managers}/VirtualMedia/${media.Cd}`)).toMatchObject({
      Id: media.Cd,
      MediaTypes: ['CD', 'DVD'],
    });
    const odd = [...responses].filter(
      ([path, { status }]) => status !== 200 || /(Systems|Managers|Chassis)\/\w{8}-/.test(path),
    );
    expect(odd).toEqual([]);
    expect(await lab.gateway.ipmitool(m, 'fru print 0')).toContain(manufacturer);
  });

  test("takes the vendor's paths in bodies, and gives them in Location", async () => {
    const system = `${ROOT}/Systems/${ids.Systems}`;
    expect(await makeVolume({ ...m, path: system })).toMatch(`${system}/Storage/1/Volumes/`);
  });

  test('keeps its UUID on the port that all machines share', async () => {
    const shared = lab.client(lab.gateway.httpsPort, basic(m.login));
    expect(await shared.members(`${ROOT}/Systems`)).toEqual([m.path]);
    expect(await shared.members(`${m.manager}/VirtualMedia`)).toContain(
      `${m.manager}/VirtualMedia/${media.Cd}`,
    );
    expect((await shared.get(`${m.manager}/VirtualMedia/${media.Cd}`)).status).toBe(200);
    expect((await plain.get(`${ROOT}/Systems/${ids.Systems}`)).status).toBe(404);
  });
});

test("a Dell's imported configuration sets the boot override, and nothing else is taken", async () => {
  const m = await add({ vendor: 'dell' });
  const [{ target }] = Object.values((await m.read(m.manager)).Actions.Oem);
  const attribute = (name, value) => `<Attribute Name="${name}">${value}</Attribute>`;
  const cd =
    attribute('ServerBoot.1#BootOnce', 'Disabled') +
    attribute('ServerBoot.1#FirstBootDevice', 'VCD-DVD');
  expect(
    (await m.post(target, { ImportBuffer: cd + attribute('NIC.1#Enable', 'No') })).status,
  ).toBe(400);
  expect((await m.post(target, { ImportBuffer: cd })).status).toBe(204);
  expect(await bootOf(m)).toMatchObject({
    BootSourceOverrideTarget: 'Cd',
    BootSourceOverrideEnabled: 'Continuous',
  });
});
