import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { BmcChange, BmcSettings } from './bmc-control';
import { QuirkView } from './bmc-profile';
import { Fault, FaultRule, Trace } from './faults';
import { FleetRef, LabelSelector } from './fleet';
import { displayName } from './names';
import { SnapshotView } from './operations';
import { NodeFacts, Owner } from './placement';
import { Power } from './report';
import { dnsLabel, dnsName, integer } from './scalars';
import { KeyStatus } from './secrets';
import {
  CellView,
  FleetView,
  HostView,
  MachineView,
  NetworkView,
  Obstacle,
  Preview,
  Unplaced,
} from './views';

export const PowerAction = z.enum(['on', 'off', 'cycle', 'status']);
export type PowerAction = z.infer<typeof PowerAction>;

const MachineRef = z.object({ ...FleetRef.shape, name: z.string() });

const PageRequest = z.object({
  limit: integer(1, 1000).default(500),
  /** The cursor that the previous page gave. */
  continue: z.string().optional(),
});
export type PageRequest = z.infer<typeof PageRequest>;

const ListRequest = PageRequest.extend({
  namespace: dnsLabel.optional(),
  fleet: dnsName.optional(),
});
export type ListRequest = z.infer<typeof ListRequest>;

/** How many hosts or machines one request for a list may name. */
export const MAX_NAMES_IN_REQUEST = 1000;

/** Limits a list to these hosts. Unplaced machines are still listed. */
const hosts = z.array(z.string()).max(MAX_NAMES_IN_REQUEST).optional();

/** Limits a list to the machines with these names, in any namespace. */
const names = z.array(z.string()).max(MAX_NAMES_IN_REQUEST).optional();

const pageOf = <T extends z.ZodType>(item: T) =>
  z.object({ items: z.array(item), continue: z.string().optional() });

const Applied = z.object({
  fleets: z.array(
    FleetRef.extend({
      generation: z.int(),
      result: z.enum(['created', 'configured', 'unchanged']),
      /** The machines that the change removes, each with the names of its disks' volumes. */
      removed: z
        .array(z.object({ name: z.string(), host: z.string(), disks: z.array(z.string()) }))
        .optional(),
      /** How many more machines are removed than fit in the message. */
      omitted: z.int().optional(),
    }),
  ),
  warnings: z.array(z.string()),
});

/** A fleet with a higher generation has been applied anew since. */
const Deleted = FleetRef.extend({ generation: z.int().optional() });

/** How a fleet's machines are used, by UUID. It decides which of them a lower count removes. */
export const Usage = z.object({
  /** These stay for as long as their set does, whatever its count. */
  inUse: z.array(z.string()),
  /** The others go group by group, after those that are not listed, and highest index first. */
  removalOrder: z.array(z.array(z.string())),
});
export type Usage = z.infer<typeof Usage>;

/** A fleet that a Kubernetes resource describes. */
const OwnedFleet = z.object({
  manifest: z.unknown(),
  owner: Owner,
  /** Takes over a fleet of that name that has no owner. */
  adopt: z.boolean().default(false),
  usage: Usage.optional(),
});

/** An entry without `node` means that the Node no longer exists. */
const NamedNode = z.object({ name: dnsName, node: NodeFacts.optional() });

/** A machine must meet each condition that is given. A fleet's namespace defaults to `default`. */
const Targets = z.strictObject({
  machines: z.array(MachineRef).min(1).max(1000).optional(),
  selector: LabelSelector.optional(),
  fleet: dnsName.optional(),
  namespace: dnsLabel.optional(),
});
export type Targets = z.infer<typeof Targets>;

/** A destructive request must not reach every machine because a field was forgotten. */
const naming = <T extends z.ZodType<Targets>>(request: T) =>
  request.refine(
    ({ machines, selector, fleet }) =>
      (machines ?? fleet) !== undefined ||
      Object.values(selector ?? {}).some((terms) => Object.keys(terms).length > 0),
    'give machines, a selector or a fleet',
  );

const powerOff = z.boolean().default(false);

const SnapshotRef = z.strictObject({
  namespace: FleetRef.shape.namespace,
  fleet: dnsName,
  name: dnsLabel,
});

/** The machines of `fleets` show `operation` until it has ended for them. */
const Started = z.object({ operation: z.string(), fleets: z.array(FleetRef), machines: z.int() });

