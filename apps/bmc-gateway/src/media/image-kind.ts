const ISO_SIGNATURE_AT = 0x8001;

/** How much of an image `kindOf` needs. */
export const HEAD_BYTES = ISO_SIGNATURE_AT + 5;

/** qcow, QED and VMDK. No firmware boots one, and libvirt would go after the files that it names. */
const CONTAINERS = ['QFI\xfb', 'QED\0', 'KDMV'];

export function kindOf(head: Buffer): 'container' | 'efi-program' | 'raw' {
  const has = (text: string, at = 0) => head.toString('latin1', at, at + text.length) === text;
  if (CONTAINERS.some((magic) => has(magic))) return 'container';
  return has('MZ') && !has('CD001', ISO_SIGNATURE_AT) ? 'efi-program' : 'raw';
}
