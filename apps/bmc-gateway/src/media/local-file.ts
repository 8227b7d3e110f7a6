import { constants, open } from 'node:fs/promises';
import type { Writable } from 'node:stream';
import { MiB } from '@softmetal/contracts';

/**
 * A volume that libvirt has just made, as a file of our own file system. Undefined where we do not
 * see or may not write it. Its name is random, so a file of that name is that volume.
 */
export async function localFile(path: string): Promise<Writable | undefined> {
  const file = await open(path, constants.O_WRONLY | constants.O_NOFOLLOW).catch(() => undefined);
  // What arrives during one write is gathered into the next.
  return file?.createWriteStream({ highWaterMark: 2 * MiB });
}
