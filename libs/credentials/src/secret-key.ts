import {
  createCipheriv,
  createDecipheriv,
  createECDH,
  createHmac,
  type ECDH,
  randomBytes,
} from 'node:crypto';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const SEAL_PREFIX = 'v1.';

export const CURVE = 'prime256v1';

export const generateSecret = (): string => randomBytes(32).toString('base64');

/** One random secret, from which keys for every purpose are derived. */
export class SecretKey {
  /** Identifies the key without revealing anything of it. */
  readonly id: string;

  readonly #secret: string;

  constructor(secret: string) {
    this.#secret = secret;
    this.id = this.derive('id').toString('hex', 0, 8);
  }

  /** 32 bytes for one purpose. The purposes are part of the stored format. */
  derive(purpose: string, subject = ''): Buffer {
    return createHmac('sha256', this.#secret).update(`softmetal/${purpose}\0${subject}`).digest();
  }

  deriveKeyPair(purpose: string): { scalar: Buffer; pair: ECDH } {
    const scalar = this.derive(purpose);
    // Clearing the top bit keeps the scalar below the order of the curve.
    scalar.writeUInt8(scalar.readUInt8(0) & 0x7f, 0);
    const pair = createECDH(CURVE);
    pair.setPrivateKey(scalar);
    return { scalar, pair };
  }

  /**
   * AES-256-GCM with a nonce derived from the text, so that applying a fleet again stores the
   * same bytes. All that this reveals is which sealed texts are equal.
   */
  seal(text: string): string {
    const nonce = this.derive('seal-nonce', text).subarray(0, NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.derive('seal'), nonce);
    const sealed = Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    return SEAL_PREFIX + sealed.toString('base64url');
  }

  /** Returns undefined for a text that is damaged, or was sealed with another key. */
  open(sealed: string): string | undefined {
    const bytes = Buffer.from(sealed.slice(SEAL_PREFIX.length), 'base64url');
    try {
      const nonce = bytes.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv('aes-256-gcm', this.derive('seal'), nonce, {
        authTagLength: TAG_BYTES,
      });
      decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      const body = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
      return Buffer.concat([body, decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }
}

/** A key and those that it has replaced, oldest first. The newest seals, and any of them unseals. */
export abstract class VersionedKey {
  abstract readonly versions: readonly [SecretKey, ...SecretKey[]];

  get newest(): SecretKey {
    return this.versions.at(-1) ?? this.versions[0];
  }

  seal(text: string): string {
    return this.newest.seal(text);
  }

  open(sealed: string): string | undefined {
    return this.versions.map((key) => key.open(sealed)).find((text) => text !== undefined);
  }

  unseal(sealed: string): string {
    const text = this.open(sealed);
    if (text !== undefined) return text;
    throw new Error('a sealed password is damaged, or was sealed with another cluster key');
  }

  /** Seals a text again with the newest key. One that cannot be opened is left as it is. */
  reseal(sealed: string): string {
    const text = this.open(sealed);
    return text === undefined ? sealed : this.seal(text);
  }
}
