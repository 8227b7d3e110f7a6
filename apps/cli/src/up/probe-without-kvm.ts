/**
 * Fills libvirt's cache of QEMU's capabilities with a probe that finds no KVM. libvirt keeps such an
 * entry for as long as QEMU's user may not open /dev/kvm, and probes again by itself once it may.
 *
 * Only a short-lived daemon is kept from the device. The real one then starts as it always does,
 * under systemd or not, and so it sees every mount that the host makes later.
 */
import { execa } from 'execa';
import { searchPath } from '@softmetal/host-system';
import { Libvirt, LibvirtUnavailableError } from '@softmetal/libvirt';
import { Deadline } from '../client/deadline';

// The daemon shares only /var/cache/libvirt with the host, so it finds no guest or network to start.
// The file mounted over /dev/kvm must be closed to QEMU's user: libvirt would take /dev/null as usable.
// The shell stays as the first process to reap QEMU, or libvirt would wait 40 s for each to end.
const ISOLATED_DAEMON = `
  set -e
  for folder in /run /etc/libvirt /var/lib/libvirt; do
    mount --no-mtab -t tmpfs -o mode=755 none $folder
  done
  install --mode=600 /dev/null /run/kvm
  mount --no-mtab --bind /run/kvm /dev/kvm
  echo 'security_driver = "none"' > /etc/libvirt/qemu.conf
  echo 'auth_unix_rw = "none"' > /run/daemon.conf
  "$0" --config /run/daemon.conf --timeout 30 &
  wait $!`;

const NAMESPACES = ['--mount', '--net', '--pid', '--fork', '--kill-child', '--mount-proc'];

/** A cache entry holds only for the program that wrote it, so `program` is the one to start next. */
export async function probeWithoutKvm(program: string, socket: string): Promise<void> {
  const daemon = execa('unshare', [...NAMESPACES, 'sh', '-c', ISOLATED_DAEMON, program], {
    env: { PATH: searchPath() },
    killSignal: 'SIGKILL',
    reject: false,
  });
  const libvirt = new Libvirt(`qemu+unix:///system?socket=/proc/${daemon.pid ?? 0}/root${socket}`);
  try {
    await new Deadline(120_000).poll(async () => {
      if (daemon.pid === undefined || daemon.exitCode !== null) {
        const { stderr, shortMessage } = await daemon;
        throw new Error(stderr || shortMessage);
      }
      try {
        await libvirt.host.getCapabilities();
        return undefined;
      } catch (error) {
        if (error instanceof LibvirtUnavailableError) return error.reason;
        throw error;
      }
    });
  } finally {
    libvirt.close();
    daemon.kill();
    await daemon;
  }
}
