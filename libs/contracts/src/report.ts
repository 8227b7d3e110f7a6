import * as z from 'zod';
import { BmcStatus } from './bmc-control';
import { Host } from './host';
import { Outcome } from './operations';
import { format } from './placement';
import { HostKeys } from './secrets';
import { SimulatedPorts } from './simulation';

export const Power = z.enum(['On', 'Off']);
export type Power = z.infer<typeof Power>;

export const Check = z.object({
  name: z.string(),
  /** A failed check keeps new machines off the host; a warning does not. */
  result: z.enum(['ok', 'warning', 'failed']),
  detail: z.string(),
  remedy: z.string().optional(),
});
export type Check = z.infer<typeof Check>;

export const MachineReport = z.object({
  uuid: z.string(),
  name: z.string(),
  namespace: z.string(),
  bmcPort: z.int(),
  bmcAddress: z.string().optional(),
  /** On a simulated host, these stand in place of the two fields above. */
  ports: SimulatedPorts.optional(),
  /** Removed: domain, volumes and NVRAM are gone. Unknown: libvirt does not answer. */
  phase: z.enum(['Preparing', 'Testing', 'Ready', 'Failed', 'Removing', 'Removed', 'Unknown']),
  phaseSince: z.string().optional(),
  power: Power.optional(),
  /**
   * Identifies the running guest. It differs after each start, and is absent while the machine is
   * off.
   */
  guest: z.string().optional(),
  powerSince: z.string().optional(),
  /**
   * Whether the guest runs with other hardware than the machine is defined with. Only `false`
   * releases the former claims, because an absent value means that the agent could not tell.
   */
  pending: z.boolean().optional(),
  /** How many disks exist. It is set only if the next one could not be made. */
  disksMade: z.int().optional(),
  /**
   * The machine's networks that belong to somebody else on this host. The planned addresses do not
   * apply on them.
   */
  borrowedNetworks: z.array(z.string()).optional(),
  ...BmcStatus.shape,
  /** How the operation in its placement has ended. */
  outcome: Outcome.optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
});
export type MachineReport = z.infer<typeof MachineReport>;

export const Report = z.object({
  format,
  host: Host,
  /** The cluster's ID. It is empty until a new host has been sent its secrets. */
  cluster: z.string(),
  /** The first release's agent has none. */
  keys: HostKeys.optional(),
  installation: z.string().regex(/^[0-9a-f]+$/),
  checks: z.array(Check),
  /** Where clients reach the host's gateway, and its port for all machines. */
  bmc: z.object({ address: z.string(), redfishPort: z.int() }),
  /** The IPv4 address of each bridge that machines use. */
  bridges: z.record(z.string(), z.string()),
  /** The address of the VM bridge. */
  bridgeIp: z.string().optional(),
  /** The networks that could not be brought up. A machine on one reports the failure too. */
  failedNetworks: z
    .array(z.object({ namespace: z.string(), fleet: z.string(), message: z.string() }))
    .optional(),
  /** The generation of the placement that `machines` reports on. */
  generation: z.int(),
  /** Why the newest placement was not accepted. */
  refusal: z.object({ generation: z.int(), message: z.string() }).optional(),
  machines: z.array(MachineReport),
});
export type Report = z.infer<typeof Report>;

/** A report is sent when it changes. In between, only a small heartbeat is. */
export const HEARTBEAT_INTERVAL_MS = 5_000;
export const SILENT_AFTER_MS = 30_000;
