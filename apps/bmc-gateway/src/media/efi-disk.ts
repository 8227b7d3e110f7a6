/**
 * A FAT16 file system that holds one program as \EFI\BOOT\BOOTX64.EFI, which UEFI boots from any
 * removable medium (UEFI 2.10, 3.5.1.1). The program comes last, so it can be written first.
 */
const SECTOR = 512;
const SECTORS_PER_CLUSTER = 64;
const CLUSTER = SECTORS_PER_CLUSTER * SECTOR;
const FAT_SECTORS = 256;
const ROOT_ENTRIES = 496;
const ENTRY = 32;

/** The count of clusters is what makes a file system FAT16. */
const MIN_CLUSTERS = 4096;
const MAX_CLUSTERS = 65_524;

const FAT_AT = SECTOR;
const ROOT_AT = FAT_AT + FAT_SECTORS * SECTOR;
const [EFI_FOLDER, BOOT_FOLDER, PROGRAM] = [2, 3, 4];
const END_OF_CHAIN = 0xffff;
const [FOLDER, FILE] = [0x10, 0x20];

const offsetOf = (cluster: number) => ROOT_AT + ROOT_ENTRIES * ENTRY + (cluster - 2) * CLUSTER;

export const PROGRAM_OFFSET = offsetOf(PROGRAM);
export const MAX_PROGRAM_BYTES = (MAX_CLUSTERS - 2) * CLUSTER;

/** `header` is all that comes before the program. */
export function efiDisk(programBytes: number): { header: Buffer; sizeBytes: number } {
  const end = PROGRAM + Math.ceil(programBytes / CLUSTER);
  const sizeBytes = offsetOf(Math.max(end, MIN_CLUSTERS + 2));
  const header = Buffer.alloc(PROGRAM_OFFSET);

  header.set([0xeb, 0x3c, 0x90, ...Buffer.from('MSWIN4.1')]);
  header.writeUInt16LE(SECTOR, 11);
  header.writeUInt8(SECTORS_PER_CLUSTER, 13);
  header.writeUInt16LE(FAT_AT / SECTOR, 14);
  header.writeUInt8(1, 16);
  header.writeUInt16LE(ROOT_ENTRIES, 17);
  header.writeUInt8(0xf8, 21);
  header.writeUInt16LE(FAT_SECTORS, 22);
  header.writeUInt32LE(sizeBytes / SECTOR, 32);
  header.writeUInt8(0x29, 38);
  header.write('HTTPBOOT   FAT16   ', 43);
  header.writeUInt16LE(0xaa55, 510);

  header.writeUInt16LE(0xfff8, FAT_AT);
  for (let cluster = 1; cluster < end; cluster++) {
    const continues = cluster >= PROGRAM && cluster + 1 < end;
    header.writeUInt16LE(continues ? cluster + 1 : END_OF_CHAIN, FAT_AT + 2 * cluster);
  }

  const dots = (self: number, parent: number) => [
    entry('.', FOLDER, self),
    entry('..', FOLDER, parent),
  ];
  const program = entry('BOOTX64 EFI', FILE, PROGRAM, programBytes);
  header.set(entry('EFI', FOLDER, EFI_FOLDER), ROOT_AT);
  header.set(
    Buffer.concat([...dots(EFI_FOLDER, 0), entry('BOOT', FOLDER, BOOT_FOLDER)]),
    offsetOf(EFI_FOLDER),
  );
  header.set(Buffer.concat([...dots(BOOT_FOLDER, EFI_FOLDER), program]), offsetOf(BOOT_FOLDER));
  return { header, sizeBytes };
}

function entry(name: string, attributes: number, cluster: number, bytes = 0): Buffer {
  const record = Buffer.alloc(ENTRY);
  record.write(name.padEnd(11));
  record.writeUInt8(attributes, 11);
  record.writeUInt16LE(cluster, 26);
  record.writeUInt32LE(bytes, 28);
  return record;
}
