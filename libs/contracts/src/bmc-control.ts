/** What a gateway is asked on its control socket, which no user of a BMC can reach. */
import * as z from 'zod';
import { Fault, FaultRule, Trace } from './faults';
import { Operation, Outcome } from './operations';

/** What a machine's report says of its BMC. Each part is left out while it is empty. */
export const BmcStatus = z.object({
  faults: z.array(Fault).optional(),
  /** The MACs whose cables are pulled. */
  linksDown: z.array(z.string()).optional(),
  /** The bytes of each snapshot's files, by its ID. */
  snapshots: z.record(z.string(), z.number()).optional(),
});
export type BmcStatus = z.infer<typeof BmcStatus>;

export const BootDevice = z.enum(['network', 'disk', 'cd', 'usb', 'http', 'setup']);
export type BootDevice = z.infer<typeof BootDevice>;

export const MediaSlot = z.enum(['cd', 'usb']);
export type MediaSlot = z.infer<typeof MediaSlot>;

/**
 * The device and the duration are separate fields, because Redfish clients set each without the
 * other.
 */
export const BootChoice = z.object({
  device: BootDevice.nullable(),
  lasts: z.enum(['disabled', 'once', 'continuous']),
});

export const BmcSettings = z.object({
  boot: BootChoice,
  bootDevices: z.array(BootDevice),
  media: z.partialRecord(MediaSlot, z.object({ url: z.string(), name: z.string() })),
  drives: z.array(
    z.object({
      id: z.string(),
      bus: z.string(),
      serial: z.string().optional(),
      bytes: z.number().optional(),
    }),
  ),
});
export type BmcSettings = z.infer<typeof BmcSettings>;

export const BmcChange = z.object({
  boot: BootChoice.optional(),
  /** A null URL ejects the medium. */
  medium: z.object({ slot: MediaSlot, url: z.string().nullable() }).optional(),
});

/** A UUID, or a domain's name. */
const machine = z.string();
const machines = z.array(machine);
const changed = z.object({ changed: z.int() });

export const bmcControl = {
  /** If `since` is the present version, the reply waits a while for a change. */
  status: {
    request: z.object({ since: z.string().optional() }),
    reply: z.object({
      version: z.string(),
      machines: z.record(z.string(), BmcStatus.extend({ name: z.string() })),
    }),
  },
  'fault.add': { request: z.object({ machines, id: z.string(), rule: FaultRule }), reply: changed },
  /** Without `machines`, it clears every BMC. */
  'fault.clear': { request: z.object({ machines: machines.optional() }), reply: changed },
  link: { request: z.object({ machine, mac: z.string(), up: z.boolean() }), reply: changed },
  /** Without a change, it only reads. */
  settings: { request: BmcChange.extend({ machine }), reply: BmcSettings },
  /** With `after`, the reply waits a moment for something new. */
  trace: { request: z.object({ machine, after: z.number().optional() }), reply: Trace },
  /**
   * Locks a machine that is off, so that its files can be copied or replaced. If there is nothing to
   * do, or the operation has ended before, the reply has its outcome.
   */
  'operation.begin': {
    request: z.object({ machine, operation: Operation }),
    /** `files` says how many the operation's snapshot should have. */
    reply: z.object({
      outcome: Outcome.optional(),
      mediaDirs: z.array(z.string()),
      files: z.int(),
    }),
  },
  /** Saves or replaces the BMC's own state, unless the operation has an error, and unlocks the machine. */
  'operation.finish': {
    request: z.object({
      machine,
      operation: Operation,
      bytes: z.number(),
      files: z.int(),
      powerOn: z.boolean(),
    }),
    reply: Outcome,
  },
  'snapshot.forget': { request: z.object({ machine, snapshot: z.string() }), reply: z.object({}) },
} as const;

export type ControlName = keyof typeof bmcControl;
export type ControlRequest<N extends ControlName> = z.output<(typeof bmcControl)[N]['request']>;
export type ControlReply<N extends ControlName> = z.output<(typeof bmcControl)[N]['reply']>;

/** What the scheduler has an agent pass on to its gateway. */
export const HostBmcRequest = z.object({
  name: z.enum(['fault.add', 'fault.clear', 'link', 'settings', 'trace']),
  data: z.unknown(),
});
export type HostBmcRequest = z.infer<typeof HostBmcRequest>;
