import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { authorityCertificate, ClusterKey, issueServerCertificate } from '@softmetal/credentials';
import { eventually, startHost } from '@softmetal/rig';
import { ConflictError } from '../src/bmc';
import { DEFAULT_MEDIA } from '../src/media/settings';
import { guestDisk, guestIso } from './guest.fixture';
import { modelOn } from './model.fixture';
import { serve } from './server.fixture';

const MiB = 2 ** 20;
let host, model, plain, secure, ca, one, iso;

const dated = { modified: new Date(0).toUTCString(), stalls: 0 };

const insert = (slot, path, more = {}) =>
  one.bmc.insertMedia(slot, { url: plain.url + path, ...more });
const filesOf = async ({ uuid }) => (await model.files()).filter((name) => name.startsWith(uuid));
const halfOf = (response) =>
  response.writeHead(200, { 'content-length': 2 * iso.length }).write(iso);

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  model = modelOn(host);
  iso = await guestIso('CD', host.dir);
  const routes = {
    '/guest.iso': iso,
    '/stick.img': guestDisk('USB'),
    '/disk.qcow2': Buffer.from('QFI\xfb\0\0\0\x03', 'latin1'),
    '/stalls.iso': (_request, response) => halfOf(response),
    '/breaks.iso': (_request, response) => {
      halfOf(response);
      response.socket.end();
    },
    '/dated.iso': (_request, response) => {
      response.writeHead(200, { 'last-modified': dated.modified, 'content-length': iso.length });
      if (dated.stalls-- > 0) response.write(iso.subarray(0, -1));
      else response.end(iso);
    },
    '/large.iso': Buffer.alloc(3 * MiB),
  };
  const authority = new ClusterKey('a private CA');
  ca = await authorityCertificate(authority);
  plain = await serve(routes);
  secure = await serve(routes, await issueServerCertificate(authority, ['127.0.0.1']));
  await model.start();
  one = await model.define('one');
});

afterEach(async () => {
  for (const slot of ['cd', 'usb']) await one.bmc.ejectMedia(slot);
  expect(await filesOf(one)).toEqual([]);
});

afterAll(async () => {
  for (const server of [plain, secure]) server?.close();
  await model?.stop();
  await host?.stop();
});

test('a running guest sees a CD come and go', async () => {
  await one.bmc.configure({ boot: { device: 'cd', lasts: 'continuous' } });
  await one.bmc.act('on');
  await one.shows('#DISK#');
  const before = await one.processId();
  await insert('cd', '/guest.iso');
  await one.type('r', () => one.shows('#CD#'));
  await one.bmc.ejectMedia('cd');
  await one.type('r', () => one.shows('#DISK#'));
  expect(await one.processId()).toBe(before);
});

test('a stick is plugged into a running guest, boots, and is pulled out', async () => {
  const usb = () => host.virsh('qemu-monitor-command', '--hmp', 'one', 'info usb');
  await insert('usb', '/stick.img', { writeProtected: false });
  expect(await usb()).toContain('QEMU USB MSD');
  await one.bmc.configure({ boot: { device: 'usb', lasts: 'once' } });
  await one.type('r', () => one.shows('#USB#'));
  await one.bmc.ejectMedia('usb');
  expect(await usb()).not.toContain('QEMU USB MSD');
});

