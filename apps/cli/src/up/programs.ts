import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Debian keeps servers in sbin, which is not on an ordinary user's PATH. */
export function findProgram(name: string, debianPackage: string): string {
  const folders = [...(process.env.PATH ?? '').split(':'), '/usr/sbin', '/sbin'].filter(Boolean);
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (found !== undefined) return found;
  throw new Error(`${name} is not installed: install ${debianPackage}, or run "npm run setup"`);
}

/** This program, to run again with other arguments. */
export const self = (...args: string[]): [file: string, args: string[]] => [
  process.execPath,
  [process.argv[1] ?? 'softmetal', ...args],
];
