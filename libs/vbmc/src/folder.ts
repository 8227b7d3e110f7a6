import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { format } from '@softmetal/contracts';
import { type ClusterKey, readOrCreateClusterKey } from '@softmetal/credentials';
import { listIfPresent, readRecord, writeDurably, writeRecord } from '@softmetal/state-folder';

/** The most that IPMI 2.0 takes (sections 22.28 and 22.30). */
export const LOGIN_BYTES = { username: 16, password: 20 };

const VirtualBmc = z.object({
  format,
  /** The name of the domain. A domain that is defined anew under this name keeps the BMC. */
  name: z.string(),
  libvirtUri: z.string(),
  address: z.string(),
  port: z.int(),
  username: z.string(),
  sealedPassword: z.string(),
  /** Whether the BMC was started, and has not been stopped since. */
  active: z.boolean(),
});
export type VirtualBmc = z.infer<typeof VirtualBmc>;

/** The files of a standalone gateway, none of which a fleet's gateway uses. */
export class StandaloneFolder {
  readonly path: string;

  constructor(readonly stateDir: string) {
    this.path = join(stateDir, 'standalone');
  }

  key(): Promise<ClusterKey> {
    return readOrCreateClusterKey(join(this.path, 'seal.key'));
  }

  /**
   * Returns the BMCs in order of name. Only `softmetal vbmc` changes them, but a gateway may import
   * one.
   */
  async list(): Promise<VirtualBmc[]> {
    const folder = join(this.path, 'vbmc');
    const files = await listIfPresent(folder);
    const records = await Promise.all(
      files
        .filter((file) => file.endsWith('.json'))
        .map((file) => readRecord(join(folder, file), VirtualBmc)),
    );
    return records.filter((bmc) => bmc !== undefined).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  read(name: string): Promise<VirtualBmc | undefined> {
    return readRecord(this.fileOf(name), VirtualBmc);
  }

  write(bmc: VirtualBmc): Promise<void> {
    return writeRecord(this.fileOf(bmc.name), bmc);
  }

  remove(name: string): Promise<void> {
    return rm(this.fileOf(name), { force: true });
  }

  /** Whether the BMC in this folder of virtualbmc's has been imported before. */
  wasImported(name: string): boolean {
    return existsSync(join(this.path, 'imported', name));
  }

  markImported(name: string): Promise<void> {
    return writeDurably(join(this.path, 'imported', name), '');
  }

  /** A domain's name may be longer than a file's. */
  private fileOf(name: string): string {
    return join(this.path, 'vbmc', `${createHash('sha256').update(name).digest('hex')}.json`);
  }
}
