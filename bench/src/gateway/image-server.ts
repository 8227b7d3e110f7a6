/** A program that serves /N: iPXE's ISO, padded with random bytes to N MiB. It reads no disk. */
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { pipeline } from 'node:stream';

const MiB = 2 ** 20;
const start = Buffer.concat([readFileSync('/usr/lib/ipxe/ipxe.iso'), randomBytes(7 * MiB)]);

function* image(sizeMiB: number): Generator<Buffer> {
  for (let at = 0; at < sizeMiB; at++) {
    const offset = (at % Math.floor(start.length / MiB)) * MiB;
    yield start.subarray(offset, offset + MiB);
  }
}

const [host, port] = process.argv.slice(2);
createServer(({ url = '' }, response) => {
  const sizeMiB = Number(url.slice(1));
  response.setHeader('content-length', sizeMiB * MiB).setHeader('etag', `"${sizeMiB}"`);
  pipeline(image(sizeMiB), response, () => undefined);
}).listen(Number(port), host, () => console.log('listening'));
