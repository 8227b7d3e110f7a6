import { basename, dirname, join } from 'node:path';
import { UsageError } from '@softmetal/process';

export type Driver = 'qemu' | 'network' | 'storage';

export class InvalidLibvirtUriError extends UsageError {
  constructor(uri: string) {
    super(
      `"${uri}" is not a supported libvirt URI: use qemu:///system or qemu+unix:///system?socket=PATH`,
    );
  }
}

const modularName = (driver: Driver) => `virt${driver}d-sock`;

/** The sockets that `uri` may mean, in libvirt's own order: the modular daemon's, then libvirtd's. */
export function socketsOf(uri: string): string[] {
  const match = /^qemu(?:\+unix)?:\/\/\/system(?:\?socket=([^&#]+))?$/.exec(uri);
  if (!match) throw new InvalidLibvirtUriError(uri);
  if (match[1] === undefined) {
    return [modularName('qemu'), 'libvirt-sock'].map((name) => join('/run/libvirt', name));
  }
  try {
    return [decodeURIComponent(match[1])];
  } catch {
    throw new InvalidLibvirtUriError(uri);
  }
}

/** The socket of `driver`'s own daemon, if `qemuSocket` is that of a modular one. */
export function siblingSocket(qemuSocket: string, driver: Driver): string | undefined {
  return basename(qemuSocket) === modularName('qemu')
    ? join(dirname(qemuSocket), modularName(driver))
    : undefined;
}