/** Every request that the scheduler answers on softmetal.api.<name>. */
export const api = {
  'fleet.apply': {
    /** A Fleet, a Vino, or a List of them with the Secrets and ConfigMaps that they name. */
    request: z.unknown(),
    reply: Applied,
  },
  /** Takes what fleet.apply takes, and changes nothing. */
  'fleet.preview': {
    request: z.unknown(),
    /** `differs` is false if the stored fleets already say what the manifest does. */
    reply: Preview.extend({ differs: z.boolean().optional() }),
  },
  'fleet.delete': { request: FleetRef, reply: Deleted },
  'fleet.rotate': { request: FleetRef, reply: FleetRef },
  'store.recover': { request: z.object({}), reply: z.object({ hosts: z.int(), fleets: z.int() }) },
  'host.retire': { request: z.object({ name: dnsName }), reply: z.object({ machines: z.int() }) },
  'resource.apply': { request: OwnedFleet, reply: Applied },
  /** Lists every machine that resource.apply would remove, where fleet.preview stops at a limit. */
  'resource.preview': {
    request: PageRequest.extend(OwnedFleet.shape),
    reply: pageOf(z.object({ name: z.string(), uuid: z.string() })).extend({
      differs: z.boolean(),
    }),
  },
  'resource.delete': { request: FleetRef.extend({ owner: Owner }), reply: Deleted },
  'nodes.list': { request: PageRequest, reply: pageOf(NamedNode) },
  'nodes.put': { request: z.object({ items: z.array(NamedNode) }), reply: z.object({}) },
  'machine.power': {
    request: MachineRef.extend({ action: PowerAction }),
    reply: z.object({ power: Power }),
  },
  'machine.credentials': {
    request: MachineRef,
    reply: z.object({
      username: z.string(),
      password: z.string(),
      vncPassword: z.string().optional(),
    }),
  },
  'machine.console': {
    request: MachineRef,
    reply: z.object({ url: z.url(), token: z.string(), ca: z.string() }),
  },
  'machine.link': {
    request: MachineRef.extend({ interface: z.string(), state: z.enum(['up', 'down']) }),
    reply: z.object({ changed: z.boolean() }),
  },
  'machine.settings': { request: MachineRef, reply: BmcSettings },
  'machine.configure': { request: MachineRef.extend(BmcChange.shape).strict(), reply: BmcSettings },
  'machine.trace': {
    request: MachineRef.extend({ after: integer(0, Number.MAX_SAFE_INTEGER).optional() }),
    reply: Trace,
  },
  'machine.wipe': { request: naming(Targets.extend({ powerOff })), reply: Started },
  'fault.add': {
    request: naming(Targets.extend({ rule: FaultRule })),
    reply: z.object({ id: z.string(), machines: z.int() }),
  },
  'fault.clear': { request: Targets, reply: z.object({ cleared: z.int() }) },
  'fault.list': {
    request: Targets.extend(PageRequest.shape),
    reply: pageOf(z.object({ machine: z.string(), namespace: z.string(), ...Fault.shape })),
  },
  'quirks.list': { request: z.object({}), reply: pageOf(QuirkView) },
  'snapshot.create': { request: SnapshotRef.extend({ powerOff }), reply: Started },
  'snapshot.restore': { request: SnapshotRef.extend({ powerOff }), reply: Started },
  'snapshot.delete': { request: SnapshotRef, reply: z.object({}) },
  'snapshot.list': { request: ListRequest, reply: pageOf(SnapshotView) },
  'cluster.ca': { request: z.object({}), reply: z.object({ certificate: z.string() }) },
  'cluster.key': { request: z.object({}), reply: KeyStatus },
  /** `version` is the one to reach, so that a request which is sent again rotates only once. */
  'cluster.rotate': {
    request: z.object({ version: integer(2, 1000) }),
    reply: z.object({ version: z.int() }),
  },
  'host.trust': { request: z.object({ name: dnsName }), reply: z.object({ changed: z.boolean() }) },
  'machine.describe': {
    request: MachineRef,
    /** Either `machine`, or `unplaced` with its obstacles. */
    reply: z.object({
      machine: MachineView.optional(),
      unplaced: Unplaced.optional(),
      obstacles: z.array(Obstacle),
    }),
  },
  'host.describe': {
    request: z.object({ name: dnsName }),
    reply: z.object({ host: HostView, cells: z.array(CellView) }),
  },
  'host.cordon': {
    request: z.object({ name: dnsName, cordoned: z.boolean() }),
    reply: z.object({ changed: z.boolean() }),
  },
  'fleets.list': {
    request: ListRequest,
    /** `problem` says why nothing is placed or removed for now. */
    reply: pageOf(FleetView).extend({ problem: z.string().optional() }),
  },
  'machines.list': {
    request: ListRequest.extend({ hosts, names }),
    reply: pageOf(MachineView).extend({ unplaced: z.array(Unplaced) }),
  },
  'networks.list': { request: ListRequest, reply: pageOf(NetworkView) },
  'hosts.list': { request: PageRequest.extend({ hosts }), reply: pageOf(HostView) },
} as const;

