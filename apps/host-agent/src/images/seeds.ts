/** What a machine reads at its first boot. */
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import type { CloudInit, PlacedMachine } from '@softmetal/contracts';

/** cloud-init's NoCloud source: any file system with the label cidata. */
export async function noCloudImage(
  documents: CloudInit,
  { uuid, name }: PlacedMachine,
): Promise<Buffer> {
  const files = {
    'user-data': documents.userData ?? '',
    'meta-data':
      documents.metaData ?? JSON.stringify({ 'instance-id': uuid, 'local-hostname': name }),
    ...(documents.networkConfig !== undefined && { 'network-config': documents.networkConfig }),
  };
  const folder = await mkdtemp(join(tmpdir(), 'softmetal-seed-'));
  try {
    for (const [file, text] of Object.entries(files)) await writeFile(join(folder, file), text);
    const options = ['-as', 'mkisofs', '-quiet', '-volid', 'cidata', '-joliet', '-rock'];
    await execa('xorriso', [...options, '-output', 'seed.iso', ...Object.keys(files)], {
      cwd: folder,
    });
    return await readFile(join(folder, 'seed.iso'));
  } finally {
    await rm(folder, { recursive: true });
  }
}
