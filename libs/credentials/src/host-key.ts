import { createECDH, type ECDH } from 'node:crypto';
import type { SealedToHost } from '@softmetal/contracts';
import { CURVE, SecretKey } from './secret-key';

const sharedKey = (own: ECDH, otherPublicKey: string): SecretKey =>
  new SecretKey(own.computeSecret(otherPublicKey, 'base64url', 'base64url'));

/** ECIES: the text is sealed with a secret that a throwaway key pair shares with the host's. */
export function sealToHost(publicKey: string, text: string): SealedToHost {
  const sender = createECDH(CURVE);
  const senderKey = sender.generateKeys('base64url');
  return { senderKey, sealed: sharedKey(sender, publicKey).seal(text) };
}

/** A secret that a host makes for itself, and that never leaves it. */
export class HostKey extends SecretKey {
  readonly versions = [this] as const;

  readonly #pair = this.deriveKeyPair('host-encryption').pair;

  get publicKey(): string {
    return this.#pair.getPublicKey('base64url');
  }

  /** Returns undefined for a message that was sealed to another host. */
  receive({ senderKey, sealed }: SealedToHost): string | undefined {
    return sharedKey(this.#pair, senderKey).open(sealed);
  }
}
