/** sushy and Ironic take their way round each quirk that they handle, and the trace shows it. */
import { askGateway } from '@softmetal/bmc-control';
import { QUIRK_NAMES, QUIRKS } from '@softmetal/quirks';
import { eventually } from '@softmetal/rig';
import { startLab } from '../../apps/bmc-gateway/test/redfish.fixture';
import { newerClients } from './ironic.fixture';
import { startClient } from './workarounds.fixture';

const folders = newerClients('SOFTMETAL_IRONIC', 'SOFTMETAL_SUSHY');
let lab, debian, newer;
let count = 0;

beforeAll(async () => {
  lab = await startLab();
  debian = startClient(lab, 'debian');
  newer = folders && startClient(lab, 'newer', folders);
});
afterAll(async () => {
  await Promise.all([debian?.stop(), newer?.stop()]);
  await lab?.stop();
});

/** Runs `check` on a new machine that has the quirk, with a client of it. */
async function withQuirk(quirk, client, check) {
  const m = await lab.addMachine({
    name: `m${count++}`,
    profile: { vendor: VENDOR_OF[quirk], quirks: [quirk] },
    emptyDisksMiB: [8, 8],
  });
  const trace = () => askGateway(lab.gateway.stateDir, 'trace', { machine: m.uuid });
  const requests = async (pattern) =>
    (await trace()).items.filter(({ request }) => pattern.test(request));
  const call = (name, ...args) => client.call(name, m, ...args);
  if (QUIRKS[quirk].handledBy.startsWith('Ironic')) await call('ironic_enrol');
  try {
    await check({
      ...m,
      call,
      requests,
      /** The statuses of those requests, with a star where the quirk applied. Repeats count once. */
      answers: async (pattern) =>
        (await requests(pattern))
          .map(({ status, quirks }) => `${status}${quirks?.includes(quirk) ? '*' : ''}`)
          .filter((answer, index, all) => answer !== all[index - 1])
          .join(' '),
      boots: async () =>
        (await trace()).events.flatMap(({ message }) => /^Booting (.*)/.exec(message)?.[1] ?? []),
      boot: async () => (await m.read(m.path)).Boot,
      drive: () => m.read(`${m.path}/VirtualMedia/Cd`),
    });
  } finally {
    await lab.host.virsh('destroy', m.name).catch(() => undefined);
  }
}

/** The clients take these ways only where the BMC names that vendor. */
const VENDOR_OF = { 'usb-cd-target': 'supermicro', 'override-resets-to-once': 'supermicro' };

const [PATCHES, RESETS, INSERTS] = [/^PATCH/, /\.Reset$/, /\.InsertMedia$/];
const PXE = { BootSourceOverrideTarget: 'Pxe' };
const iso = () => lab.images.url('a.iso');
const postInsert = (m, body) =>
  m.post(`${m.path}/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia`, body);

async function inserts(m, client, url = iso()) {
  await m.call(`${client}_insert`, url);
  expect(await m.drive()).toMatchObject({ Inserted: true, Image: url });
}

async function ejects(m) {
  await m.call('sushy_eject');
  expect((await m.drive()).Inserted).toBe(false);
}

async function setsBoot(m) {
  await m.call('sushy_set_boot', 'Pxe');
  expect(await m.boot()).toMatchObject(PXE);
}

async function deletesVolumes(m, ...drives) {
  const storage = `${m.path}/Storage/1`;
  const volumes = [];
  for (const drive of drives) {
    const Links = { Drives: [{ '@odata.id': `${storage}/Drives/${drive}` }] };
    const made = await m.post(`${storage}/Volumes`, { RAIDType: 'RAID0', Links });
    volumes.push(made.headers.location);
  }
  await m.call('sushy_delete_volumes');
  for (const volume of volumes)
    await eventually(async () => expect((await m.get(volume)).status).toBe(404));
}

