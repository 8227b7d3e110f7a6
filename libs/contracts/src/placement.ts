import * as z from 'zod';
import { Fleet, Shape } from './fleet';
import { Underlay } from './host';
import { FleetSnapshot, Operation } from './operations';
import { AddressRange, byMode, NetworkFields } from './network';

/** The format version of stored records. A change that old readers would misread raises it. */
export const format = z.literal(1);

/** A fleet's own login. Without a password, each machine's is derived from the cluster key. */
export const SealedCredentials = z.object({
  username: z.string(),
  sealedPassword: z.string().optional(),
  /** How often the derived passwords have been changed. */
  rotation: z.int().optional(),
  /** The version of the cluster key under which the passwords were last set. The default is 1. */
  keyVersion: z.int().optional(),
});
export type SealedCredentials = z.infer<typeof SealedCredentials>;

/** The kind of the Kubernetes resource that a fleet belongs to. It has the fleet's name. */
export const Owner = z.enum(['Fleet', 'Vino']);
export type Owner = z.infer<typeof Owner>;

/** Set to "true", it lets a resource take over a fleet that has no owner. */
export const ADOPT_ANNOTATION = 'softmetal.dev/adopt';

export const FleetRecord = z.object({
  /** A record with `indexes` has format 2: a reader that ignored them would remove a machine in use. */
  format: z.literal([1, 2]),
  generation: z.int(),
  /**
   * The scheduler does not act on a `recovered` fleet. A `deleted` record stays as the last message
   * of its subject.
   */
  state: z.enum(['active', 'recovered', 'deleting', 'deleted']),
  /** Without spec.bmc.credentials, which would hold a password in the clear. */
  fleet: Fleet,
  credentials: SealedCredentials,
  /** Absent for a fleet from the CLI or a command. */
  owner: Owner.optional(),
  /** By `imageKey`, the size of each image that a disk takes its size from, once a host has measured it. */
  imageMiB: z.record(z.string(), z.int()).optional(),
  /**
   * The indexes of each series of machines that does not simply run from 0 to its set's count,
   * because a scale-down has spared a machine. A key is `<set>/<the machines' name without the index>`.
   */
  indexes: z.record(z.string(), z.array(z.int())).optional(),
  snapshots: z.array(FleetSnapshot).optional(),
  /** It is here until each machine's placement has it. Without `machines`, it is for all. */
  operation: Operation.extend({ machines: z.array(z.string()).optional() }).optional(),
});
export type FleetRecord = z.infer<typeof FleetRecord>;

export const NodeFacts = z.object({
  labels: z.record(z.string(), z.string()),
  unschedulable: z.boolean(),
});
export type NodeFacts = z.infer<typeof NodeFacts>;

/** The operator's settings for a host and, separately, the facts of its Node. */
export const HostPolicy = z.object({
  format,
  host: z.string(),
  cordoned: z.boolean(),
  retired: z.boolean().optional(),
  /** Whether the host's placement comes from a backup, and the host has not reported since. */
  unconfirmed: z.boolean().optional(),
  node: NodeFacts.optional(),
  /** Under --pin-host-keys, identifies the only key that the host's secrets are sealed to. */
  pinnedKey: z.string().optional(),
  /** The BMC address that the host was the first to publish. No other host's certificate names it. */
  address: z.string().optional(),
});
export type HostPolicy = z.infer<typeof HostPolicy>;

/** What the scheduler has worked out for an overlay. All of its hosts get the same. */
export const Overlay = z.object({
  vni: z.int(),
  /** The most that every host's underlay can carry. The network's own `mtu` comes first. */
  mtu: z.int(),
  /** The one host that has the gateway's address, beside its own. */
  gatewayHost: z.string(),
  /** Every host of the overlay, with its address on the bridge. */
  peers: z.array(
    z.object({ host: z.string(), address: z.string(), underlay: Underlay.optional() }),
  ),
});
export type Overlay = z.infer<typeof Overlay>;

export const PlacedNetwork = byMode(
  NetworkFields.extend({
    /** The host's address on a bridge that libvirt makes. */
    address: z.string().optional(),
    /** The same for the second family. */
    address6: z.string().optional(),
    overlay: Overlay.optional(),
    /** The host's part of dhcpPool. */
    dhcpBlock: AddressRange.optional(),
  }),
);
export type PlacedNetwork = z.infer<typeof PlacedNetwork>;

/** Splits a host's network into the fleet's settings and what the scheduler has added to them. */
export function splitNetwork({ address, address6, overlay, dhcpBlock, ...spec }: PlacedNetwork) {
  const added = {
    ...(address && { address }),
    ...(address6 && { address6 }),
    ...(overlay && { overlay }),
    ...(dhcpBlock && { dhcpBlock }),
  };
  return { spec, added };
}

export const mtuOf = ({ mtu, overlay }: PlacedNetwork): number | undefined => mtu ?? overlay?.mtu;

