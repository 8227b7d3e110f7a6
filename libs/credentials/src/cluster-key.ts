import { createHash } from 'node:crypto';
import type { MachineSecrets, SealedCredentials } from '@softmetal/contracts';
import { SecretKey, VersionedKey } from './secret-key';

export interface Login {
  username: string;
  password: string;
}

/** The alphabet has no character that a shell, a URL or an option parser treats specially. */
const PASSWORD_ALPHABET = 'abcdefghijkmnpqrstuvwxyz23456789';

/** 80 bits. Sixteen bytes is the longest password that every IPMI version and client takes. */
const PASSWORD_LENGTH = 16;

/** VNC uses only eight characters. libvirt keeps them in the clear, so they are not the BMC's. */
const VNC_PASSWORD_LENGTH = 8;

const passwordFrom = (bytes: Buffer, length: number): string =>
  [...bytes.subarray(0, length)]
    .map((byte) => PASSWORD_ALPHABET[byte % PASSWORD_ALPHABET.length])
    .join('');

export function credentialsDigest(credentials: SealedCredentials): string {
  const { username, sealedPassword, rotation, keyVersion } = credentials;
  const text = JSON.stringify([username, sealedPassword, rotation, keyVersion]);
  return createHash('sha256').update(text).digest('base64url').slice(0, 12);
}

/** The scheduler's secret. Passwords, tokens and the CA are derived from it, or sealed with it. */
export class ClusterKey extends VersionedKey {
  readonly versions: readonly [SecretKey, ...SecretKey[]];

  constructor(first: string, ...rotated: string[]) {
    super();
    this.versions = [new SecretKey(first), ...rotated.map((secret) => new SecretKey(secret))];
  }

  /** The cluster's ID, which no rotation changes. */
  get id(): string {
    return this.versions[0].id;
  }

  /** The number of the newest version. The first is 1. */
  get version(): number {
    return this.versions.length;
  }

  /** Lets our own services use a machine's BMC, whatever its password has been changed to. */
  operatorToken(machineUuid: string, version = this.version): string {
    return this.at(version).derive('operator-token', machineUuid).toString('base64url');
  }

  loginFor(machineUuid: string, credentials: SealedCredentials): Login {
    const { username, sealedPassword, rotation, keyVersion } = credentials;
    if (sealedPassword !== undefined) return { username, password: this.unseal(sealedPassword) };
    const subject = rotation ? `${machineUuid}/${rotation}` : machineUuid;
    const bytes = this.at(keyVersion).derive('bmc-password', subject);
    return { username, password: passwordFrom(bytes, PASSWORD_LENGTH) };
  }

  secretsFor(machineUuid: string, credentials: SealedCredentials): MachineSecrets {
    const vnc = this.at(credentials.keyVersion).derive('vnc-password', machineUuid);
    return {
      ...this.loginFor(machineUuid, credentials),
      vncPassword: passwordFrom(vnc, VNC_PASSWORD_LENGTH),
      token: this.operatorToken(machineUuid),
      credentials: credentialsDigest(credentials),
    };
  }

  at(version = 1): SecretKey {
    const key = this.versions[version - 1];
    if (key) return key;
    throw new Error(
      `version ${version} of the cluster key is needed, and this copy ends at ${this.version}`,
    );
  }
}