const taskBecomes = (m, state) =>
  eventually(async () => {
    const { Members } = await m.read('/redfish/v1/TaskService/Tasks?$expand=.');
    expect(Members.map(({ TaskState }) => TaskState)).toEqual([state]);
  });

/** Ironic reboots the machine for an image that waits, and then finds the new version. */
async function finishesUpdate(m) {
  await taskBecomes(m, 'Pending');
  expect(await m.call('ironic_poll_update')).toBe('waiting');
  await taskBecomes(m, 'Completed');
  expect(await m.call('ironic_poll_update')).toBe('2.1.0');
}

/**
 * Where a client avoids a quirk from the start, the case ends with the request that its older releases
 * sent, to show that the quirk was there.
 */
const IN_DEBIAN = {
  async 'boot-via-settings'(m) {
    await setsBoot(m);
    expect(await m.requests(PATCHES)).toMatchObject([
      { request: `PATCH ${m.path}/SD`, status: 204, quirks: ['boot-via-settings'] },
    ]);
  },
  async 'usb-cd-target'(m) {
    await inserts(m, 'sushy');
    await m.call('sushy_set_boot', 'Cd');
    await m.call('sushy_reset', 'On');
    expect(await m.requests(PATCHES)).toMatchObject([
      { body: { Boot: { BootSourceOverrideTarget: 'UsbCd' } }, quirks: ['usb-cd-target'] },
    ]);
    expect(await m.boots()).toEqual(['from cd']);
  },
  async 'override-resets-to-once'(m) {
    await m.call('ironic_set_boot', 'pxe', 'disk');
    expect(await m.boot()).toMatchObject({
      BootSourceOverrideTarget: 'Hdd',
      BootSourceOverrideEnabled: 'Continuous',
    });
    await m.patch(m.path, { Boot: PXE });
    expect(await m.answers(PATCHES)).toBe('204 204*');
  },
  async 'no-continuous-boot'(m) {
    await m.call('ironic_set_boot', 'pxe');
    await m.call('ironic_reboot');
    await m.call('ironic_reboot');
    expect(await m.answers(PATCHES)).toBe('400* 204');
    expect(await m.boots()).toEqual(['from network', 'from network']);
  },
  async 'power-change-busy'(m) {
    await m.call('sushy_reset', 'On', 'ForceOff');
    expect([await m.answers(RESETS), await m.state()]).toEqual(['204 400* 204', 'shut off']);
  },
  async 'insert-without-flags'(m) {
    await inserts(m, 'sushy');
    await postInsert(m, { Image: iso(), Inserted: true, WriteProtected: true });
    expect(await m.answers(INSERTS)).toBe('204 400*');
  },
  async 'no-query-in-image-url'(m) {
    const url = await m.call('ironic_publish', lab.images.url('ironic'));
    await inserts(m, 'ironic', url);
    await postInsert(m, { Image: `${url}?filename=made.iso` });
    expect(await m.answers(INSERTS)).toBe('204 400*');
  },
  async 'media-patch-only'(m) {
    await inserts(m, 'sushy');
    await ejects(m);
    expect(await m.answers(/^GET .*\/Cd$/)).toBe('200*');
    expect(await m.requests(PATCHES)).toMatchObject([
      { body: { Image: iso(), Inserted: true }, status: 204 },
      { body: { Image: null, Inserted: false }, status: 204 },
    ]);
  },
  async 'transfer-protocol-required'(m) {
    await inserts(m, 'sushy');
    expect(await m.answers(INSERTS)).toBe('400* 204');
  },
  async 'media-credentials-required'(m) {
    await inserts(m, 'sushy');
    expect(await m.answers(INSERTS)).toBe('400* 204');
  },
  async 'eject-needs-body'(m) {
    await inserts(m, 'sushy');
    await ejects(m);
    expect(await m.answers(/\.EjectMedia$/)).toBe('415* 204');
  },
  async 'dvd-only'(m) {
    await inserts(m, 'ironic');
    expect(await m.answers(/^GET .*\/Cd$/)).toBe('200*');
  },
  async 'registry-needs-compression'(m) {
    expect(await m.call('sushy_bios_registry')).toContain('BootMode');
    expect(await m.answers(/\/Registries\/Bios.*\/./)).toMatch(/^406\* 200/);
  },
  async 'busy-after-volume-delete'(m) {
    await deletesVolumes(m, 'vdb', 'vdc');
    expect(await m.answers(/^DELETE .*\/Volumes/)).toBe('204 500* 204');
  },
  async 'volume-delete-without-apply-time'(m) {
    await deletesVolumes(m, 'vdb');
    expect(await m.answers(/^DELETE .*\/Volumes/)).toBe('501* 204');
  },
  async 'managers-link'(m) {
    expect(await m.call('sushy_managers')).toEqual([m.manager]);
    expect(await m.answers(/^GET .*\/Systems\/[^/]+$/)).toBe('200*');
  },
  async 'etag-required'(m) {
    await setsBoot(m);
    await m.call('sushy_set_bios', { SerialNumber: 'A1' });
    expect((await m.read(`${m.path}/Bios/Settings`)).Attributes.SerialNumber).toBe('A1');
    await m.patch(m.path, { Boot: PXE });
    expect(await m.answers(PATCHES)).toBe('204 428*');
  },
  async 'weak-etag-refused'(m) {
    await setsBoot(m);
    expect(await m.answers(PATCHES)).toBe('412* 204');
  },
};

