import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { messageOf, UsageError, writeDurably } from '@softmetal/process';
import { ClusterKey } from './cluster-key';

const MIN_SECRET_LENGTH = 32;

export async function readClusterKey(path: string): Promise<ClusterKey> {
  const text = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new UsageError(
      `cannot read the cluster key (${messageOf(error)}). Every service needs the same one: ` +
        'make it once with "openssl rand -base64 32", and name it with --cluster-key-file.',
    );
  });
  const secret = text.trim();
  if (secret.length < MIN_SECRET_LENGTH) {
    throw new UsageError(`${path}: a cluster key needs at least ${MIN_SECRET_LENGTH} characters`);
  }
  return new ClusterKey(secret);
}

export async function readOrCreateClusterKey(path: string): Promise<ClusterKey> {
  if (!existsSync(path)) await writeDurably(path, `${ClusterKey.generateSecret()}\n`);
  return readClusterKey(path);
}
