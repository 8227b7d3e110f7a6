import * as z from 'zod';
import { BootDevice } from './boot-override';
import { Power, PowerAction } from './power';

export const LOG_CAPACITY = 128;

export const LogEntry = z.object({
  /** Counts up from 1, and goes on counting when the log is cleared. */
  id: z.int(),
  /** ISO 8601, in UTC. */
  time: z.string(),
  /** `action` is a request, `power` a real change, and `boot` a change of boot settings. */
  kind: z.enum(['action', 'power', 'boot', 'media', 'bmc']),
  message: z.string(),
  action: PowerAction.optional(),
  power: Power.optional(),
  device: BootDevice.optional(),
});
export type LogEntry = z.infer<typeof LogEntry>;

export type LogEvent = Omit<LogEntry, 'id' | 'time'>;
