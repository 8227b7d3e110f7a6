/**
 * Certificate authorities whose keys are derived from a secret, so that none is ever stored. The
 * cluster has one for clients, and each host has one for our own connections to its gateway.
 */
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import 'reflect-metadata';
import { p256 } from '@noble/curves/nist.js';
import * as x509 from '@peculiar/x509';
import type { SecretKey } from './secret-key';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** The dates are fixed, so that a CA's certificate is the same whenever it is made. */
const VALIDITY = { notBefore: new Date('2020-01-01Z'), notAfter: new Date('2099-12-31Z') };

const DAY_MS = 86_400_000;

/** Each version of the key gives the CA another key pair, under the same name. */
interface AuthorityKey {
  id: string;
  versions: readonly SecretKey[];
}

interface Authority {
  name: string;
  keys: webcrypto.CryptoKeyPair;
  /** Signs as RFC 6979 says. WebCrypto's own signatures are random. */
  signer: webcrypto.Crypto;
  certificate: string;
  /** Certificates in which each earlier version vouches for the next, newest first. */
  links: string;
}

const pemOf = (certificate: x509.X509Certificate): string => `${certificate.toString('pem')}\n`;

async function keysOf(key: SecretKey): Promise<Pick<Authority, 'keys' | 'signer'>> {
  const { scalar, pair } = key.deriveKeyPair('certificate-authority');
  const point = pair.getPublicKey();
  const publicJwk = {
    kty: 'EC',
    crv: 'P-256',
    x: point.toString('base64url', 1, 33),
    y: point.toString('base64url', 33),
  };
  const privateJwk = { ...publicJwk, d: scalar.toString('base64url') };
  const { subtle } = webcrypto;
  const keys = {
    publicKey: await subtle.importKey('jwk', publicJwk, ALGORITHM, true, ['verify']),
    privateKey: await subtle.importKey('jwk', privateJwk, ALGORITHM, false, ['sign']),
  };
  const sign = (_algorithm: unknown, _key: unknown, data: ArrayBuffer) =>
    Promise.resolve(p256.sign(new Uint8Array(data), new Uint8Array(scalar)).buffer);
  // The generator calls only these two functions of the provider that it is given.
  const signer = { subtle: { exportKey: subtle.exportKey.bind(subtle), sign } };
  return { keys, signer: signer as unknown as Authority['signer'] };
}

async function makeAuthority(key: SecretKey, before: AuthorityKey): Promise<Authority> {
  const own = { name: `CN=softmetal CA ${before.id}`, ...(await keysOf(key)) };
  const { name, keys } = own;
  const version = before.versions.length + 1;
  const signedBy = async (issuer: typeof own, serial: number, ...more: x509.Extension[]) => {
    const extensions = [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ...more,
    ];
    const fields = {
      serialNumber: serial.toString(16).padStart(2, '0'),
      subject: name,
      issuer: name,
      ...VALIDITY,
      publicKey: keys.publicKey,
      signingKey: issuer.keys.privateKey,
      signingAlgorithm: ALGORITHM,
      extensions,
    };
    return pemOf(await x509.X509CertificateGenerator.create(fields, issuer.signer));
  };
  const certificate = await signedBy(own, 2 * version - 1);
  if (version === 1) return { ...own, certificate, links: '' };

  // A certificate that is issued under its own name does not count in a path's length (RFC 5280, 6.1).
  const former = await authorityOf(before);
  const formerId = await x509.AuthorityKeyIdentifierExtension.create(former.keys.publicKey);
  const link = await signedBy(former, 2 * version - 2, formerId);
  return { ...own, certificate, links: link + former.links };
}

const authorities = new WeakMap<SecretKey, Promise<Authority>>();

function authorityOf({ id, versions }: AuthorityKey): Promise<Authority> {
  const key = versions.at(-1);
  if (!key) throw new Error('a CA needs a key');
  const authority =
    authorities.get(key) ?? makeAuthority(key, { id, versions: versions.slice(0, -1) });
  authorities.set(key, authority);
  return authority;
}

/** The certificate that clients trust, in PEM. */
export async function authorityCertificate(key: AuthorityKey): Promise<string> {
  return (await authorityOf(key)).certificate;
}

/**
 * A new key and server certificate, in PEM, for the given addresses and host names. The certificate
 * comes with the chain that leads to every earlier version of the CA. The default lifetime is for a
 * key that lives only as long as its process.
 */
export async function issueServerCertificate(
  key: AuthorityKey,
  names: readonly string[],
  lifetimeMs = 3650 * DAY_MS,
): Promise<{ key: string; cert: string }> {
  const authority = await authorityOf(key);
  const server = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject: 'CN=softmetal BMC',
    issuer: authority.name,
    // The certificate is valid from yesterday, for clients whose clocks are behind.
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + lifetimeMs),
    publicKey: server.publicKey,
    signingKey: authority.keys.privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(
        names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
      await x509.SubjectKeyIdentifierExtension.create(server.publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(authority.keys.publicKey),
    ],
  });
  return {
    key: KeyObject.from(server.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
    cert: pemOf(certificate) + authority.links,
  };
}
