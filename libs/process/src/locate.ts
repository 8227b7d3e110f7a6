import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** The PATH, and sbin: Debian keeps servers there, and leaves it off an ordinary user's PATH. */
export const searchPath = (): string => `${process.env.PATH ?? ''}:/usr/sbin:/sbin`;

export function locateProgram(name: string): string | undefined {
  const folders = searchPath().split(':').filter(Boolean);
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}
