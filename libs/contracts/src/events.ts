import * as z from 'zod';
import { Failure } from './api';
import { FleetRef } from './fleet';
import { Power } from './report';
import { BmcEndpoints, PlannedMachine } from './views';

const Machine = PlannedMachine.pick({
  name: true,
  namespace: true,
  uuid: true,
  fleet: true,
  set: true,
  host: true,
}).extend({ simulated: z.boolean().optional() });

const Planned = PlannedMachine.extend(Machine.shape);

/** The data of each event on softmetal.event.<name>. */
export const events = {
  'machine.placed': Planned.describe('A machine has a host and its addresses.'),
  'machine.ready': Planned.extend({ bmc: BmcEndpoints.optional() }).describe(
    'A machine has passed its self-test, or is well again after a failure.',
  ),
  'machine.failed': Machine.extend({
    reason: z.string().optional(),
    message: z.string().optional(),
  }).describe('A machine is not as planned. Its agent keeps trying.'),
  'machine.powered': Machine.extend({ power: Power }).describe(
    'A guest has started or stopped, after its self-test.',
  ),
  'machine.removed': Machine.describe('A machine and its disks are gone, or its host was retired.'),
  'fleet.ready': z
    .object({ namespace: z.string(), name: z.string(), generation: z.int(), machines: z.int() })
    .describe('Every machine is Ready, for the first time since the fleet last changed.'),
  'host.lost': z
    .object({ host: z.string(), machines: z.int() })
    .describe("A host's agent has gone silent."),
  'command.rejected': Failure.extend({
    /** Without `id` and `source` if the message had none that could be read. */
    command: z.object({
      subject: z.string(),
      id: z.string().optional(),
      source: z.string().optional(),
    }),
  }).describe('A durable command was refused, and will not be tried again.'),
} as const;

export type EventName = keyof typeof events;

/** `id` is the same each time that the same event is published. */
export type OutgoingEvent = {
  [N in EventName]: { name: N; id: string; data: z.infer<(typeof events)[N]> };
}[EventName];

/** The data of each message on softmetal.watch. */
export const WatchMessage = z
  .object({
    scheduler: z.string().describe('Identifies the process that sent the message.'),
    sequence: z
      .int()
      .describe("Counts that process's messages. After a gap, list everything again."),
    all: z.boolean().describe('Anything may have changed, so list everything again.'),
    fleets: z.array(FleetRef).describe('Fleets that changed, or whose machines or hosts did.'),
    hosts: z.array(z.string()).describe('Hosts that changed, or whose machines did.'),
  })
  .describe('Names what may have changed. An empty one is sent every 5 s as a heartbeat.');
export type WatchMessage = z.infer<typeof WatchMessage>;
