/** What is particular to simulated hosts and their machines. See docs/concepts/simulation.md. */
import * as z from 'zod';
import { duration, flag, httpUrl } from './scalars';

/** Every simulated host has this label, with the value "true", and so has each of its machines. */
export const SIMULATED_LABEL = 'softmetal.dev/simulated';

export const isSimulated = ({ labels }: { labels: Record<string, string> }): boolean =>
  labels[SIMULATED_LABEL] === 'true';

export const AgentStep = z.enum(['erase_devices', 'erase_devices_metadata', 'write_image']);
export type AgentStep = z.infer<typeof AgentStep>;

export const Simulation = z
  .strictObject({
    ironicUrl: httpUrl.describe(
      "Ironic's API, for a machine that boots from the network or from media and finds no address there.",
    ),
    inspectionUrl: httpUrl.describe(
      "Where that machine sends its inventory. Default: ironicUrl's /v1/continue_inspection.",
    ),
    insecure: flag.describe('Whether that machine takes any certificate at those two URLs.'),
    bootTime: duration('1h').describe('How long the firmware takes, such as 3m. Default: 0.'),
    stepTime: duration('1h').describe("How long each of the agent's steps takes. Default: 0."),
    failSteps: z.array(AgentStep).describe('Steps that fail.'),
    hangSteps: z.array(AgentStep).describe('Steps that never end.'),
  })
  .partial()
  .describe('How a [simulated machine](../concepts/simulation.md) behaves. Real ones ignore it.');
export type Simulation = z.infer<typeof Simulation>;

/** Simulated hosts share an address, so the simulator gives out the ports, and not the scheduler. */
export const SimulatedPorts = z.object({
  redfish: z.int(),
  /** This is absent if the simulator has run out of ports or of open files. */
  ipmi: z.int().optional(),
});
export type SimulatedPorts = z.infer<typeof SimulatedPorts>;
