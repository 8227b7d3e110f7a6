import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { requireProgram } from '@softmetal/rig';

const word = (value) => [value & 0xff, value >> 8];
const movDx = (port) => [0xba, ...word(port)];
const outWord = (port, value) => [...movDx(port), 0xb8, ...word(value), 0xef];
const print = (text) => [
  ...movDx(0x3f8),
  ...[...Buffer.from(text)].flatMap((byte) => [0xb0, byte, 0xee]),
];
const ifKey = (key, label) => [0x3c, key.charCodeAt(0), 0x74, { to: label }];

/** Bytes, labels, and `{ to }` for the distance of a short jump. */
function assemble(program) {
  const labels = {};
  const code = [];
  for (const item of program) {
    if (typeof item === 'string') labels[item] = code.length;
    else code.push(item);
  }
  return code.map((item, at) => (item.to ? (labels[item.to] - at - 1) & 0xff : item));
}

const NMI_HANDLER_AT = 0x180;
const [PM1_STATUS, PM1_ENABLE, PM1_CONTROL] = [0x600, 0x602, 0x604];

/**
 * A disk whose boot sector prints `#label#` on the serial port, and obeys the ACPI power button.
 * It prints `#NMI#` on one. Typed at it, r reboots, p powers off, v prints 4 if the processor has
 * AMD-V and 0 if not, and any other key is echoed.
 */
export function guestDisk(label) {
  const disk = Buffer.alloc(1024 * 1024);
  const hookNmi = [
    0x31,
    0xc0,
    0x8e,
    0xd8,
    0xc7,
    0x06,
    8,
    0,
    ...word(0x7c00 + NMI_HANDLER_AT),
    0xa3,
    10,
    0,
  ];
  const sleep = [0xfb, 0xf4];
  const offIfButton = [...movDx(PM1_STATUS), 0xed, 0xf6, 0xc4, 0x01, 0x75, { to: 'off' }];
  const readKey = [0xb4, 0x01, 0xcd, 0x16, 0x74, { to: 'wait' }, 0xb4, 0x00, 0xcd, 0x16];
  const readSvmBit = [0x66, 0xb8, 1, 0, 0, 0x80, 0x0f, 0xa2, 0x88, 0xc8, 0x24, 0x04, 0x04, 0x30];
  const echo = [...movDx(0x3f8), 0xee, 0xeb, { to: 'wait' }];
  const halt = [0xf4, 0xeb, 0xfd];
  const program = [
    [...hookNmi, ...outWord(PM1_ENABLE, 0x100), ...print(`#${label}#`)],
    ['wait', ...sleep, ...offIfButton, ...readKey],
    [...ifKey('r', 'reboot'), ...ifKey('p', 'off'), ...ifKey('v', 'svm'), ...echo],
    ['svm', ...readSvmBit, ...echo],
    ['reboot', 0xb0, 0xfe, 0xe6, 0x64, ...halt],
    ['off', ...outWord(PM1_CONTROL, 0x2000), ...halt],
  ];
  disk.set(assemble(program.flat()));
  disk.set([0x60, ...print('#NMI#'), 0x61, 0xcf], NMI_HANDLER_AT);
  disk.set([0x55, 0xaa], 510);
  return disk;
}

/** The same guest on a CD that a legacy BIOS boots. */
export async function guestIso(label, scratch) {
  requireProgram('xorriso');
  const tree = await mkdtemp(join(scratch, 'iso-'));
  await writeFile(join(tree, 'boot.bin'), guestDisk(label).subarray(0, 2048));
  const boot = ['-b', 'boot.bin', '-no-emul-boot', '-boot-load-size', '4'];
  await execa('xorriso', ['-as', 'mkisofs', ...boot, '-o', `${tree}.iso`, tree]);
  return readFile(`${tree}.iso`);
}
