import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { execa } from 'execa';
import { socketsOf } from '@softmetal/libvirt';
import { hasCode, searchPath } from '@softmetal/process';
import { Deadline } from '../client/deadline';
import { findProgram } from './programs';

async function answers(...paths: string[]): Promise<boolean> {
  for (const path of paths) {
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return true;
    } catch (cause) {
      if (!hasCode(cause, 'EACCES')) continue;
      throw new Error(`you may not use ${path}: run as root, or join the group libvirt`, { cause });
    } finally {
      socket.destroy();
    }
  }
  return false;
}

/** A libvirtd started here outlives `up`, as the machines that it runs do. */
export async function ensureLibvirtd(uri: string): Promise<'running' | 'started'> {
  const sockets = socketsOf(uri);
  if (await answers(...sockets)) return 'running';
  if (uri.includes('?')) throw new Error(`no libvirt daemon listens on ${sockets.join()}`);
  if (process.getuid?.() !== 0)
    throw new Error('libvirtd is not running: start it, or run as root');

  const libvirtd = findProgram('libvirtd', 'libvirt-daemon-system');
  if (existsSync('/run/systemd/system')) {
    await execa('systemctl', ['start', 'libvirtd']);
  } else {
    // libvirtd runs dnsmasq and iptables from its PATH.
    const env = { PATH: searchPath() };
    if (!(await answers('/run/libvirt/virtlogd-sock'))) {
      await execa(findProgram('virtlogd', 'libvirt-daemon-system'), ['--daemon'], { env });
    }
    await execa(libvirtd, ['--daemon'], { env });
  }
  await new Deadline(30_000).until(async () =>
    (await answers(...sockets)) ? undefined : 'libvirtd was started, but does not listen',
  );
  return 'started';
}
