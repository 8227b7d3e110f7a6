/** What a BMC remembers. The gateway is its only writer. */
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { format } from '@softmetal/contracts';
import { hasCode, readRecord, writeRecord } from '@softmetal/process';
import { BootOverride, NO_OVERRIDE } from './boot-override';

const BmcState = z.object({ format, boot: BootOverride });
export type BmcState = z.infer<typeof BmcState>;

const SUFFIX = '.json';

/** One file for each machine whose settings have ever been changed. */
export class StateStore {
  constructor(private readonly folder: string) {}

  async read(uuid: string): Promise<BmcState> {
    return (await readRecord(this.pathOf(uuid), BmcState)) ?? { format: 1, boot: NO_OVERRIDE };
  }

  write(uuid: string, state: BmcState): Promise<void> {
    return writeRecord(this.pathOf(uuid), state);
  }

  remove(uuid: string): Promise<void> {
    return rm(this.pathOf(uuid), { force: true });
  }

  async uuids(): Promise<string[]> {
    const names = await readdir(this.folder).catch((error: unknown) => {
      if (hasCode(error, 'ENOENT')) return [];
      throw error;
    });
    return names.filter((name) => name.endsWith(SUFFIX)).map((name) => name.replace(SUFFIX, ''));
  }

  private pathOf(uuid: string): string {
    return join(this.folder, uuid + SUFFIX);
  }
}