const AFTER_DEBIAN = {
  async 'no-boot-change-in-post'(m) {
    await m.reset('On');
    await m.call('ironic_set_boot', 'pxe');
    expect(await m.boot()).toMatchObject({ ...PXE, BootSourceOverrideEnabled: 'Continuous' });
    expect(await m.answers(PATCHES)).toBe('400* 204');
  },
  async 'power-on-conflict'(m) {
    await m.reset('On');
    await m.call('ironic_reboot');
    expect([await m.answers(RESETS), await m.state()]).toEqual(['204 409* 204', 'running']);
  },
  async 'slot-without-insert'(m) {
    await inserts(m, 'ironic');
    expect(await m.answers(/^GET .*\/Slot_0$/)).toBe('200*');
  },
  async 'task-starts-new'(m) {
    await m.call('ironic_update_bios', lab.images.url('held/bios-2.1.0.iso'));
    await eventually(() => expect(lab.images.held).toHaveLength(1));
    expect(await m.call('ironic_poll_update')).toBe('waiting');
    expect(await m.answers(/\/TaskMonitors\//)).toBe('202*');
    lab.images.held.pop()();
    await finishesUpdate(m);
  },
  async 'bios-task-vanishes'(m) {
    await m.call('ironic_update_bios', lab.images.url('bios-2.1.0.iso'));
    await finishesUpdate(m);
    expect(await m.answers(/\/TaskMonitors\//)).toContain('404*');
  },
};

test('every quirk that a client handles has a case', () =>
  expect(Object.keys({ ...IN_DEBIAN, ...AFTER_DEBIAN }).sort()).toEqual(
    QUIRK_NAMES.filter((name) => QUIRKS[name].handledBy).sort(),
  ));

describe("Debian 13's sushy and Ironic", () => {
  test.each(Object.entries(IN_DEBIAN))('handle %s', (quirk, check) =>
    withQuirk(quirk, debian, check),
  );

  test.each([
    ['no-boot-change-in-post', 'UnableToModifyDuringSystemPOST'],
    ['power-on-conflict', 'ActionParameterValueConflict'],
    ['slot-without-insert', 'MissingActionError'],
  ])('are too old for %s', (quirk, cause) =>
    expect(withQuirk(quirk, debian, AFTER_DEBIAN[quirk])).rejects.toThrow(cause),
  );
});

(folders ? describe : describe.skip)('a newer Ironic', () => {
  test.each(Object.entries(AFTER_DEBIAN))('handles %s', (quirk, check) =>
    withQuirk(quirk, newer, check),
  );
});
