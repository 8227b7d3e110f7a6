/** Wipes and snapshots. A machine's placement carries one operation until its agent has carried it out. */
import * as z from 'zod';

export const MAX_SNAPSHOTS = 16;

/** The ID names the snapshot's files, so a reused name never refers to an older snapshot's files. */
export const FleetSnapshot = z.object({ name: z.string(), id: z.string(), time: z.string() });
export type FleetSnapshot = z.infer<typeof FleetSnapshot>;

export const Operation = z.object({
  id: z.string(),
  kind: z.enum(['wipe', 'snapshot', 'restore']),
  /** The ID of the snapshot that is made or restored. */
  snapshot: z.string().optional(),
  /** Whether a running machine is switched off. Otherwise the operation fails for it. */
  powerOff: z.boolean(),
  /** Why it has failed for good. Nothing acts on such an operation. */
  error: z.string().optional(),
});
export type Operation = z.infer<typeof Operation>;

export const isUnderWay = (operation: Operation | undefined): operation is Operation =>
  operation !== undefined && operation.error === undefined;

export const Outcome = Operation.pick({ id: true, error: true });
export type Outcome = z.infer<typeof Outcome>;

export const SnapshotView = z.object({
  name: z.string(),
  namespace: z.string(),
  fleet: z.string(),
  time: z.string(),
  phase: z.enum(['Creating', 'Ready']),
  /** How many of the fleet's present machines it holds. */
  machines: z.int(),
  bytes: z.number(),
});
export type SnapshotView = z.infer<typeof SnapshotView>;

/** The reason that a machine has while its operation is under way. */
export const OPERATION_REASON = 'OperationUnderWay';
