import 'reflect-metadata';
import { copyFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { MiB } from '@softmetal/contracts';
import { Libvirt } from '@softmetal/libvirt';
import { startHost } from '@softmetal/rig';
import { Storage } from '../converge/storage';
import { fileXml } from '../definitions/storage';
import { BaseImages } from './base-images';

const poolDir = '/var/lib/libvirt/images/bases';
let host, libvirt;

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  libvirt = new Libvirt(host.libvirtUri);
});
afterAll(async () => {
  libvirt?.close();
  await host?.stop();
});

/** Leaves what an upload does if libvirt skips the rescan after it. */
async function uploadUnscanned(storage, name, format) {
  const source = join(host.dir, format);
  await execa('qemu-img', ['create', '-f', format, source, '8M']);
  const pool = await storage.pool(poolDir);
  const volume = await libvirt.volumes.createXml(pool, fileXml(name, (await stat(source)).size));
  await copyFile(source, host.path(join(poolDir, name)));
  return { volume, base: { path: join(poolDir, name), format, capacityBytes: 8 * MiB } };
}

describe.each([
  ['qcow2', '1'.repeat(64)],
  ['raw', '2'.repeat(64)],
])('before libvirt has rescanned, the format %s is known', (format, sha256) => {
  let storage, images;
  beforeEach(() => {
    storage = new Storage(libvirt, { rescan: false });
    images = new BaseImages(libvirt, { poolDir });
  });

  test('of a downloaded image', async () => {
    const { volume, base } = await uploadUnscanned(storage, `base-${sha256}`, format);
    await storage.write(poolDir, `base-${sha256}.complete`, Buffer.alloc(0));
    expect(await libvirt.volumes.getXml(volume)).toContain("<format type='raw'/>");
    expect(await images.find({ url: 'http://images.example/os', sha256 }, storage)).toEqual(base);
  });

  test("of a user's volume", async () => {
    const { volume, base } = await uploadUnscanned(storage, `own-${format}`, format);
    expect(await libvirt.volumes.getXml(volume)).toContain("<format type='raw'/>");
    // `find` would ask for a rescan first, which libvirt refuses only while it is making a volume.
    expect(await images.describe(volume)).toEqual(base);
  });
});