test('a one-time boot from a stick waits for a reboot that the gateway sees', async () => {
  await insert('usb', '/stick.img');
  await one.bmc.configure({ boot: { device: 'usb', lasts: 'once' } });
  await model.stop();
  await host.virsh('reset', 'one');
  const shown = await one.shows(/#(USB|DISK)#/).finally(() => model.start());
  expect(shown).toContain('#DISK#');
  await one.type('r', () => one.shows('#USB#'));
});

test('the same insert twice is one download, and a URL stays text', async () => {
  const path = `/guest.iso?a='/><x>&b=$(reboot)`;
  plain.requests.length = 0;
  await Promise.all([insert('cd', path), insert('cd', path)]);
  await insert('cd', path);
  expect(plain.requests).toHaveLength(1);
  expect(one.bmc.media.cd).toEqual({
    url: plain.url + path,
    name: 'guest.iso',
    writeProtected: true,
  });
  await one.bmc.act('cycle');
  expect(await host.virsh('dumpxml', 'one')).not.toContain('$(reboot)');
  await expect(insert('cd', '/stick.img')).rejects.toThrow(ConflictError);
  await one.shows('#DISK#');
});

test('machines share one copy of a CD, until the file changes or the last one ejects it', async () => {
  const [two, three] = [await model.define('two'), await model.define('three')];
  const insertInto = ({ bmc }) => bmc.insertMedia('cd', { url: `${plain.url}/dated.iso` });
  const copies = async () => (await model.files()).filter((name) => name.startsWith('shared'));

  // The others wait for a download that is then cancelled.
  dated.stalls = 1;
  const cancelled = insertInto(three).catch((error) => error);
  await eventually(async () => expect(await copies()).toHaveLength(1));
  plain.requests.length = 0;
  const waiting = Promise.all([one, two].map(insertInto));
  await eventually(() => expect(plain.requests).toHaveLength(2));
  await three.bmc.ejectMedia('cd');
  await waiting;
  expect(await cancelled).toBeInstanceOf(ConflictError);
  const [first, ...more] = await copies();
  expect(more).toEqual([]);

  dated.modified = new Date(5000).toUTCString();
  await insertInto(three);
  expect(await copies()).toHaveLength(2);
  for (const { bmc } of [two, three]) await bmc.ejectMedia('cd');
  expect(await copies()).toEqual([first]);

  await one.bmc.configure({ boot: { device: 'cd', lasts: 'continuous' } });
  await one.bmc.act('cycle');
  await one.shows('#CD#');
  await one.bmc.ejectMedia('cd');
  await one.type('r', () => one.shows('#DISK#'));
  expect(await copies()).toEqual([]);
});

test('a stalled download holds nothing up, never boots, and ends with an eject', async () => {
  const inserted = insert('cd', '/stalls.iso').catch((error) => error);
  await eventually(async () => expect(await filesOf(one)).toHaveLength(1));
  await one.bmc.configure({ boot: { device: 'cd', lasts: 'once' } });
  await one.bmc.act('cycle');
  expect(await one.shows('#DISK#')).not.toContain('#CD#');
  expect([await one.bmc.power(), one.bmc.media.cd]).toEqual(['On', undefined]);
  await one.bmc.ejectMedia('cd');
  expect(await inserted).toBeInstanceOf(ConflictError);
});

test('credentials in a URL are used, and neither shown nor stored', async () => {
  await one.bmc.insertMedia('cd', { url: `${plain.url.replace('//', '//me:s3cret@')}/guest.iso` });
  expect(plain.requests.at(-1).authorization).toBe(`Basic ${btoa('me:s3cret')}`);
  expect(one.bmc.media.cd.url).toBe(`${plain.url}/guest.iso`);
  expect(await readFile(join(model.stateDir, `${one.uuid}.json`), 'utf8')).not.toContain('s3cret');
});

test("a private CA needs the slot's certificates, the bundle, or an explicit skip", async () => {
  const url = `${secure.url}/guest.iso`;
  await expect(one.bmc.insertMedia('cd', { url })).rejects.toThrow(/certificate/);
  await one.bmc.insertMedia('cd', { url, verifyCertificate: false });
  await one.bmc.ejectMedia('cd');
  await one.bmc.changeMediaTrust('usb', { certificates: [ca] });
  await one.bmc.insertMedia('usb', { url });
  await model.restart({ mediaCaFile: ca });
  await one.bmc.insertMedia('cd', { url });
  expect(await filesOf(one)).toHaveLength(2);
});

describe('a download that fails leaves nothing', () => {
  afterAll(() => model.restart());

  test.each([
    ['/absent.iso', 'unreachable', {}],
    ['/breaks.iso', 'unreachable', {}],
    ['/large.iso', 'too-large', { mediaMaxSize: 2 * MiB }],
    ['/stalls.iso', 'timeout', { mediaTimeout: 1 }],
    ['/disk.qcow2', 'refused', {}],
  ])('%s: %s', async (path, kind, settings) => {
    await model.restart(settings);
    await expect(insert('cd', path)).rejects.toMatchObject({ kind });
    expect([one.bmc.media.cd, await filesOf(one)]).toEqual([undefined, []]);
  });
});

test('a restart keeps what is inserted, and removes what a crash left', async () => {
  await insert('cd', '/guest.iso');
  const kept = await filesOf(one);
  await model.stop();
  await writeFile(host.path(`${DEFAULT_MEDIA.mediaDir}/${one.uuid}-cd-partial.img`), 'half');
  await model.start();
  await eventually(async () => expect(await filesOf(one)).toEqual(kept));
  expect(one.bmc.media.cd.name).toBe('guest.iso');
});

test.each([
  ['an empty drive of its own', { '@device': 'cdrom', target: { '@dev': 'hdc' } }],
  ['no drive', undefined],
])(
  'an i440fx guest that virsh started, with %s, takes a CD and reboots from it',
  async (_name, disk) => {
    const other = await model.define(disk ? 'drive' : 'bare', { chipset: 'pc', devices: { disk } });
    await host.virsh('start', other.name);
    await other.shows('#DISK#');
    await other.bmc.insertMedia('cd', { url: `${plain.url}/guest.iso` });
    expect(await host.virsh('domblklist', other.name)).toContain(`${other.uuid}-cd-`);
    await other.bmc.configure({ boot: { device: 'cd', lasts: 'once' } });
    await other.type('r', () => other.shows('#CD#'));
    await other.bmc.ejectMedia('cd');
    expect(await host.virsh('domblklist', other.name)).not.toContain(other.uuid);
    await other.bmc.act('forceOff');
  },
);

describe('an ejected image that libvirt still needs', () => {
  let kept;
  const drives = () => host.virsh('domblklist', 'kept');

  beforeAll(async () => {
    kept = await model.define('kept');
    // An internal snapshot needs qcow2.
    const [disk, file] = ['img', 'xml'].map((end) => join(host.dir, `kept.${end}`));
    await host.run('qemu-img', ['convert', '-O', 'qcow2', disk, `${disk}.qcow2`]);
    const raw = await host.virsh('dumpxml', 'kept');
    await writeFile(file, raw.replace("type='raw'", "type='qcow2'").replace(disk, `${disk}.qcow2`));
    await host.virsh('define', file);
  });
  beforeEach(() => kept.bmc.act('on'));
  afterAll(() => kept.bmc.act('forceOff'));

  test('stays for a snapshot, across a restart of the gateway, and goes after it', async () => {
    await kept.bmc.insertMedia('cd', { url: `${plain.url}/guest.iso` });
    await kept.bmc.insertMedia('usb', { url: `${plain.url}/stick.img` });
    await host.virsh('snapshot-create-as', 'kept', 'before');
    for (const slot of ['cd', 'usb']) await kept.bmc.ejectMedia(slot);
    await model.restart();
    await kept.bmc.sweepMedia();
    await host.virsh('snapshot-revert', 'kept', 'before');
    expect(await kept.state()).toBe('running');
    // The BMC is no part of the snapshot, so its slots are still empty.
    await eventually(async () => expect(await drives()).not.toContain(kept.uuid));
    expect(await filesOf(kept)).toHaveLength(2);
    // libvirt 9 deletes a running guest's snapshot only if its drives hold what they held then.
    await kept.bmc.act('forceOff');
    await host.virsh('snapshot-delete', 'kept', 'before');
    await eventually(async () => expect(await filesOf(kept)).toEqual([]));
  });

  test('stays for saved memory', async () => {
    await kept.bmc.insertMedia('cd', { url: `${plain.url}/guest.iso` });
    await host.virsh('managedsave', 'kept');
    await kept.bmc.ejectMedia('cd');
    await host.virsh('start', 'kept');
    expect(await host.virsh('domstate', '--reason', 'kept')).toBe('running (restored)');
    await eventually(async () => expect(await drives()).not.toContain(kept.uuid));
    await kept.bmc.sweepMedia();
    expect(await filesOf(kept)).toEqual([]);
  });
});
