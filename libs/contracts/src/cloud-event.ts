import * as z from 'zod';

/** CloudEvents 1.0, structured JSON: the envelope of every message. Extensions are ignored. */
export const CloudEvent = z.object({
  specversion: z.literal('1.0'),
  id: z.string().min(1),
  source: z.string().min(1),
  type: z.string().min(1),
  time: z.string().optional(),
  datacontenttype: z.string().optional(),
  data: z.unknown().optional(),
});
export type CloudEvent = z.infer<typeof CloudEvent>;

export const eventType = (name: string): string => `dev.softmetal.${name}`;
