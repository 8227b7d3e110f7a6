import { join } from 'node:path';
import { z } from 'zod';
import { format } from '@softmetal/contracts';
import { readRecord, writeRecord } from '@softmetal/process';

const Entry = z.object({
  /** How many of its disks have been handed to a domain, and so may hold data. */
  disks: z.int(),
  commissioned: z.boolean(),
});
export type LedgerEntry = z.infer<typeof Entry>;

const LedgerFile = z.object({ format, machines: z.record(z.string(), Entry) });

/**
 * What has been done for each machine that must never be done again. The domain says the same,
 * but can be undefined by hand; either of the two is enough.
 */
export class Ledger {
  private dirty = false;

  private constructor(
    private readonly path: string,
    private readonly entries: Map<string, LedgerEntry>,
  ) {}

  static async open(folder: string): Promise<Ledger> {
    const path = join(folder, 'ledger.json');
    const stored = await readRecord(path, LedgerFile);
    return new Ledger(path, new Map(Object.entries(stored?.machines ?? {})));
  }

  get(uuid: string): LedgerEntry | undefined {
    return this.entries.get(uuid);
  }

  set(uuid: string, entry: LedgerEntry): void {
    this.dirty ||= JSON.stringify(entry) !== JSON.stringify(this.entries.get(uuid));
    this.entries.set(uuid, entry);
  }

  delete(uuid: string): void {
    if (this.entries.delete(uuid)) this.dirty = true;
  }

  async save(): Promise<void> {
    if (!this.dirty) return;
    await writeRecord(this.path, { format: 1, machines: Object.fromEntries(this.entries) });
    this.dirty = false;
  }
}
