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

test.each([
  ['qcow2', '1'.repeat(64)],
  ['raw', '2'.repeat(64)],
])(
  'the format %s of a downloaded image is known before libvirt has rescanned',
  async (format, sha256) => {
    const storage = new Storage(libvirt, { rescan: false });
    const [source, name] = [join(host.dir, format), `base-${sha256}`];
    await execa('qemu-img', ['create', '-f', format, source, '8M']);
    // This leaves what an upload does if libvirt skips the rescan after it.
    const pool = await storage.pool(poolDir);
    const volume = await libvirt.volumes.createXml(pool, fileXml(name, (await stat(source)).size));
    await copyFile(source, host.path(join(poolDir, name)));
    await storage.write(poolDir, `${name}.complete`, Buffer.alloc(0));
    expect(await libvirt.volumes.getXml(volume)).toContain("<format type='raw'/>");

    const image = { url: 'http://images.example/os', sha256 };
    expect(await new BaseImages(libvirt, { poolDir }).find(image, storage)).toEqual({
      path: join(poolDir, name),
      format,
      capacityBytes: 8 * MiB,
    });
  },
);
