/** A key file holds a secret. Each rotation of the cluster key appends a line with another. */
import { existsSync } from 'node:fs';
import { link, readFile, realpath, rm } from 'node:fs/promises';
import { hasCode, messageOf, UsageError } from '@softmetal/errors';
import { draftOf, writeDurably } from '@softmetal/state-folder';
import { ClusterKey } from './cluster-key';
import { generateSecret } from './secret-key';

const MIN_SECRET_LENGTH = 32;

export function parseClusterKey(text: string, path: string): ClusterKey {
  const [first = '', ...rotated] = text.split('rotated:').map((secret) => secret.trim());
  if ([first, ...rotated].some(({ length }) => length < MIN_SECRET_LENGTH)) {
    throw new UsageError(`${path}: a cluster key needs at least ${MIN_SECRET_LENGTH} characters`);
  }
  return new ClusterKey(first, ...rotated);
}

export async function readClusterKey(path: string): Promise<ClusterKey> {
  const text = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new UsageError(
      `cannot read the cluster key (${messageOf(error)}). Every scheduler needs the same one: ` +
        'make it once with "openssl rand -base64 32", and name it with --cluster-key-file.',
    );
  });
  return parseClusterKey(text, path);
}

/** If several processes try at once, the first one wins, because a link never replaces a file. */
export async function readOrCreateSecret(path: string): Promise<string> {
  if (!existsSync(path)) {
    const draft = draftOf(path);
    await writeDurably(draft, `${generateSecret()}\n`);
    try {
      await link(draft, path);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
    } finally {
      await rm(draft);
    }
  }
  return (await readFile(path, 'utf8')).trim();
}

export async function readOrCreateClusterKey(path: string): Promise<ClusterKey> {
  return parseClusterKey(await readOrCreateSecret(path), path);
}

/**
 * Brings the file from the version before to `version`, in one atomic write. Processes that do so
 * at once agree on the new secret through a second file, so none overwrites a key that is in use.
 */
export async function rotateKeyFile(path: string, version: number): Promise<void> {
  const target = await realpath(path);
  const agreed = `${target}.${version}`;
  const secret = await readOrCreateSecret(agreed).catch((error: unknown) => {
    // Another process has finished, and removed it.
    if (!hasCode(error, 'ENOENT')) throw error;
  });
  const text = await readFile(target, 'utf8');
  if (secret && parseClusterKey(text, path).version === version - 1)
    await writeDurably(target, `${text.trimEnd()}\nrotated: ${secret}\n`);
  await rm(agreed, { force: true });
}
