/** A machine's UEFI variables and TPM state. They are small files in libvirt's own folders. */
import { posix } from 'node:path';
import pLimit from 'p-limit';
import {
  buildXml,
  type DomainRef,
  ErrorCode,
  type Libvirt,
  mediaPoolNameOf,
  parseXml,
  type PoolRef,
  unlessMissing,
  type VolumeRef,
} from '@softmetal/libvirt';

/** The files of a folder whose names have this start and end. */
export interface StatePlace {
  /** Goes into the name of a snapshot's copy, to say which place the file came from. */
  key: string;
  folder: string;
  stem: string;
  suffix?: string;
  /** The gateway has a pool for this folder, or may make one at any time. */
  isGateways?: boolean;
}

const OWN_POOL = 'softmetal-state-files';

/**
 * One place is used at a time, because they share `OWN_POOL`, and libvirt can deadlock on two copies in
 * opposite directions.
 */
const serialize = pLimit(1);

export async function statePlacesOf(
  libvirt: Libvirt,
  ref: DomainRef,
  mediaDirs: string[],
): Promise<StatePlace[]> {
  const domain = parseXml(await libvirt.domains.getXml(ref, { inactive: true }));
  const os = domain.child('os');
  // libvirt 9.0 and earlier name the file only in a running guest's XML.
  const nvram = posix.parse(
    os?.child('nvram')?.text || `/var/lib/libvirt/qemu/nvram/${ref.name}_VARS.fd`,
  );
  const hasNvram = os?.attribute('firmware') === 'efi' || os?.child('nvram') !== undefined;
  const hasTpm = domain.child('devices')?.child('tpm') !== undefined;
  return [
    ...(hasNvram ? [{ key: 'uefi', folder: nvram.dir, stem: `${nvram.name}.` }] : []),
    ...(hasTpm
      ? [{ key: 'tpm', folder: `/var/lib/libvirt/swtpm/${ref.uuid}/tpm2`, stem: 'tpm2-' }]
      : []),
    // The last folder is the one that the gateway uses now.
    ...mediaDirs.slice(-1).map((folder) => ({
      key: 'bmc',
      folder,
      stem: `${ref.uuid}-`,
      suffix: '.fd',
      isGateways: true,
    })),
  ];
}

/** Calls `use` with a pool of the place's folder and with its files, unless the folder does not exist. */
export function inPlace(
  { pools }: Libvirt,
  { folder, stem, suffix = '', isGateways }: StatePlace,
  use: (pool: PoolRef, files: VolumeRef[]) => Promise<void>,
): Promise<void> {
  return serialize(async () => {
    const leftOver = await pools.lookupByName(OWN_POOL);
    if (leftOver) await pools.destroy(leftOver);
    const name = isGateways ? mediaPoolNameOf(folder) : OWN_POOL;
    const xml = buildXml({ pool: { '@type': 'dir', name, target: { path: folder } } });
    const found = await pools.lookupByFolder(folder);
    if (found) await pools.refresh(found);
    const pool = found ?? (await unlessMissing(ErrorCode.system, () => pools.createXml(xml))());
    if (!pool) return;
    try {
      const all = await pools.listVolumes(pool);
      await use(
        pool,
        all.filter(({ name }) => name.startsWith(stem) && name.endsWith(suffix)),
      );
    } finally {
      if (pool.name === OWN_POOL) await pools.destroy(pool);
    }
  });
}
