import { createHash, randomBytes } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { eventually, startHost } from '@softmetal/rig';
import { buildXml, Libvirt, LibvirtError, LibvirtUnavailableError } from '..';

const MiB = 2 ** 20;
let host, libvirt, pool;

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
const emptyVolume = (name) =>
  libvirt.volumes.createXml(pool, buildXml({ volume: { name, capacity: 0 } }));

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  libvirt = new Libvirt(host.libvirtUri);
  const target = { path: '/var/lib/libvirt/images/streams' };
  const xml = buildXml({ pool: { '@type': 'dir', name: 'streams', target } });
  pool = await libvirt.pools.createXml(xml, { build: true });
});

afterAll(async () => {
  libvirt?.close();
  await host?.stop();
});

test('what is uploaded comes back, whole or in part', async () => {
  const volume = await emptyVolume('round-trip');
  const bytes = randomBytes(3 * MiB + 1);
  await libvirt.volumes.upload(volume, [bytes.subarray(0, 5), bytes.subarray(5)]);
  await libvirt.volumes.upload(volume, [Buffer.from('patch')], { offset: 100 });
  bytes.write('patch', 100);
  expect(digest(await readFile(host.path(volume.key)))).toBe(digest(bytes));
  expect(digest(await buffer(await libvirt.volumes.download(volume)))).toBe(digest(bytes));
  const part = await libvirt.volumes.download(volume, { offset: 100, length: 5 });
  expect(String(await buffer(part))).toBe('patch');
  await expect(libvirt.volumes.download({ ...volume, name: 'none' })).rejects.toThrow(LibvirtError);
});

test('a stream runs no further ahead than its other end, and calls go on', async () => {
  const volume = await emptyVolume('large');
  const file = host.path(volume.key);
  let furthestAhead = 0;
  async function* source() {
    for (let sent = 0; sent < 128 * MiB; sent += MiB) {
      furthestAhead = Math.max(furthestAhead, sent - (await stat(file)).size);
      if (sent % (16 * MiB) === 0) await libvirt.domains.list();
      yield Buffer.alloc(MiB, 1);
    }
  }
  await libvirt.volumes.upload(volume, source());
  expect(furthestAhead).toBeLessThan(16 * MiB);

  const unread = await libvirt.volumes.download(volume);
  await eventually(() => expect(unread.readableLength).toBeGreaterThan(0));
  for (let call = 0; call < 200; call++) await libvirt.domains.list();
  expect(unread.readableLength).toBeLessThan(MiB);
  unread.destroy();
});

test('a stream fails when the daemon goes, and a transient pool outlasts it', async () => {
  const volume = await emptyVolume('cut');
  async function* source() {
    yield Buffer.alloc(MiB);
    await host.stopLibvirtd();
    yield Buffer.alloc(MiB);
  }
  await expect(libvirt.volumes.upload(volume, source())).rejects.toThrow(LibvirtUnavailableError);
  await eventually(() => expect(host.libvirtd.running).toBe(false));
  await host.startLibvirtd();
  expect(await libvirt.pools.lookupByName('streams')).toEqual(pool);
});
