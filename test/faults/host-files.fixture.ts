import { readFileSync } from 'node:fs';

/** Undefined for what is not there, or has just gone. */
export function ifPresent(read) {
  try {
    return read();
  } catch (error) {
    if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
  }
}

export const readText = (host, path) => ifPresent(() => readFileSync(host.path(path), 'latin1'));
