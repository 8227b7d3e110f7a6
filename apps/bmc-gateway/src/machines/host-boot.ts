import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { buildXml, type Libvirt } from '@softmetal/libvirt';

const MARKER = { name: 'softmetal-boot', target: { path: '/run/libvirt/softmetal-boot' } };

/**
 * Names this boot of libvirt's host by the random UUID of an empty, transient pool. That lives in
 * libvirt's run directory, so it outlasts the daemon and the gateway's container, but no reboot.
 */
export async function hostBootOf({ pools }: Libvirt): Promise<string> {
  const xml = buildXml({ pool: { '@type': 'dir', ...MARKER } });
  const pool =
    (await pools.lookupByName(MARKER.name)) ?? (await pools.createXml(xml, { build: true }));
  return pool.uuid;
}

/** Only systemd can say, and only to a gateway that runs under it. */
export async function hostIsStopping(): Promise<boolean> {
  if (!existsSync('/run/systemd/system')) return false;
  const { stdout } = await execa('systemctl', ['is-system-running'], {
    reject: false,
    timeout: 2000,
  });
  return stdout === 'stopping';
}
