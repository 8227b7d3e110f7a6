/** The cipher suites (section 22.15.2), and what they do to a packet (13.28, 13.29). */
import {
  createCipheriv,
  createDecipheriv,
  createHash,
  createHmac,
  randomBytes,
  timingSafeEqual,
} from 'node:crypto';
import { encodePacket, type Packet, RMCP_HEADER_BYTES, uint32 } from './rmcp';

export interface CipherSuite {
  id: number;
  /** The numbers of its authentication, integrity and confidentiality algorithms. */
  algorithms: readonly [number, number, number];
  hash: 'sha1' | 'sha256';
  /** How much of an HMAC is sent as an integrity check. */
  checkBytes: number;
}

/** Strongest first. Each authenticates and encrypts; suite 0, which does neither, is never offered. */
export const CIPHER_SUITES: readonly CipherSuite[] = [
  { id: 17, algorithms: [3, 4, 1], hash: 'sha256', checkBytes: 16 },
  { id: 3, algorithms: [1, 1, 1], hash: 'sha1', checkBytes: 12 },
];

const BLOCK_BYTES = 16;
const NEXT_HEADER = 0x07;

export function hmac(suite: CipherSuite, key: Buffer | string, ...parts: Uint8Array[]): Buffer {
  return createHmac(suite.hash, key).update(Buffer.concat(parts)).digest();
}

export function sameBytes(a: Buffer, b: Buffer): boolean {
  return a.length === b.length && timingSafeEqual(a, b);
}

type Contents = Pick<Packet, 'payloadType' | 'sessionId' | 'sequence' | 'payload'>;

/** What keeps others from forging a session's packets. */
export interface Protection {
  readonly version: Packet['version'];
  seal(contents: Contents): Buffer;
  /** The payload in the clear, if the packet was sealed with the same secret. */
  unseal(packet: Packet, datagram: Buffer): Buffer | undefined;
}

export const V15_PASSWORD_BYTES = 16;

/** IPMI 1.5 signs each packet with the password itself, and encrypts nothing (section 22.17.1). */
export class Md5Password implements Protection {
  readonly version = '1.5';
  private readonly key = Buffer.alloc(V15_PASSWORD_BYTES);

  constructor(password: string) {
    this.key.write(password);
  }

  seal(contents: Contents): Buffer {
    const authCode = this.authCodeOf(contents);
    return encodePacket({ ...contents, version: this.version, sealed: false, authCode });
  }

  unseal(packet: Packet): Buffer | undefined {
    const { authCode, payload } = packet;
    return authCode && sameBytes(authCode, this.authCodeOf(packet)) ? payload : undefined;
  }

  private authCodeOf({ sessionId, payload, sequence }: Contents): Buffer {
    const parts = [this.key, uint32(sessionId), payload, uint32(sequence), this.key];
    return createHash('md5').update(Buffer.concat(parts)).digest();
  }
}

export class SessionKeys implements Protection {
  readonly version = '2.0';
  private readonly integrityKey: Buffer;
  private readonly cipherKey: Buffer;

  /** Section 13.32. The constants are 20 bytes long whatever the hash. */
  constructor(
    private readonly suite: CipherSuite,
    sessionIntegrityKey: Buffer,
  ) {
    this.integrityKey = hmac(suite, sessionIntegrityKey, Buffer.alloc(20, 1));
    this.cipherKey = hmac(suite, sessionIntegrityKey, Buffer.alloc(20, 2)).subarray(0, BLOCK_BYTES);
  }

  seal({ payloadType, sessionId, sequence, payload: clear }: Contents): Buffer {
    const { version } = this;
    const payload = this.encrypt(clear);
    return this.sign(
      encodePacket({ version, payloadType, sealed: true, sessionId, sequence, payload }),
    );
  }

  unseal(packet: Packet, datagram: Buffer): Buffer | undefined {
    return packet.sealed && this.verify(datagram) ? this.decrypt(packet.payload) : undefined;
  }

  /** Adds the integrity trailer, padded so that the checked bytes are a multiple of four. */
  sign(datagram: Buffer): Buffer {
    const pad = -(datagram.length + 2) & 3;
    const padded = Buffer.concat([datagram, Buffer.alloc(pad, 0xff), Buffer.of(pad, NEXT_HEADER)]);
    return Buffer.concat([padded, this.checkOf(padded)]);
  }

  private verify(datagram: Buffer): boolean {
    const end = -this.suite.checkBytes;
    return sameBytes(datagram.subarray(end), this.checkOf(datagram.subarray(0, end)));
  }

  private encrypt(payload: Buffer): Buffer {
    const padBytes = -(payload.length + 1) & (BLOCK_BYTES - 1);
    const pad = Array.from({ length: padBytes }, (_, index) => index + 1);
    const iv = randomBytes(BLOCK_BYTES);
    const cipher = createCipheriv('aes-128-cbc', this.cipherKey, iv).setAutoPadding(false);
    const padded = Buffer.concat([payload, Buffer.of(...pad, padBytes)]);
    return Buffer.concat([iv, cipher.update(padded), cipher.final()]);
  }

  private decrypt(payload: Buffer): Buffer | undefined {
    if (payload.length < 2 * BLOCK_BYTES || payload.length % BLOCK_BYTES) return undefined;
    const iv = payload.subarray(0, BLOCK_BYTES);
    const cipher = createDecipheriv('aes-128-cbc', this.cipherKey, iv).setAutoPadding(false);
    const padded = Buffer.concat([cipher.update(payload.subarray(BLOCK_BYTES)), cipher.final()]);
    const padBytes = padded.readUInt8(padded.length - 1);
    return padBytes < padded.length ? padded.subarray(0, -1 - padBytes) : undefined;
  }

  private checkOf(datagram: Buffer): Buffer {
    const check = hmac(this.suite, this.integrityKey, datagram.subarray(RMCP_HEADER_BYTES));
    return check.subarray(0, this.suite.checkBytes);
  }
}
