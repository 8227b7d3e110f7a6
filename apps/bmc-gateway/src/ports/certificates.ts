import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { hostname, networkInterfaces } from 'node:os';
import { createSecureContext, type TlsOptions } from 'node:tls';
import {
  CLUSTER_SERVER_NAME,
  type ClusterKey,
  issueServerCertificate,
} from '@softmetal/credentials';
import { messageOf, UsageError } from '@softmetal/process';

/** What to present at a machine's own address or, given none, at the host's. */
export type Certificates = (address?: string) => Promise<TlsOptions>;

interface CertificateFlags {
  bind: string;
  bmcAddress?: string;
  sslCertificate?: string;
  sslKey?: string;
}

/** Every name by which a client may reach the gateway. */
function hostNames({ bind, bmcAddress }: CertificateFlags): string[] {
  const everywhere = bind === '0.0.0.0' || bind === '::';
  const local = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  const bound = everywhere ? local.map(({ address }) => address) : [bind];
  return [...new Set([bmcAddress ?? 'localhost', ...bound, 'localhost', hostname()])];
}

async function readPem(flag: string, path: string, what: string, parse: (pem: string) => unknown) {
  const pem = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new UsageError(`${flag}: cannot read ${path}: ${messageOf(error)}`);
  });
  try {
    parse(pem);
    return pem;
  } catch (error) {
    throw new UsageError(`${flag}: ${path} is not ${what}: ${messageOf(error)}`);
  }
}

/** The user's own certificate and key, if the flags name them. */
export async function readOwnCertificate({
  sslCertificate,
  sslKey,
}: Omit<CertificateFlags, 'bind'>): Promise<{ cert: string; key: string } | undefined> {
  if (sslCertificate === undefined && sslKey === undefined) return undefined;
  if (sslCertificate === undefined || sslKey === undefined) {
    throw new UsageError('give both --ssl-certificate and --ssl-key, or neither');
  }
  const cert = await readPem('--ssl-certificate', sslCertificate, 'a PEM certificate', (pem) =>
    createSecureContext({ cert: pem || ' ' }),
  );
  const key = await readPem('--ssl-key', sslKey, 'an unencrypted PEM key', (pem) =>
    // Without a passphrase, OpenSSL would ask the terminal for one.
    createPrivateKey({ key: pem, passphrase: '' }),
  );
  if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) {
    throw new UsageError(`--ssl-key: ${sslKey} is not the key of ${sslCertificate}`);
  }
  return { cert, key };
}

/** The user's certificate or else the cluster's, but always the cluster's to our own clients. */
export async function certificatesOf(
  key: ClusterKey,
  flags: CertificateFlags,
): Promise<Certificates> {
  const own = await readOwnCertificate(flags);
  const cluster = createSecureContext(await issueServerCertificate(key, [CLUSTER_SERVER_NAME]));
  return async (address) => ({
    ...(own ?? (await issueServerCertificate(key, address ? [address] : hostNames(flags)))),
    SNICallback: (name, use) => use(null, name === CLUSTER_SERVER_NAME ? cluster : undefined),
  });
}
