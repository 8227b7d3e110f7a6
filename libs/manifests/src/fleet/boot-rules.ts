/** Rules for what a machine boots from: its firmware, images and first-boot data. */
import { type Disk, isIgnition } from '@softmetal/contracts';
import type { Issue, Path } from '../problem';
import type { DraftSet } from './draft';

/** It is stored with the placement of each host, which has to fit in a message. */
const MAX_FIRST_BOOT_KIB = 256;

export function* checkFirstBoot(set: DraftSet, at: Path): Generator<Issue> {
  const { secureBoot, firmware, ignition, cloudInit, disks = [] } = set;
  if (secureBoot && firmware === 'bios') {
    yield { path: [...at, 'secureBoot'], message: 'needs firmware: uefi' };
  }
  if (ignition !== undefined && !isIgnition(ignition)) {
    const message = 'must be JSON with ignition.version, as butane prints it';
    yield { path: [...at, 'ignition'], message };
  }
  if ('ignition' in set && 'ignitionVolume' in set) {
    yield { path: [...at, 'ignitionVolume'], message: 'cannot go with ignition; remove one' };
  }
  for (const [field, value] of Object.entries({ ignition, cloudInit })) {
    if (Buffer.byteLength(JSON.stringify(value ?? '')) <= MAX_FIRST_BOOT_KIB * 1024) continue;
    const message = `is over ${MAX_FIRST_BOOT_KIB} KiB; serve the bulk over HTTP, and name its URL here`;
    yield { path: [...at, field], message };
  }
  for (const [index, disk] of disks.entries()) yield* checkImage(disk, [...at, 'disks', index]);
}

function* checkImage({ size, image, sparse }: Partial<Disk>, disk: Path): Generator<Issue> {
  if (!image && size === undefined) {
    yield {
      path: [...disk, 'size'],
      message: 'is required without an image; give one such as 20Gi',
    };
  }
  if (!image) return;
  const at = (field?: string): Path => [...disk, 'image', ...(field ? [field] : [])];
  if (sparse === false) {
    yield {
      path: [...disk, 'sparse'],
      message: 'a clone of an image is always sparse; remove one',
    };
  }
  if (('url' in image || 'sha256' in image) === 'volume' in image) {
    yield { path: at(), message: 'give either url and sha256, or volume' };
  } else if (!('volume' in image)) {
    if ('pool' in image) yield { path: at('pool'), message: 'goes with volume, not with url' };
    if (!('url' in image)) yield { path: at('url'), message: 'is required with sha256' };
    if (!('sha256' in image)) {
      yield { path: at('sha256'), message: 'is required with url; sha256sum prints it' };
    }
  }
  if (image.url === undefined) return;
  const url = URL.parse(image.url);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    yield {
      path: at('url'),
      message: 'must be an http or https URL; for a local file, use volume',
    };
  } else if (url.username || url.password) {
    yield { path: at('url'), message: 'must not hold a login, which every host would store' };
  }
}
