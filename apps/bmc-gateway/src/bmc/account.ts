import { createHash, timingSafeEqual } from 'node:crypto';
import * as z from 'zod';
import type { Login, VersionedKey } from '@softmetal/credentials';
import { UnsupportedError } from './errors';

/** IPMI 2.0 takes no longer password. */
const MAX_PASSWORD_BYTES = 20;

/** Seals what a BMC stores, and knows the login of our own services. */
export type BmcKey = VersionedKey & { operatorToken(uuid: string): string | undefined };

export const ChangedPassword = z.object({
  sealed: z.string(),
  /**
   * Identifies the login that this password overrides. It stops applying when the BMC is given
   * another login.
   */
  over: z.string(),
});
export type ChangedPassword = z.infer<typeof ChangedPassword>;

export const sha256 = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Every digest has the same length, so comparing two takes constant time. */
export const digestOf = ({ username, password }: Login): Buffer =>
  sha256(`${username}\0${password}`);

/**
 * A BMC's only login. It is the one that the BMC was given, unless its password has been changed
 * since.
 */
export class Account {
  #given: Login | undefined;
  #current: { login: Login; digest: Buffer } | undefined;
  /** This is undefined while the machine has no token. */
  operatorDigest: Buffer | undefined;

  constructor(
    private readonly key: BmcKey,
    private readonly uuid: string,
  ) {}

  get given(): Login | undefined {
    return this.#given;
  }

  get login(): Login | undefined {
    return this.#current?.login;
  }

  /** Returns whether the login has changed. */
  set(given: Login | undefined, changed: ChangedPassword | undefined): boolean {
    this.#given = given;
    const token = this.key.operatorToken(this.uuid);
    this.operatorDigest = token === undefined ? undefined : sha256(token);
    const login =
      given && changed && this.applies(changed)
        ? { ...given, password: this.key.unseal(changed.sealed) }
        : given;
    if (login ? this.accepts(digestOf(login)) : !this.#current) return false;
    this.#current = login && { login, digest: digestOf(login) };
    return true;
  }

  /** Returns whether the login has changed. */
  change(changed: ChangedPassword): boolean {
    return this.set(this.#given, changed);
  }

  applies({ over }: ChangedPassword): boolean {
    const given = this.#given;
    return given !== undefined && this.key.versions.some((key) => over === nameOf(given, key));
  }

  /**
   * Returns a stored password as it should be stored now: under the newest key, or not at all if it
   * no longer applies. One that no key opens is kept, in case its key comes back.
   */
  migrate(changed: ChangedPassword): ChangedPassword | undefined {
    const password = this.key.open(changed.sealed);
    if (password === undefined) return changed;
    return this.applies(changed) ? this.seal(password) : undefined;
  }

  accepts(loginDigest: Buffer): boolean {
    return this.#current !== undefined && timingSafeEqual(loginDigest, this.#current.digest);
  }

  acceptsOperatorToken(token: string): boolean {
    return this.operatorDigest !== undefined && timingSafeEqual(sha256(token), this.operatorDigest);
  }

  seal(password: string): ChangedPassword {
    if (!this.#given) throw new UnsupportedError('this BMC has no login of its own');
    if (!password || password.includes('\0') || Buffer.byteLength(password) > MAX_PASSWORD_BYTES) {
      throw new UnsupportedError(`a password has 1 to ${MAX_PASSWORD_BYTES} bytes, and no NUL`);
    }
    return { sealed: this.key.seal(password), over: nameOf(this.#given, this.key.newest) };
  }
}

const nameOf = ({ username, password }: Login, key: BmcKey['newest']): string =>
  key.derive('bmc-login', `${username}\0${password}`).toString('base64url');
