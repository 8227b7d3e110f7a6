/** Stands for bytes that are not text. They are harmless in a comment, and refused elsewhere. */
export const UNDECODABLE = '\uFFFD';

/** YAML 1.2 §5.2: without a byte-order mark, the first character is taken to be ASCII. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return 'utf-8';
}

/** Text with "\n" line ends and no byte-order marks, of which `cat` leaves one per file. */
export function decode(content: Uint8Array | string): string {
  const text =
    typeof content === 'string' ? content : new TextDecoder(encodingOf(content)).decode(content);
  return text.replace(/\r{1,2}\n|\r/g, '\n').replace(/^\uFEFF+/gm, '');
}
