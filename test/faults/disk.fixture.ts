import { rmSync, statfsSync, writeFileSync } from 'node:fs';

const SIZE = '8g';

/** Gives a host's folder a file system of its own, which a test can fill. */
export async function mountDisk(host, folder) {
  const mount = (...args) => host.run('mount', ['--no-mtab', ...args, folder]);
  const resize = (size) => mount('-o', `remount,size=${size}`);
  const filler = host.path(`${folder}/filler`);
  await host.run('mkdir', ['-p', folder]);
  await mount('-t', 'tmpfs', '-o', `size=${SIZE},mode=755`, 'disk');

  const disk = {
    isFull: false,
    async fill() {
      disk.isFull = true;
      const { blocks, bfree, bsize } = statfsSync(host.path(folder));
      // The margin is for what the host writes before the new size holds.
      await resize((blocks - bfree) * bsize + 2 ** 23);
      expect(() => writeFileSync(filler, Buffer.alloc(2 ** 25))).toThrow(/ENOSPC/);
    },
    async free() {
      rmSync(filler);
      await resize(SIZE);
      disk.isFull = false;
    },
  };
  return disk;
}
