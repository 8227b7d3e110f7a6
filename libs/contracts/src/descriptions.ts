/** What `describe` and `apply --dry-run` show beyond the lists. */
import * as z from 'zod';
import { HugepageSize } from './fleet';
import { Unplaced } from './views';

/** Why one host, or one of its cells, does not take a machine. */
export const Obstacle = z.object({
  host: z.string(),
  cell: z.int().optional(),
  reason: z.string(),
  message: z.string(),
});
export type Obstacle = z.infer<typeof Obstacle>;

const Usage = z.object({ total: z.number(), ours: z.number(), others: z.number() });

/** `held`: a machine has given it up, but has not restarted since. */
const owned = { machine: z.string().optional() };

export const CellView = z.object({
  id: z.int(),
  cores: z.array(
    z.object({
      threads: z.array(z.int()),
      use: z.enum(['dedicated', 'held', 'others', 'shared', 'excluded', 'free']),
      ...owned,
    }),
  ),
  memoryMiB: Usage,
  hugepages: z.partialRecord(HugepageSize, Usage),
  vfs: z.array(
    z.object({
      address: z.string(),
      pf: z.string(),
      use: z.enum(['dedicated', 'held', 'others', 'free']),
      ...owned,
    }),
  ),
});
export type CellView = z.infer<typeof CellView>;

const Affected = z.object({ name: z.string(), namespace: z.string(), host: z.string() });

/** What applying a manifest would do to machines. */
export const Preview = z.object({
  added: z.array(Affected),
  changed: z.array(Affected.extend({ changes: z.array(z.string()), needsRestart: z.boolean() })),
  removed: z.array(Affected),
  unplaced: z.array(Unplaced),
  /** How many more the four lists would hold, were a message not limited in size. */
  omitted: z.int(),
});
export type Preview = z.infer<typeof Preview>;
