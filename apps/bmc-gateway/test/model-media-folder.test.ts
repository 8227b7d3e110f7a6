import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, readdir, readFile, rmdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startHost } from '@softmetal/rig';
import { modelOn } from './model.fixture';
import { serve } from './server.fixture';

const MiB = 2 ** 20;
const SMALL_DISK = ['--types', 'tmpfs', '--options', 'size=8m', 'tmpfs'];
const image = randomBytes(5 * MiB + 1);
const folders = { 'libvirt alone sees': '/var/lib/libvirt/images' };
let host, model, server, one;

beforeAll(async () => {
  // A host starts with this process's mounts. What it mounts later is its own.
  folders['the gateway sees'] = await mkdtemp(join(tmpdir(), 'softmetal-'));
  execFileSync('mount', [...SMALL_DISK, folders['the gateway sees']]);
  host = await startHost({ name: 'hv1' });
  await host.run('mount', [...SMALL_DISK, folders['libvirt alone sees']]);
  const half = (response) =>
    response.writeHead(200, { 'content-length': 2 * image.length }).write(image);
  server = await serve({
    '/fits.img': image,
    '/large.img': Buffer.alloc(32 * MiB, 1),
    '/stalls.img': (_request, response) => half(response),
    '/breaks.img': (_request, response) => {
      half(response);
      response.socket.end();
    },
  });
  model = modelOn(host);
  await model.start();
  one = await model.define('one');
});

afterAll(async () => {
  server?.close();
  await model?.stop();
  await host?.stop();
  execFileSync('umount', [folders['the gateway sees']]);
  await rmdir(folders['the gateway sees']);
});

describe.each(['the gateway sees', 'libvirt alone sees'])('in a folder that %s', (who) => {
  const insert = (path) => one.bmc.insertMedia('usb', { url: server.url + path });
  const files = () => readdir(host.path(folders[who]));

  test.each([
    ['a full disk', '/large.img', {}, { message: expect.stringMatching(/no space left/i) }],
    ['a download that breaks', '/breaks.img', {}, { kind: 'unreachable' }],
    ['one that stalls', '/stalls.img', { mediaTimeout: 1 }, { kind: 'timeout' }],
  ])('%s fails, and leaves nothing', async (_name, path, settings, why) => {
    await model.restart({ mediaDir: folders[who], ...settings });
    await expect(insert(path)).rejects.toMatchObject(why);
    expect([one.bmc.media.usb, await files()]).toEqual([undefined, []]);
  });

  test('an image is stored whole, in the room that the failures gave back', async () => {
    await model.restart({ mediaDir: folders[who] });
    await insert('/fits.img');
    const [name] = await files();
    expect((await readFile(host.path(join(folders[who], name)))).equals(image)).toBe(true);
    await one.bmc.ejectMedia('usb');
    expect(await files()).toEqual([]);
  });
});
