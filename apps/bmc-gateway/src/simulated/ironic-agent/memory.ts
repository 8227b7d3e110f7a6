import * as z from 'zod';

/** A command and its outcome, in the agent's own format. */
export const Command = z.object({
  id: z.string(),
  command_name: z.string(),
  command_status: z.enum(['RUNNING', 'SUCCEEDED', 'FAILED']),
  command_result: z.unknown(),
  command_error: z
    .object({ type: z.string(), code: z.int(), message: z.string(), details: z.string() })
    .nullable(),
});
export type Command = z.infer<typeof Command>;

/** What the agent knows. It is lost at a reboot, and kept when the gateway restarts. */
export const AgentMemory = z.object({
  kernelArguments: z.string(),
  /** This is set once Ironic has answered the look-up. */
  node: z
    .object({ uuid: z.string(), token: z.string().optional(), timeoutSeconds: z.number() })
    .optional(),
  commands: z.array(Command),
  /** The parameters of the last command, while that runs. */
  running: z.unknown().optional(),
  isLockedDown: z.boolean().optional(),
});
export type AgentMemory = z.infer<typeof AgentMemory>;
