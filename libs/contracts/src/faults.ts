/** Faults that an operator puts into a BMC for a while, and the trace of what clients have asked it. */
import * as z from 'zod';
import { decimal, duration, integer } from './scalars';

export const MAX_FAULTS = 32;

export const Protocol = z.enum(['redfish', 'ipmi']);
export type Protocol = z.infer<typeof Protocol>;

export const FaultTarget = z.enum(['power', 'boot', 'media', 'firmware', 'login', 'read', 'any']);
export type FaultTarget = z.infer<typeof FaultTarget>;

const ruleFields = {
  on: FaultTarget,
  protocol: Protocol.optional(),
  status: integer(-1e9, 1e9)
    .refine((status) => status >= 400 && status <= 599, 'must be a status from 400 to 599')
    .optional(),
  delay: duration('1h').optional(),
  drop: z.boolean().optional(),
  ignore: z.boolean().optional(),
  times: integer(1, 1_000_000).optional(),
  rate: decimal(0, 1)
    .refine((rate) => rate > 0, 'must be above 0, and at most 1')
    .optional(),
  seed: integer(0, 2 ** 32 - 1).optional(),
};

export const FaultRule = z
  .strictObject({ ...ruleFields, for: duration('365d').optional() })
  .superRefine((rule, context) => {
    const refuse = (field: string, message: string) =>
      context.addIssue({ code: 'custom', path: [field], message });
    const { on, protocol, status, delay, drop, ignore } = rule;
    if ([status, delay, drop, ignore].filter(Boolean).length !== 1)
      refuse('', 'give exactly one of status, delay, drop and ignore');
    if (ignore && (on === 'read' || on === 'login'))
      refuse('ignore', 'only a change can be ignored: power, boot, media, firmware or any');
    if (protocol === 'ipmi' && (on === 'media' || on === 'firmware'))
      refuse('on', `IPMI has no ${on} requests: choose power, boot, login, read or any`);
    if (rule.seed !== undefined && rule.rate === undefined) refuse('seed', 'it needs a rate');
    for (const field of ['delay', 'for'] as const)
      if (/^[0.]+[a-z]*$/.test(rule[field] ?? '')) refuse(field, 'must be longer than 0');
  });
export type FaultRule = z.infer<typeof FaultRule>;

export const Fault = z.object({
  id: z.string(),
  ...ruleFields,
  /** How many of `times` are left. */
  remaining: z.int().optional(),
  until: z.string().optional(),
});
export type Fault = z.infer<typeof Fault>;

/** Such as "503 on redfish power". */
export function describeFault({ on, protocol, status, delay, drop }: Omit<Fault, 'id'>): string {
  const effect = status ?? (delay ? `delay of ${delay}` : drop ? 'drop' : 'ignore');
  return `${effect} on ${protocol ? `${protocol} ` : ''}${on}`;
}

export const TracedRequest = z.object({
  time: z.string(),
  protocol: Protocol,
  client: z.string(),
  user: z.string().optional(),
  request: z.string(),
  body: z.unknown().optional(),
  /** Redfish's status, or IPMI's completion code. A request that was dropped has none. */
  status: z.int().optional(),
  durationMs: z.number(),
  fault: z.string().optional(),
  quirks: z.array(z.string()).optional(),
  /** Whether the request only reads. */
  isRead: z.boolean(),
});
export type TracedRequest = z.infer<typeof TracedRequest>;

export const Trace = z.object({
  items: z.array(TracedRequest),
  /** What the machine did. */
  events: z.array(z.object({ time: z.string(), message: z.string() })),
  /** Given as `after`, this asks for what has happened since. */
  cursor: z.number(),
});
export type Trace = z.infer<typeof Trace>;