export type ApiName = keyof typeof api;
export type ApiInput<N extends ApiName> = z.input<(typeof api)[N]['request']>;
export type ApiRequest<N extends ApiName> = z.output<(typeof api)[N]['request']>;
export type ApiReply<N extends ApiName> = z.output<(typeof api)[N]['reply']>;

/** The requests that are also taken, durably, on softmetal.command.<name>. */
export const COMMANDS = ['fleet.apply', 'fleet.delete', 'machine.power'] as const;
export type CommandName = (typeof COMMANDS)[number];

/** What the scheduler asks of a machine's agent. */
export const HostPowerRequest = z.object({ uuid: z.uuid(), action: PowerAction, key: z.string() });
export type HostPowerRequest = z.infer<typeof HostPowerRequest>;

/** An agent's answer when the scheduler sends it an Image: the size of a disk cloned from it. */
export const ImageSize = z.object({ sizeMiB: integer(1, 2 ** 40) });
export type ImageSize = z.infer<typeof ImageSize>;

/** Why a fleet may not be applied, and the field that says so. */
export const Refusal = z.object({
  path: z.array(z.union([z.string(), z.int()])),
  message: z.string(),
});
export type Refusal = z.infer<typeof Refusal>;

export const Failure = z.object({
  /** Only Unavailable and Internal are worth a retry. */
  code: z.enum(['Invalid', 'NotFound', 'Refused', 'Unavailable', 'Internal']),
  message: z.string(),
  /** The refusals one by one, so that the sender can point at the fields in its own file. */
  refused: z.object({ fleet: FleetRef, refusals: z.array(Refusal) }).optional(),
  /** NATS failed while the request was being carried out. Send it again, with the same ID. */
  interrupted: z.boolean().optional(),
});
export type Failure = z.infer<typeof Failure>;

/** A failure whose message is complete, so it is shown to the caller without a stack trace. */
export class RequestError extends Error {
  override readonly name = 'RequestError';

  constructor(
    readonly code: Failure['code'],
    message: string,
    readonly refused?: Failure['refused'],
  ) {
    super(message);
  }

  static refusing({ namespace, name }: FleetRef, refusals: Refusal[]): RequestError {
    const fleet = { namespace, name };
    const lines = refusals.map(
      ({ path, message }) => `fleet ${displayName(fleet)}: ${toDotPath(path)}: ${message}`,
    );
    return new RequestError('Refused', lines.join('\n'), { fleet, refusals });
  }
}

/**
 * A machine's serial port is reached by an HTTP upgrade on its Redfish port, with the operator
 * token in X-Auth-Token. This is both the ALPN name and the Upgrade token. Raw bytes follow.
 */
export const CONSOLE_PROTOCOL = 'softmetal-console';

/**
 * Our own clients ask for this TLS server name, and get a certificate from the host's CA even from
 * a gateway that has been given the user's own. RFC 6761 keeps the name out of the DNS.
 */
export const CLUSTER_SERVER_NAME = 'bmc.softmetal.invalid';

/** The self-test logs in with the machine's password, and gives the operator token in this header too. */
export const SELF_TEST_HEADER = 'x-softmetal-self-test';

/** Followed by the machine's UUID. */
export const CONSOLE_PATH = '/console/';
/** The same for the machine's VNC server. */
export const SCREEN_PATH = '/screen/';

export const DASHBOARD_PORT = 8480;

/** The version of softmetal, as in package.json and the chart. */
export const VERSION = '0.1.0';
