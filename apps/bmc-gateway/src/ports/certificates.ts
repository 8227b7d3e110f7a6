import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { gatewayNamesOf } from '@softmetal/command-line';
import {
  CLUSTER_SERVER_NAME,
  issueServerCertificate,
  type Keyring,
  type OwnCertificateFlags,
  readOwnCertificate,
} from '@softmetal/credentials';

export interface Certificates {
  /** Returns the certificate for a machine's own address or, without an address, for the host's. */
  at(address?: string): Promise<SecureContextOptions>;
  /** Returns the certificate for a server name (SNI), or undefined to use the one from `at`. */
  named?(name: string): SecureContext | undefined;
}

interface CertificateFlags extends OwnCertificateFlags {
  bind: string;
  bmcAddress?: string;
}

/**
 * Clients get the user's certificate if there is one, and otherwise the one that the scheduler has
 * sent. Until it has, the gateway issues its own: from the cluster's CA if it can read that key.
 */
export async function certificatesOf(
  keyring: Keyring,
  flags: CertificateFlags,
): Promise<Certificates> {
  const own = await readOwnCertificate(flags);
  const { hostKey, clusterKey = hostKey } = keyring;
  const [ofHost, ofCluster] = await Promise.all(
    [hostKey, clusterKey].map(async (key) =>
      createSecureContext(await issueServerCertificate(key, [CLUSTER_SERVER_NAME])),
    ),
  );
  return {
    at: async (address) =>
      own ??
      keyring.secrets?.tls ??
      issueServerCertificate(
        keyring.clusterKey ?? hostKey,
        address ? [address] : gatewayNamesOf(flags),
      ),
    // A first-release agent or scheduler trusts only the cluster's CA. With either, this host has no secrets.
    named: (name) =>
      name === CLUSTER_SERVER_NAME ? (keyring.secrets ? ofHost : ofCluster) : undefined,
  };
}
