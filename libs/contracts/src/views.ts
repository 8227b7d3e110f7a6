/** What lists and `plan` print. Users' scripts read these: add fields, never change one. */
import * as z from 'zod';
import { type VendorName, VENDORS } from '@softmetal/quirks';
import { urlHost } from './addresses';
import { Fault } from './faults';
import { Fleet, HugepageSize } from './fleet';
import { Host } from './host';
import { AddressRange, NetworkFields } from './network';
import { Operation } from './operations';
import { Owner, PlacedInterface } from './placement';
import { Check, Power } from './report';
import type { SimulatedPorts } from './simulation';

export const PlannedMachine = z.object({
  name: z.string(),
  namespace: z.string(),
  uuid: z.string(),
  fleet: z.string(),
  set: z.string(),
  host: z.string(),
  cell: z.int(),
  cpus: z.array(z.int()),
  memoryMiB: z.int(),
  vfs: z.array(z.string()),
  interfaces: z.array(PlacedInterface.omit({ vfs: true })),
});
export type PlannedMachine = z.infer<typeof PlannedMachine>;

export const BmcEndpoints = z.object({
  redfish: z.string(),
  /** Only a simulated machine can lack this. */
  ipmi: z.object({ host: z.string(), port: z.int() }).optional(),
});
export type BmcEndpoints = z.infer<typeof BmcEndpoints>;

export function bmcEndpoints(
  hostAddress: string,
  { uuid, bmcPort, bmcAddress }: { uuid: string; bmcPort: number; bmcAddress?: string },
  vendor: VendorName = 'generic',
): BmcEndpoints {
  const authority = bmcAddress ? urlHost(bmcAddress) : `${urlHost(hostAddress)}:${bmcPort}`;
  return {
    redfish: `https://${authority}/redfish/v1/Systems/${VENDORS[vendor]?.ids.Systems ?? uuid}`,
    ipmi: bmcAddress ? { host: bmcAddress, port: 623 } : { host: hostAddress, port: bmcPort },
  };
}

/** On the port that all simulated machines share, a System's ID is its UUID, whatever the vendor. */
export function simulatedEndpoints(
  hostAddress: string,
  { uuid, ports: { redfish, ipmi } }: { uuid: string; ports: SimulatedPorts },
  vendor?: VendorName,
): BmcEndpoints {
  const ownVendor = redfish === ipmi ? vendor : undefined;
  return {
    redfish: bmcEndpoints(hostAddress, { uuid, bmcPort: redfish }, ownVendor).redfish,
    ipmi: ipmi === undefined ? undefined : { host: hostAddress, port: ipmi },
  };
}

export const MachineView = PlannedMachine.extend({
  /** Unknown: its host, or its host's libvirt, is silent. */
  phase: z.enum(['Placed', 'Preparing', 'Testing', 'Ready', 'Failed', 'Removing', 'Unknown']),
  power: Power.optional(),
  /** A change is defined, and takes effect at the next stop and start. */
  pending: z.boolean().optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
  simulated: z.boolean().optional(),
  labels: z.record(z.string(), z.string()),
  bmc: BmcEndpoints.optional(),
  faults: z.array(Fault).optional(),
  /** The names of the interfaces whose cables are pulled. */
  linksDown: z.array(z.string()).optional(),
  /** The wipe, snapshot or restore that is under way, or the last one if it has failed. */
  operation: Operation.optional(),
});
export type MachineView = z.infer<typeof MachineView>;

export const Unplaced = z.object({
  name: z.string(),
  namespace: z.string(),
  fleet: z.string(),
  set: z.string(),
  reason: z.string(),
  message: z.string(),
});
export type Unplaced = z.infer<typeof Unplaced>;

export const FleetView = Fleet.extend({
  status: z.object({
    /** Waiting: some machine fits nowhere. Both it and Failed can clear by themselves. */
    phase: z.enum(['Progressing', 'Ready', 'Waiting', 'Failed', 'Recovered', 'Deleting']),
    message: z.string().optional(),
    generation: z.int(),
    /** The newest generation that has been planned. Until it equals `generation`, the counts are old. */
    observedGeneration: z.int().optional(),
    owner: Owner.optional(),
    desired: z.int(),
    placed: z.int(),
    ready: z.int(),
  }),
});
export type FleetView = z.infer<typeof FleetView>;

/** One of a fleet's networks, as a host has it. */
export const HostNetwork = z.object({
  namespace: z.string(),
  fleet: z.string(),
  name: z.string(),
  bridge: z.string().optional(),
  /** The host's own address on the bridge. */
  address: z.string().optional(),
  address6: z.string().optional(),
  dhcpBlock: AddressRange.optional(),
  mtu: z.int().optional(),
});
export type HostNetwork = z.infer<typeof HostNetwork>;

/** One of a fleet's networks, with the hosts that have it. */
export const NetworkView = HostNetwork.pick({
  namespace: true,
  fleet: true,
  name: true,
  mtu: true,
}).extend({
  mode: NetworkFields.shape.mode,
  subnet: z.string().optional(),
  subnet6: z.string().optional(),
  gateway: z.string().optional(),
  gatewayHost: z.string().optional(),
  vni: z.int().optional(),
  hosts: z.array(
    HostNetwork.pick({ bridge: true, address: true, address6: true }).extend({ host: z.string() }),
  ),
});
export type NetworkView = z.infer<typeof NetworkView>;

export const HostView = Host.extend({
  phase: z.enum(['Ready', 'NotReady', 'Silent', 'Retired']),
  machines: z.int(),
  address: z.string(),
  bridgeIp: z.string().optional(),
  networks: z.array(HostNetwork).optional(),
  checks: z.array(Check),
  /** The version of the cluster key that its secrets come from. It is absent until it has some. */
  keyVersion: z.int().optional(),
  /** Whether the host can read the cluster key, which only a scheduler's host needs to. */
  holdsClusterKey: z.boolean().optional(),
});
export type HostView = z.infer<typeof HostView>;

/** Why one host, or one of its cells, does not take a machine. */
export const Obstacle = z.object({
  host: z.string(),
  cell: z.int().optional(),
  reason: z.string(),
  message: z.string(),
});
export type Obstacle = z.infer<typeof Obstacle>;

const Usage = z.object({ total: z.number(), ours: z.number(), others: z.number() });

/** A resource is `held` if a resized machine no longer needs it, but has not restarted yet. */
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
  /** How many entries were left out of the four lists, so that they fit in the message. */
  omitted: z.int(),
});
export type Preview = z.infer<typeof Preview>;
