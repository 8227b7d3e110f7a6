export type ImageFormat = 'qcow2' | 'raw';

/** How much of a file `formatOf` needs. */
export const HEADER_BYTES = 512;

const EXTERNAL_DATA_FILE = 1n << 2n;

/** These formats would be mistaken for raw images, and would not boot. */
const OTHER_FORMATS = {
  gzip: '\x1f\x8b\x08',
  xz: '\xfd7zXZ',
  zstd: '\x28\xb5\x2f\xfd',
  bzip2: 'BZh',
  vmdk: 'KDMV',
  'a vmdk descriptor': '# Disk DescriptorFile',
  vhd: 'conectix',
  vhdx: 'vhdxfile',
  vdi: '<<< ',
  qed: 'QED\0',
};

export const isQcow = (header: Buffer): boolean => header.toString('latin1', 0, 4) === 'QFI\xfb';

/**
 * Throws for an image that cannot be a base. An image that names another file would let its guests
 * read that file on the host. QEMU's docs/interop/qcow2 describes the header.
 */
export function formatOf(header: Buffer): ImageFormat {
  if (header.length < HEADER_BYTES) throw new Error('it is too short to be a disk image');
  const start = header.toString('latin1');
  const other = Object.entries(OTHER_FORMATS).find(([, magic]) => start.startsWith(magic));
  if (other) throw new Error(`it is ${other[0]}: unpack it, or convert it to qcow2 or raw`);
  if (!isQcow(header)) return 'raw';

  const version = header.readUInt32BE(4);
  const flatten = 'flatten it with "qemu-img convert -O qcow2"';
  if (version < 2) throw new Error(`it is in the first qcow format: ${flatten}`);
  if (header.readBigUInt64BE(8) !== 0n) throw new Error(`it names a backing file: ${flatten}`);
  if (version > 2 && header.readBigUInt64BE(72) & EXTERNAL_DATA_FILE) {
    throw new Error(`it names an external data file: ${flatten}`);
  }
  return 'qcow2';
}

/** The size in bytes of the disk that an image holds, from its header and the length of its file. */
export function capacityOf(header: Buffer, fileBytes: number | undefined): number {
  if (formatOf(header) === 'qcow2') return Number(header.readBigUInt64BE(24));
  if (fileBytes === undefined)
    throw new Error('it is raw, and its server does not give its length');
  return fileBytes;
}
