/** Enough of VNC's protocol (RFC 6143) to log in on a viewer's behalf, and to keep a read-only viewer from typing. */
import { createCipheriv } from 'node:crypto';
import { once } from 'node:events';
import type { Duplex, Readable } from 'node:stream';

const VERSION = 'RFB 003.008\n';
const SECURITY = { none: 1, password: 2 };
const SHARED = 1;
const MAX_MESSAGE_BYTES = 64 * 1024;

async function read(stream: Readable, length: number, signal: AbortSignal): Promise<Buffer> {
  while (length > 0) {
    const bytes: unknown = stream.read(length);
    if (Buffer.isBuffer(bytes) && bytes.length === length) return bytes;
    await once(stream, 'readable', { signal });
  }
  return Buffer.alloc(0);
}

/** VNC's key has the bits of each byte reversed. Triple DES with one key thrice is DES, which OpenSSL has dropped. */
function answerChallenge(challenge: Buffer, password: string): Buffer {
  const reversed = (byte: number) =>
    parseInt(Array.from(byte.toString(2).padStart(8, '0')).reverse().join(''), 2);
  const key = Buffer.concat([Buffer.from(password)], 8).map(reversed);
  const cipher = createCipheriv('des-ede3', Buffer.concat([key, key, key]), null);
  return cipher.setAutoPadding(false).update(challenge);
}

/** Logs in to the server, and offers the viewer no login. Afterwards the two can be joined. */
export async function introduce(
  { server, viewer }: { server: Duplex; viewer: Duplex },
  password: string,
  signal: AbortSignal,
): Promise<void> {
  await read(server, VERSION.length, signal);
  server.write(VERSION);
  const offered = await read(server, (await read(server, 1, signal)).readUInt8(), signal);
  const security = offered.includes(SECURITY.none) ? SECURITY.none : SECURITY.password;
  server.write(Buffer.of(security));
  if (security === SECURITY.password)
    server.write(answerChallenge(await read(server, 16, signal), password));
  if ((await read(server, 4, signal)).readUInt32BE() !== 0)
    throw new Error('the screen has another password until the machine starts again');

  viewer.write(VERSION);
  if ((await read(viewer, VERSION.length, signal)).toString() !== VERSION)
    throw new Error('the viewer must speak RFB 3.8');
  viewer.write(Buffer.of(1, SECURITY.none));
  await read(viewer, 1, signal);
  viewer.write(Buffer.alloc(4));
  // The viewer's choice is ignored, because exclusive access would disconnect the other viewers.
  await read(viewer, 1, signal);
  server.write(Buffer.of(SHARED));
}

interface MessageKind {
  headBytes: number;
  restBytes?: (head: Buffer) => number;
  isInput?: boolean;
}

/** By a message's first byte: pixel format, encodings, a request for an update, key, pointer, and clipboard. */
const KINDS = new Map<number, MessageKind>([
  [0, { headBytes: 19 }],
  [2, { headBytes: 3, restBytes: (head) => 4 * head.readUInt16BE(1) }],
  [3, { headBytes: 9 }],
  [4, { headBytes: 7, isInput: true }],
  [5, { headBytes: 5, isInput: true }],
  [6, { headBytes: 7, restBytes: (head) => Math.abs(head.readInt32BE(3)), isInput: true }],
]);

/** Forwards a read-only viewer's messages, and drops its input. An unknown kind of message could be input, so it throws. */
export async function forwardLooks(
  viewer: Duplex,
  server: Duplex,
  signal: AbortSignal,
): Promise<never> {
  for (;;) {
    const type = await read(viewer, 1, signal);
    const kind = KINDS.get(type.readUInt8());
    const head = await read(viewer, kind?.headBytes ?? 0, signal);
    const restBytes = kind?.restBytes?.(head) ?? 0;
    if (!kind || restBytes > MAX_MESSAGE_BYTES) throw new Error('this token may only look');
    const message = Buffer.concat([type, head, await read(viewer, restBytes, signal)]);
    if (!kind.isInput && !server.write(message)) await once(server, 'drain', { signal });
  }
}
