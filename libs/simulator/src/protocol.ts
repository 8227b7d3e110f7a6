/** What the agents of simulated hosts ask of the hypervisor, which lives in the gateway's process. */
import { join } from 'node:path';
import * as z from 'zod';
import { ControlSocket } from '@softmetal/bmc-control';
import { BmcProfile, Firmware, SimulatedPorts, Simulation } from '@softmetal/contracts';

export const SIMULATOR_FOLDER = 'simulator';
export const simulatorFolder = (stateDir: string): string => join(stateDir, SIMULATOR_FOLDER);

/** What a guest keeps until it is stopped and started. */
export const Hardware = z.object({
  vcpus: z.int(),
  threadsPerCore: z.int(),
  memoryMiB: z.int(),
  firmware: Firmware,
  secureBoot: z.boolean(),
  boot: z.array(z.enum(['disk', 'network'])),
  disks: z.array(
    z.object({
      /** Such as vda. */
      id: z.string(),
      bus: z.string(),
      serial: z.string(),
      wwn: z.string().optional(),
      isRotational: z.boolean(),
      bytes: z.number(),
      /** The name of the image that it holds when it is new. */
      image: z.string().optional(),
    }),
  ),
  nics: z.array(
    z.object({
      name: z.string(),
      mac: z.string(),
      ip: z.string().optional(),
      ipv6: z.string().optional(),
      mtu: z.int().optional(),
      isVf: z.boolean(),
      boots: z.boolean(),
      /** What its network's DHCP server would name. */
      bootFile: z.string().optional(),
    }),
  ),
});
export type Hardware = z.infer<typeof Hardware>;

export const Definition = z.object({
  uuid: z.string(),
  /** The name that its domain would have. */
  name: z.string(),
  plainName: z.string(),
  username: z.string(),
  host: z.string(),
  cluster: z.string(),
  installation: z.string(),
  commissioned: z.boolean(),
  hardware: Hardware,
  profile: BmcProfile.optional(),
  simulation: Simulation.optional(),
  /** Its MachineSecrets as JSON, sealed with the hosts' key. */
  sealedSecrets: z.string(),
  /** The IDs of the snapshots to keep. Without the list, all are kept. */
  snapshots: z.array(z.string()).optional(),
  /** Equal revisions mean equal definitions. */
  revision: z.string(),
});
export type Definition = z.infer<typeof Definition>;

export const MachineState = Definition.pick({
  uuid: true,
  name: true,
  installation: true,
  commissioned: true,
  revision: true,
}).extend({
  ports: SimulatedPorts,
  /** Why its own port is missing from `ports`, if another program has it. */
  portFailure: z.string().optional(),
  /** Identifies the running guest. */
  guest: z.string().optional(),
  /** Whether that guest runs with other hardware than the machine is defined with. */
  pending: z.boolean(),
  /** When the machine last asked for an address. */
  leasedAtMs: z.number().optional(),
});
export type MachineState = z.infer<typeof MachineState>;

/** How many machines can have IPMI, and what sets that number. */
export const IpmiRoom = z.object({ machines: z.int(), limit: z.string(), remedy: z.string() });
export type IpmiRoom = z.infer<typeof IpmiRoom>;

const uuid = z.string();

export const hypervisorSocket = new ControlSocket('hypervisor.sock', 'the gateway', {
  /** Defines and removes machines, and lists all of the host's. Their BMCs answer by then. */
  sync: {
    request: z.object({ host: z.string(), define: z.array(Definition), remove: z.array(uuid) }),
    reply: z.object({ machines: z.array(MachineState), ipmi: IpmiRoom }),
  },
  /** Names every host that has an agent. */
  hosts: { request: z.object({ names: z.array(z.string()) }), reply: z.object({}) },
  inspect: { request: z.object({ uuid }), reply: MachineState },
  /** Waits a while for a guest to start or stop. A reply without `hosts` means that any host may have changed. */
  changes: {
    request: z.object({ run: z.string(), version: z.int() }),
    reply: z.object({ run: z.string(), version: z.int(), hosts: z.array(z.string()).optional() }),
  },
  'disks.save': {
    request: z.object({ uuid, snapshot: z.string() }),
    reply: z.object({ bytes: z.number(), files: z.int() }),
  },
  /** Without a snapshot, the disks become as new. */
  'disks.reset': {
    request: z.object({ uuid, snapshot: z.string().optional() }),
    reply: z.object({}),
  },
});
