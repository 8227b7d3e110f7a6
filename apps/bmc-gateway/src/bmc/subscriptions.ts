/** Where a BMC pushes its events. The Redfish codec sends them. */
import * as z from 'zod';

export const MAX_SUBSCRIPTIONS = 16;

export const Subscription = z.object({
  id: z.string(),
  /** Without credentials. */
  url: z.string(),
  /** The subscriber's own text, which each event repeats. */
  context: z.string(),
  /** A JSON object, which is sealed because a header may hold a token. */
  sealedHeaders: z.string(),
  verifyCertificate: z.boolean(),
  /** The subscriber's filters, in Redfish's terms. An empty one lets everything through. */
  eventTypes: z.array(z.string()),
  registries: z.array(z.string()),
  resourceTypes: z.array(z.string()),
});
export type Subscription = z.infer<typeof Subscription>;