/** Whether a host keeps the network although none of its machines uses it. */
export const isAttachedTo = (host: string, { attachedHosts, overlay }: PlacedNetwork): boolean =>
  overlay?.gatewayHost === host || (attachedHosts?.includes(host) ?? false);

export const PlacedInterface = z.object({
  name: z.string(),
  network: z.string(),
  mac: z.string(),
  ip: z.string().optional(),
  /** Its address in the network's second family. On a network with only IPv6, that is `ip`. */
  ipv6: z.string().optional(),
  /** One VF, or one for each leg of a bond. */
  vfs: z.array(z.string()).optional(),
  /** The MAC of each leg of a bond, starting with `mac`. A bond without this has `mac` on every leg. */
  legMacs: z.array(z.string()).optional(),
});
export type PlacedInterface = z.infer<typeof PlacedInterface>;

/** Every MAC that an interface holds. */
export const macsOf = ({ mac, legMacs }: Pick<PlacedInterface, 'mac' | 'legMacs'>): string[] =>
  legMacs ?? [mac];

export const ipsOf = ({ ip, ipv6 }: Pick<PlacedInterface, 'ip' | 'ipv6'>): string[] =>
  [ip, ipv6].filter((address) => address !== undefined);

/** What a machine takes of its cell and its networks. */
export const Claims = z.object({
  /** A key of the fleet's `shapes`. */
  shape: z.string(),
  /** A dedicated machine's CPUs in vCPU order. It holds the whole of each core that they touch. */
  cpus: z.array(z.int()).optional(),
  /** How many neighbours in `cpus` are threads of one core. */
  threadsPerCore: z.int().optional(),
  interfaces: z.array(PlacedInterface),
});
export type Claims = z.infer<typeof Claims>;

export const PlacedMachine = z.object({
  uuid: z.uuid(),
  name: z.string(),
  set: z.string(),
  index: z.int(),
  cell: z.int(),
  ...Claims.shape,
  /**
   * The claims from before each resize, which a running guest may still use. `generation` is the
   * placement that made the resize.
   */
  held: z.array(Claims.extend({ generation: z.int() })).optional(),
  /** How many disks exist, while the agent cannot make the next one. The others hold no data. */
  disksMade: z.int().optional(),
  bmcPort: z.int(),
  /** On the fleet's `bmcNetwork`. The BMC then listens there, and not on `bmcPort`. */
  bmcAddress: z.string().optional(),
  operation: Operation.optional(),
  /** The generation that ordered its removal. Its claims hold until the agent reports it gone. */
  tombstone: z.int().optional(),
});
export type PlacedMachine = z.infer<typeof PlacedMachine>;

/** The claims that a machine is defined with, followed by those that it may still run with. */
export const claimsOf = (machine: PlacedMachine): Claims[] => [machine, ...(machine.held ?? [])];

/** One fleet's part of a placement. What its machines share is stored here, once. */
export const PlacedFleet = z.object({
  namespace: z.string(),
  name: z.string(),
  credentials: SealedCredentials,
  vmBridge: z.string().optional(),
  bmcNetwork: z.string().optional(),
  /** The networks that its machines on this host use, or that the host is attached to, in the fleet's order. */
  networks: z.array(PlacedNetwork),
  shapes: z.record(z.string(), Shape),
  /** The CPUs that its shared machines float on, by cell. */
  sharedCpus: z.record(z.string(), z.array(z.int())),
  machines: z.array(PlacedMachine),
  /** The agent removes the files of any other snapshot. Without the list, it removes none. */
  snapshots: z.array(FleetSnapshot).optional(),
});
export type PlacedFleet = z.infer<typeof PlacedFleet>;

export const Placement = z.object({
  format,
  host: z.string(),
  generation: z.int(),
  /** The only installation of the host that may accept this placement. If it is absent, any may. */
  installation: z.string().optional(),
  fleets: z.array(PlacedFleet),
});
export type Placement = z.infer<typeof Placement>;

export const Backup = z.object({
  format,
  kind: z.literal('Backup'),
  time: z.string(),
  fleets: z.array(FleetRecord),
  policies: z.array(HostPolicy),
  placements: z.array(Placement),
});
export type Backup = z.infer<typeof Backup>;

/** Half of a NATS message, so that a tombstone for every machine always fits. */
export const MAX_PLACEMENT_BYTES = 512 * 1024;

export function shapeOf(fleet: PlacedFleet, machine: { shape: string; name?: string }): Shape {
  const shape = fleet.shapes[machine.shape];
  if (!shape)
    throw new Error(`${machine.name ?? 'a machine'} names a shape that its placement lacks`);
  return shape;
}

/** Returns a dedicated machine's CPUs in vCPU order, or the pool that a shared machine runs on. */
export function cpusOf(fleet: PlacedFleet, machine: PlacedMachine): number[] {
  return machine.cpus ?? fleet.sharedCpus[machine.cell] ?? [];
}

/**
 * A host serves Redfish for all its machines on these ports, so no single machine's BMC gets one of
 * them.
 */
export const HOST_REDFISH_PORTS = { https: 8443, http: 8000 } as const;
