import { createHash } from 'node:crypto';
import { join } from 'node:path';
import pLimit from 'p-limit';
import * as z from 'zod';
import { format } from '@softmetal/contracts';
import { readRecord, writeRecord } from '@softmetal/state-folder';

const MachineEntry = z.object({
  /** The size of each disk that has been handed to a domain, and so may hold data. */
  diskBytes: z.array(z.int()),
  /** --pool-dir as it was for this machine. */
  poolDir: z.string(),
  commissioned: z.boolean(),
  /**
   * A digest of the definition as libvirt printed it back. A different one means an edit by hand.
   */
  printed: z.string(),
});
export type MachineEntry = z.infer<typeof MachineEntry>;

const PlacedAddress = z.object({ bridge: z.string(), address: z.string() });
export type PlacedAddress = z.infer<typeof PlacedAddress>;

const LedgerFile = z.object({
  format,
  machines: z.record(z.string(), MachineEntry),
  networks: z.record(z.string(), z.string()),
  addresses: z.record(z.string(), PlacedAddress),
  trustedVfs: z.array(z.string()).default([]),
});
type LedgerFile = z.infer<typeof LedgerFile>;

/**
 * What the agent has done, in agent/ledger.json. A machine's disks must never be made again, and
 * its self-test never repeated, so the domain records those too. Either record is enough.
 */
export class Ledger {
  /** The keys are machines' UUIDs. */
  readonly machines: Map<string, MachineEntry>;
  /** By network name, a digest of its leases and of its definition as libvirt printed it back. */
  readonly networks: Map<string, string>;
  /** BMCs' addresses, by their machine's UUID. */
  readonly addresses: Map<string, PlacedAddress>;
  /** The PCI addresses of the VFs that the agent has made trusted. */
  readonly trustedVfs: Set<string>;

  private readonly serialize = pLimit(1);
  private saved: string;

  private constructor(
    private readonly path: string,
    stored: LedgerFile | undefined,
  ) {
    this.machines = new Map(Object.entries(stored?.machines ?? {}));
    this.networks = new Map(Object.entries(stored?.networks ?? {}));
    this.addresses = new Map(Object.entries(stored?.addresses ?? {}));
    this.trustedVfs = new Set(stored?.trustedVfs);
    this.saved = JSON.stringify(this.toRecord());
  }

  static async open(folder: string): Promise<Ledger> {
    const path = join(folder, 'ledger.json');
    return new Ledger(path, await readRecord(path, LedgerFile));
  }

  /** Writes only if something has changed. */
  save(): Promise<void> {
    return this.serialize(async () => {
      const record = this.toRecord();
      const text = JSON.stringify(record);
      if (text !== this.saved) await writeRecord(this.path, record);
      this.saved = text;
    });
  }

  private toRecord(): LedgerFile {
    return {
      format: 1,
      machines: Object.fromEntries(this.machines),
      networks: Object.fromEntries(this.networks),
      addresses: Object.fromEntries(this.addresses),
      trustedVfs: [...this.trustedVfs],
    };
  }
}

/** Returns a short hash, which is equal for values that are equal as JSON. */
export function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
